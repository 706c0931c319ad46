package events

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"graphquota/internal/accounts/remote/remotetest"
	"graphquota/internal/store/counter"
	"graphquota/internal/testbed"
)

var (
	start = time.Date(2027, 1, 20, 12, 0, 0, 0, time.UTC)
	key   = []byte("a key of thirty-two bytes, exact")
)

// receiver verifies each delivery with the library of Standard Webhooks.
type receiver struct {
	url string

	mu         sync.Mutex
	status     int
	retryAfter string
	// accepted holds the bodies by id.
	accepted map[string][]string
}

func startReceiver(t *testing.T) *receiver {
	verifier, err := standardwebhooks.NewWebhook("whsec_" + base64.StdEncoding.EncodeToString(key))
	testbed.Must(t, err)
	r := &receiver{status: http.StatusNoContent, accepted: map[string][]string{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		// The clock is simulated here. The service's tests check the timestamp as well.
		if err := verifier.VerifyIgnoringTimestamp(body, request.Header); err != nil {
			t.Errorf("%s %s: %v", request.Method, request.URL, err)
		}
		if strings.Contains(string(body), "silent") {
			<-request.Context().Done()
			return
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		w.Header().Set("Retry-After", r.retryAfter)
		if r.status == http.StatusNoContent {
			id := request.Header.Get("webhook-id")
			r.accepted[id] = append(r.accepted[id], string(body))
		}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(r.status)
	}))
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

func (r *receiver) answer(status int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status = status
}

func (r *receiver) replica(backend Backend) *Notifier {
	n := NewNotifier()
	n.Use(backend, &Webhook{r.url, [][]byte{[]byte("a secret that the receiver does not know yet"), key}})
	return n
}

// hasEachOnce checks that so many events have been accepted, and none of them twice.
func (r *receiver) hasEachOnce(t *testing.T, want int) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	deliveries := 0
	for _, bodies := range r.accepted {
		deliveries += len(bodies)
	}
	if len(r.accepted) != want || deliveries != want {
		t.Fatalf("got %d events in %d deliveries, want %d", len(r.accepted), deliveries, want)
	}
}

var monthEnd = time.Date(2027, 2, 1, 0, 0, 0, 0, time.UTC)

// reached is a count at 83 of 100, after a charge of 1.
func reached(account string) Reading {
	rule := &counter.Rule{ID: "0123456789abcdef", Algorithm: counter.FixedWindow, Limit: 100}
	return Reading{Quota: "allowance", Rule: "cost/1mo", Key: account, Shares: []int{80}, Answer: counter.Charge{
		Rule: rule, Subject: account, Amount: 1, Result: counter.Result{Spent: true, Used: 83, End: monthEnd.UnixMicro()},
	}}
}

func observe(n *Notifier, now time.Time, r Reading) {
	n.Observe(now, &r, func() map[string]string { return map[string]string{"account": r.Key} })
}

func raise(t *testing.T, n *Notifier, readings ...Reading) {
	t.Helper()
	for _, r := range readings {
		observe(n, start, r)
	}
	testbed.Must(t, n.Store(t.Context(), start))
}

// deliver tries every event that is due, and returns the last failure.
func deliver(t *testing.T, n *Notifier, after time.Duration) (last error) {
	for _, queue := range []Queue{Fresh, Failed} {
		for more := true; more; {
			var err error
			if more, err = n.Deliver(t.Context(), start.Add(after), queue); err != nil {
				last = err
			}
			n.Wait()
		}
	}
	return last
}

func TestContract(t *testing.T) {
	remotetest.Contract(t, NewMemory, NewShared, map[string]func(*testing.T, Backend){
		"one event for a count, window, limit and share": oneEventForEachThreshold,
		"an event outlasts its replica":                  anEventOutlastsItsReplica,
		"an event outlasts the receiver's outage":        anEventOutlastsAnOutage,
		"replicas share the deliveries":                  replicasShareTheDeliveries,
		"a reset arms the shares again":                  aResetArmsTheSharesAgain,
		"rejected events delay no other":                 rejectedEventsDelayNoOther,
		"the queue is bounded":                           theQueueIsBounded,
	})
}

func oneEventForEachThreshold(t *testing.T, backend Backend) {
	r := startReceiver(t)
	a, b := r.replica(backend), r.replica(backend)
	first, later := reached("acme"), reached("acme")
	later.Answer.Used = 99
	raise(t, a, first)
	raise(t, b, later)
	testbed.Must(t, deliver(t, b, 0))
	raise(t, r.replica(backend), later)
	testbed.Must(t, deliver(t, a, time.Hour))
	r.hasEachOnce(t, 1)
	const want = `{"type":"quota.threshold","timestamp":"2027-01-20T12:00:00Z","data":{"quota":"allowance","rule":"cost/1mo",` +
		`"by":{"account":"acme"},"share":80,"used":83,"limit":100,"resetAt":"2027-02-01T00:00:00Z"}}`
	if got := r.accepted["evt_f3cd15650d5eba72a6d1c6dc17fd7b32"]; len(got) != 1 || got[0] != want {
		t.Errorf("got %v, want %s under the id that every release gives it", r.accepted, want)
	}

	rule, window, limit, share := reached("acme"), reached("acme"), reached("acme"), reached("acme")
	rule.Answer.Rule.ID, window.Answer.End, limit.Answer.Rule.Limit, share.Shares = "another", monthEnd.AddDate(0, 1, 0).UnixMicro(), 90, []int{50}
	raise(t, a, rule, window, limit, share, reached("globex"))
	testbed.Must(t, deliver(t, a, time.Hour))
	r.hasEachOnce(t, 6)
}

func anEventOutlastsItsReplica(t *testing.T, backend Backend) {
	r := startReceiver(t)
	raise(t, r.replica(backend), reached("acme"))
	// A replica takes the event, and is killed before it has sent it.
	_, _, err := backend.claim(t.Context(), Fresh, start, start.Add(claimFor), 1)
	testbed.Must(t, err)
	survivor := r.replica(backend)
	testbed.Must(t, deliver(t, survivor, claimFor-time.Millisecond))
	r.hasEachOnce(t, 0)
	testbed.Must(t, deliver(t, survivor, claimFor))
	r.hasEachOnce(t, 1)
}

func anEventOutlastsAnOutage(t *testing.T, backend Backend) {
	r := startReceiver(t)
	n := r.replica(backend)
	raise(t, n, reached("acme"))
	r.answer(http.StatusTemporaryRedirect)
	for after := time.Duration(0); after <= time.Hour; after += 30 * time.Second {
		_ = deliver(t, n, after)
		r.answer(http.StatusServiceUnavailable)
	}
	if status := n.Status(); status.Queued != 1 || status.FailedAttempts < 8 || status.FailedAttempts > 16 {
		t.Errorf("after an hour: %+v, want ever fewer attempts", status)
	}
	r.mu.Lock()
	r.retryAfter = "36000"
	r.mu.Unlock()
	_ = deliver(t, n, 50*time.Hour)
	r.answer(http.StatusNoContent)
	testbed.Must(t, deliver(t, n, 59*time.Hour))
	r.hasEachOnce(t, 0)
	testbed.Must(t, deliver(t, n, 60*time.Hour))
	r.hasEachOnce(t, 1)

	for status, after := range map[int]time.Duration{http.StatusGone: 0, http.StatusBadRequest: giveUpAfter} {
		r.answer(status)
		dropped := n.Status().Dropped
		raise(t, n, reached(fmt.Sprint(status)))
		_ = deliver(t, n, after)
		if _ = deliver(t, n, after); n.Status().Dropped != dropped+1 || n.Status().Queued != 0 {
			t.Errorf("status %d after %v: %+v, want the event dropped", status, after, n.Status())
		}
	}
}

func aResetArmsTheSharesAgain(t *testing.T, backend Backend) {
	r := startReceiver(t)
	a, b := r.replica(backend), r.replica(backend)
	crossing := reached("acme")
	crossing.Answer.Amount = 83
	raise(t, a, crossing)
	raise(t, b, crossing)
	testbed.Must(t, a.NoteReset(t.Context(), start, crossing.Rule, "acme", monthEnd))
	raise(t, b, crossing)
	testbed.Must(t, deliver(t, a, 0))
	r.hasEachOnce(t, 2)
	raise(t, a, crossing)
	testbed.Must(t, deliver(t, a, 0))
	r.hasEachOnce(t, 2)
}

func rejectedEventsDelayNoOther(t *testing.T, backend Backend) {
	r := startReceiver(t)
	n := r.replica(backend)
	r.answer(http.StatusBadRequest)
	for i := range 3 * deliveriesAtOnce {
		raise(t, n, reached(fmt.Sprint(i)))
	}
	_ = deliver(t, n, 0)
	r.answer(http.StatusNoContent)

	// The rejected events are due before the customer's, and the receiver never answers for another.
	raise(t, n, reached("silent"), reached("customer"))
	ctx, cancel := context.WithCancel(t.Context())
	_, _ = n.Deliver(ctx, start.Add(time.Hour), Fresh)
	testbed.Eventually(t, "the customer's event", func() bool { return n.Status().Delivered == 1 && n.open[Fresh].Load() == 1 })
	cancel()
	n.Wait()
}

func replicasShareTheDeliveries(t *testing.T, backend Backend) {
	r := startReceiver(t)
	var replicas sync.WaitGroup
	for range 3 {
		replicas.Go(func() {
			n := r.replica(backend)
			for i := range batchSize + 10 {
				observe(n, start, reached(fmt.Sprint(i)))
			}
			if err := n.Store(t.Context(), start); err != nil || deliver(t, n, 0) != nil {
				t.Errorf("cannot store or deliver: %v", err)
			}
		})
	}
	replicas.Wait()
	r.hasEachOnce(t, batchSize+10)
}

func theQueueIsBounded(t *testing.T, backend Backend) {
	switch b := backend.(type) {
	case *memory:
		b.capacity = 2
	case *shared:
		b.capacity = 2
	}
	r := startReceiver(t)
	n := r.replica(backend)
	raise(t, n, reached("a"), reached("b"), reached("c"))
	testbed.Must(t, deliver(t, n, 0))
	if r.hasEachOnce(t, 2); n.Status().Dropped != 1 {
		t.Errorf("got %+v, want 1 dropped", n.Status())
	}
	r.answer(http.StatusBadRequest)
	raise(t, n, reached("rejected"), reached("also rejected"))
	_ = deliver(t, n, 0)
	r.answer(http.StatusNoContent)
	raise(t, n, reached("new"))
	testbed.Must(t, deliver(t, n, 0))
	r.hasEachOnce(t, 3)
}

func TestEventsWaitInABoundedBufferAndRepeatsAreFree(t *testing.T) {
	r, server := startReceiver(t), testbed.StartValkey(t)
	n := r.replica(NewShared(remotetest.Open(t, server.Address)))
	n.capacity = 1000
	described := 0
	by := func() map[string]string { described++; return map[string]string{} }
	first := reached("a")
	if allocations := testing.AllocsPerRun(10, func() { n.Observe(start, &first, by) }); allocations > 0 || described != 1 {
		t.Errorf("a repeat made %v allocations, and the count was described %d times", allocations, described)
	}
	observe(n, start, reached("b"))
	observe(n, start, reached("c"))
	server.Kill()
	if err := n.Store(t.Context(), start); err == nil || n.Status() != (Status{Unstored: 2, Dropped: 1}) {
		t.Errorf("with the store away: %v, %+v", err, n.Status())
	}
	server.Restart()
	testbed.Eventually(t, "the events to be stored", func() bool { return n.Store(t.Context(), start) == nil })
	raise(t, n, reached("c"))

	// A store that is full must still be able to empty its queue.
	server.Do("CONFIG", "SET", "maxmemory", "1")
	testbed.Must(t, deliver(t, n, 0))
	r.hasEachOnce(t, 3)
}

func TestAForbiddenCommandLosesNoEvent(t *testing.T) {
	server := testbed.StartValkey(t)
	backend := NewShared(remotetest.Open(t, server.Address))
	for _, command := range []string{"hsetnx", "zadd", "set", "hget", "zrem", "hdel"} {
		r := startReceiver(t)
		n := r.replica(backend)
		observe(n, start, reached(command))
		for round, sign := range []string{"-", "+"} {
			server.Do("ACL", "SETUSER", "default", sign+command)
			_ = n.Store(t.Context(), start)
			_ = deliver(t, n, time.Duration(round)*time.Hour)
		}
		if r.mu.Lock(); len(r.accepted) != 1 {
			t.Errorf("without %s for a while, %d events arrived", command, len(r.accepted))
		}
		r.mu.Unlock()
	}
}

func TestErrorsLeaveOutTheURL(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	webhook := Webhook{startReceiver(t).url + "/?token=hidden", [][]byte{key}}
	if _, err := webhook.send(ended, start, &event{}); err == nil || strings.Contains(err.Error(), "hidden") {
		t.Errorf("got %v", err)
	}
}
