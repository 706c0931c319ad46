package chain

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"graphquota/internal/overload"
	"graphquota/internal/router"
	"graphquota/internal/testbed"
)

func TestAWrongReplyFailsTheCallInEveryMode(t *testing.T) {
	const envelope = `{"version":1,"stage":"RouterRequest",`
	var reply string
	for _, mode := range []string{"enforce", "shadow", "disabled"} {
		r := newRig(t, "mode: "+mode+"\n"+oneEach, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, reply) })
		for _, reply = range []string{
			``, `<html>`, `[]`, `{}`, envelope + `"control":"continue"} more`, envelope + `"control":"continue"`,
			`{"version":2,"stage":"RouterRequest","control":"continue"}`, `{"version":1,"stage":"RouterResponse","control":"continue"}`,
			envelope + `"id":"1"}`, envelope + `"control":"Continue"}`, envelope + `"control":{"break":"401"}}`, envelope + `"control":{"break":0}}`,
			envelope + `"control":{"break":401},"control":"continue"}`, envelope + `"control":"continue","body":{}}`,
			envelope + `"control":"continue","context":{"entries":null}}`, envelope + `"control":"continue","headers":{"a":"b"}}`,
		} {
			r.fails(callAt("RouterRequest", query), WrongReply)
		}
		if r.judged.Load() != nil {
			t.Errorf("%s: a failed call was charged", mode)
		}
	}
}

func TestACallThatCannotBeForwardedFails(t *testing.T) {
	r := newRig(t, "mode: shadow\n"+oneEach, func(http.ResponseWriter, *http.Request) { t.Error("forwarded") })
	call := callAt("RouterRequest", query)
	for unread, reason := range map[error]string{overload.ErrTooLarge: TooLarge, overload.ErrBusy: NoRoom} {
		for _, path := range []bool{true, false} {
			r.fails(router.Call{Payload: call.Payload, Unread: unread, MustChain: path}, reason)
		}
	}
	r.fails(router.Call{Payload: call.Payload, Header: headerToForward(nil)}, NotChained)
	r.adapter.options.Chain.Stages = []string{"SubgraphRequest"}
	r.fails(call, NotChained)
	r.adapter.options.Chain = nil
	r.fails(call, NotChained)

	call.MustChain = false
	if _, err := r.try(call); err != nil {
		t.Errorf("a stage that is not chained, at the usual path: %v", err)
	}
}

func TestAChainedStageAtTheUsualPathIsForwardedToo(t *testing.T) {
	theirs := `"control":{"break":401}`
	call := callAt("RouterRequest", query)
	call.MustChain = false
	if reply, err := newRig(t, oneEach, answering(&theirs)).try(call); !strings.Contains(string(reply), theirs) {
		t.Errorf("got %s, %v", reply, err)
	}
}

type panicking struct{}

func (panicking) Reply(context.Context, router.Call, []byte) ([]byte, error) { panic("a fault") }

func TestAPanicFailsTheCallAndFreesItsRoom(t *testing.T) {
	r := newRig(t, oneEach, echo)
	r.next = panicking{}
	r.fails(callAt("RouterRequest", query), Panic)
	if used := r.adapter.options.Room.Used(); used != 0 {
		t.Errorf("%d bytes are still held", used)
	}
}

func TestTheyGetTheCallAndItsTraceHeadersOverASocket(t *testing.T) {
	// A test's own folder can have a name that is too long for a socket.
	folder, err := os.MkdirTemp("", "chain")
	testbed.Must(t, err)
	defer os.RemoveAll(folder)
	socket := filepath.Join(folder, "s")
	listener, err := net.Listen("unix", socket)
	testbed.Must(t, err)
	call := callAt("RouterRequest", query+`,"sdl":"type Query"`)
	call.Header = http.Header{"Traceparent": {"t"}, "X-B3-Traceid": {"b"}, "Accept-Encoding": {"br"}}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if h := r.Header; r.URL.Path != "/auth" || string(body) != string(call.Payload) || h.Get("Traceparent")+h.Get("X-B3-Traceid")+h.Get("Accept-Encoding") != "tb" {
			t.Errorf("%s %v %s", r.URL, h, body)
		}
		// The router reads a reply whatever its status.
		w.WriteHeader(http.StatusInternalServerError)
		_, _ = w.Write(body)
	})}}
	server.Start()
	r := newRigAt(t, oneEach, "unix://"+socket+"?path=/auth")
	if reply, err := r.try(call); err != nil || strings.Contains(string(reply), "sdl") {
		t.Errorf("got %s, %v", reply, err)
	}
	server.Close()
	r.fails(call, Unreachable)
}

func TestNothingIsSentTwice(t *testing.T) {
	var calls atomic.Int64
	r := newRig(t, oneEach, func(w http.ResponseWriter, request *http.Request) {
		if calls.Add(1) == 2 {
			panic(http.ErrAbortHandler)
		}
		http.Redirect(w, request, "/elsewhere", http.StatusTemporaryRedirect)
	})
	r.fails(callAt("RouterRequest", query), WrongReply)
	r.fails(callAt("RouterRequest", query), Unreachable)
	if calls.Load() != 2 {
		t.Errorf("%d calls", calls.Load())
	}
}

func TestRepliesAreBounded(t *testing.T) {
	var size int
	r := newRig(t, oneEach, func(w http.ResponseWriter, _ *http.Request) {
		const reply = `{"version":1,"stage":"ExecutionResponse"}`
		_, _ = io.WriteString(w, strings.Repeat(" ", size-len(reply))+reply)
	})
	size = 300_000
	r.expect(r.send("ExecutionResponse", `"body":{}`), `{"version":1,"stage":"ExecutionResponse"}`)
	size = router.MaxCallSize + 1
	r.fails(callAt("ExecutionResponse", `"body":{}`), TooLarge)
}

func TestALateReplyFailsOnlyAfterTheRoutersTimeout(t *testing.T) {
	r := newRig(t, oneEach, func(_ http.ResponseWriter, request *http.Request) {
		_, _ = io.ReadAll(request.Body)
		<-request.Context().Done()
	})
	r.adapter.options.Chain.Timeout = 10 * time.Millisecond
	started := time.Now()
	if notBefore := r.fails(callAt("RouterRequest", query), Late); notBefore.Sub(started) <= r.adapter.options.RouterTimeout {
		t.Errorf("it fails after %s", notBefore.Sub(started))
	}
}

func TestOurDeadlineStartsWhenTheyHaveAnswered(t *testing.T) {
	r := newRig(t, oneEach, echo)
	r.adapter.options.Chain.Timeout = 2 * time.Hour
	call := callAt("RouterRequest", query)
	call.Now = time.Now().Add(-time.Hour)
	work := r.guard.Begin(t.Context(), call.Now)
	call.Work = &work
	_, err := r.adapter.Reply(t.Context(), call, nil)
	testbed.Must(t, errors.Join(err, work.MayCharge(true)))
	if age := time.Since(r.judged.Load().Now); age >= time.Hour {
		t.Errorf("the call was judged as of %s ago", age)
	}
}

func TestABusyCallKeepsTheirChanges(t *testing.T) {
	theirs := `"context":{"entries":{"k":1}}`
	for mode, want := range map[string]string{"enforce": "LIMITER_BUSY", "shadow": `"continue"`} {
		r := newRig(t, "mode: "+mode+"\n"+oneEach, answering(&theirs))
		call := callAt("RouterRequest", query)
		call.Now = time.Now()
		work := r.guard.Begin(t.Context(), call.Now)
		work.GiveUp()
		call.Work = &work
		if reply, err := r.adapter.Reply(t.Context(), call, nil); !strings.Contains(string(reply), want) || !strings.Contains(string(reply), `"k":1`) {
			t.Errorf("%s: got %s, %v", mode, reply, err)
		}
	}
}

func TestSmallCallsThatWaitAreBoundedAndHoldNoTurn(t *testing.T) {
	const calls = 300
	var settled atomic.Int64
	release := make(chan struct{})
	r := newRig(t, "mode: disabled", func(w http.ResponseWriter, request *http.Request) {
		call, _ := io.ReadAll(request.Body)
		settled.Add(1)
		<-release
		_, _ = w.Write(call)
	})
	call := callAt("ExecutionResponse", `"body":"`+strings.Repeat("x", 60_000)+`"`)
	var answered atomic.Int64
	var group sync.WaitGroup
	for range calls {
		group.Go(func() {
			if _, err := r.try(call); err == nil {
				answered.Add(1)
			} else {
				settled.Add(1)
			}
		})
	}
	testbed.Eventually(t, "each call waits or has failed", func() bool { return settled.Load() == calls })
	room, waiting := r.adapter.options.Room, calls-r.failures.Load()
	if used := room.Used(); waiting == calls || used > overload.ChainCallBytes || used < int(waiting)*2*len(call.Payload) {
		t.Errorf("%d calls wait, and hold %d bytes", waiting, used)
	}
	other := r.guard.Begin(t.Context(), time.Now())
	if err := other.Spend(2 * overload.FreeSteps); err != nil {
		t.Errorf("heavy work got no turn: %v", err)
	}
	other.End()

	close(release)
	group.Wait()
	if answered.Load() != waiting || room.Used() != 0 {
		t.Errorf("%d of %d calls were answered, and %d bytes are still held", answered.Load(), waiting, room.Used())
	}
}

func TestOneCallersWaitingCallsLeaveRoomForAnothers(t *testing.T) {
	const calls = 400
	var settled atomic.Int64
	release := make(chan struct{})
	r := newRig(t, oneEach, func(w http.ResponseWriter, request *http.Request) {
		call, _ := io.ReadAll(request.Body)
		if strings.Contains(string(call), "flood") {
			settled.Add(1)
			<-release
		}
		_, _ = w.Write(call)
	})
	r.adapter.options.Next = r.next
	from := func(caller string, size int) router.Call {
		return callAt("RouterRequest", `"method":"POST","path":"/","body":"{\"query\":\"{ a }`+strings.Repeat(" ", size)+
			`\"}","context":{"entries":{"apollo::authentication::jwt_claims":{"azp":"`+caller+`"}}}`)
	}
	var group sync.WaitGroup
	defer group.Wait()
	defer close(release)
	for range calls {
		group.Go(func() {
			if _, err := r.try(from("flood", 60_000)); err != nil {
				settled.Add(1)
			}
		})
	}
	testbed.Eventually(t, "each call waits or has failed", func() bool { return settled.Load() == calls })
	for caller, size := range map[string]int{"light": 10, "as large": 60_000} {
		if reply, err := r.try(from(caller, size)); !strings.Contains(string(reply), `"continue"`) {
			t.Errorf("the caller %q got %.200s, %v", caller, reply, err)
		}
	}
}
