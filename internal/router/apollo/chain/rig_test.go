package chain

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"sync/atomic"
	"testing"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/limiter"
	"graphquota/internal/overload"
	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
	"graphquota/internal/router"
	"graphquota/internal/router/apollo"
	"graphquota/internal/router/coprocessor"
	"graphquota/internal/store/memory"
)

type object = map[string]any

// rig is a chain in front of the real adapter, with every stage chained. It is also their monitor.
type rig struct {
	*testing.T
	router.NoMonitor
	adapter *Adapter
	guard   *overload.Guard
	// judged is the last call that reached the real adapter.
	judged   atomic.Pointer[router.Call]
	next     router.Adapter
	failures atomic.Int64
}

func (r *rig) Forwarding(context.Context, string, http.Header) func(string) { return func(string) {} }
func (r *rig) ChainFailed(*router.ChainError)                               { r.failures.Add(1) }
func (r *rig) Miswired(setting string)                                      { r.Errorf("miswired: %s", setting) }

func (r *rig) Reply(ctx context.Context, call router.Call, dst []byte) ([]byte, error) {
	r.judged.Store(&call)
	return r.next.Reply(ctx, call, dst)
}

const oneEach = "for_instance: {callers: {by: [caller], rules: [{requests: 1, per: 1h}]}}"

func newRig(t *testing.T, text string, theirs http.HandlerFunc) *rig {
	t.Helper()
	server := httptest.NewServer(theirs)
	t.Cleanup(server.Close)
	return newRigAt(t, text, server.URL)
}

func newRigAt(t *testing.T, text, url string) *rig {
	t.Helper()
	loaded, err := config.Parse("policy.yaml", []byte("version: 1\n"+text), policy.Options{})
	if err != nil {
		t.Fatal(err)
	}
	counts := memory.New(1000)
	r := &rig{T: t, guard: overload.NewGuard(2)}
	// This makes the deadline long, so that a busy machine changes no result.
	r.guard.SetStoreTimeout(time.Minute)
	r.next = apollo.NewAdapter(coprocessor.Options{Engine: admission.New(loaded, admission.Options{Options: limiter.Options{Instance: counts, Environment: counts}}), Monitor: r})
	r.adapter = New(Options{
		Chain: &policy.Chain{URL: url, Stages: policy.ChainStages, Timeout: time.Minute}, RouterTimeout: time.Second,
		Next: r, Room: overload.NewChainRoom(), Monitor: r,
	})
	return r
}

// answering replies with these members after the envelope. At a request stage it continues, unless they say otherwise.
func answering(members *string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var call, reply object
		_ = json.NewDecoder(r.Body).Decode(&call)
		_ = json.Unmarshal([]byte("{"+*members+"}"), &reply)
		reply["version"], reply["stage"] = 1, call["stage"]
		if stage, _ := call["stage"].(string); isRequest(stage) && reply["control"] == nil {
			reply["control"] = "continue"
		}
		_ = json.NewEncoder(w).Encode(reply)
	}
}

func echo(w http.ResponseWriter, r *http.Request) {
	call, _ := io.ReadAll(r.Body)
	_, _ = w.Write(call)
}

func (r *rig) try(call router.Call) ([]byte, error) {
	call.Now = time.Now()
	work := r.guard.Begin(r.Context(), call.Now)
	defer work.End()
	if err := work.MakeRoom(len(call.Payload)); err != nil {
		return nil, err
	}
	call.Work = &work
	return r.adapter.Reply(r.Context(), call, nil)
}

func callAt(stage, members string) router.Call {
	if isRequest(stage) {
		members = `"control":"continue",` + members
	}
	return router.Call{MustChain: true, Payload: []byte(`{"version":1,"stage":"` + stage + `","id":"1",` + members + `}`)}
}

const query = `"method":"POST","path":"/","body":"{\"query\":\"{ a }\"}","context":{"entries":{}}`

func (r *rig) send(stage, members string) (reply object) {
	r.Helper()
	text, err := r.try(callAt(stage, members))
	if err = errors.Join(err, json.Unmarshal(text, &reply)); err != nil {
		r.Fatalf("%s: %v", stage, err)
	}
	return reply
}

func (r *rig) fails(call router.Call, reason string) (notBefore time.Time) {
	r.Helper()
	before := r.failures.Load()
	reply, err := r.try(call)
	failure, ok := errors.AsType[*router.ChainError](err)
	if !ok || failure.Reason != reason || r.failures.Load() != before+1 {
		r.Fatalf("got %.200s, %v; want one failure for the reason %s", reply, err, reason)
	}
	return failure.NotBefore
}

// expect compares a part of a reply with JSON text.
func (r *rig) expect(got any, want string) {
	r.Helper()
	var wanted any
	if err := json.Unmarshal([]byte(want), &wanted); err != nil || !reflect.DeepEqual(got, wanted) {
		r.Errorf("got %s, want %s", encode(got), want)
	}
}

func encode(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func entries(reply object) object {
	context, _ := reply["context"].(object)
	found, _ := context["entries"].(object)
	return found
}
