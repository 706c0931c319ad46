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
	"graphquota/internal/store/valkey"
	"graphquota/internal/testbed"
)

var (
	start = time.Date(2027, 1, 20, 12, 0, 0, 0, time.UTC)
	key   = []byte("a key of thirty-two bytes, exact")
)

// receiver verifies each delivery with the library of Standard Webhooks.
type receiver struct {
	url string

	mu     sync.Mutex
	status int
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
		r.mu.Lock()
		defer r.mu.Unlock()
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
	n.Use(backend, &Webhook{r.url, key})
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

func reached(account string) Threshold {
	count := Count{RuleID: "0123456789abcdef", Key: account, ResetAt: time.Date(2027, 2, 1, 0, 0, 0, 0, time.UTC), Limit: 100, Share: 80}
	return Threshold{Count: count, Quota: "allowance", Rule: "cost/1mo", Used: 83}
}

func raise(t *testing.T, n *Notifier, thresholds ...Threshold) {
	t.Helper()
	for _, threshold := range thresholds {
		n.Notify(start, threshold, func() map[string]string { return map[string]string{"account": threshold.Key} })
	}
	testbed.Must(t, n.Store(t.Context(), start))
}

func deliver(t *testing.T, n *Notifier, after time.Duration) (err error) {
	for more := true; more; {
		more, err = n.Deliver(t.Context(), start.Add(after))
	}
	return err
}

func TestContract(t *testing.T) {
	remotetest.Contract(t, NewMemory, func(c *valkey.Store) Backend { return NewShared(c) }, map[string]func(*testing.T, Backend){
		"one event for a count, window, limit and share": oneEventForEachThreshold,
		"an event outlasts its replica":                  anEventOutlastsItsReplica,
		"an event outlasts the receiver's outage":        anEventOutlastsAnOutage,
		"replicas share the deliveries":                  replicasShareTheDeliveries,
		"the queue is bounded":                           theQueueIsBounded,
	})
}

func oneEventForEachThreshold(t *testing.T, backend Backend) {
	r := startReceiver(t)
	a, b := r.replica(backend), r.replica(backend)
	first, later := reached("acme"), reached("acme")
	later.Used, later.ResetAt = 99, later.ResetAt.In(time.FixedZone("east", 3600))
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

	rule, window, limit, share := first, first, first, first
	rule.RuleID, window.ResetAt, limit.Limit, share.Share = "another", first.ResetAt.AddDate(0, 1, 0), 500, 100
	raise(t, a, rule, window, limit, share, reached("globex"))
	testbed.Must(t, deliver(t, a, time.Hour))
	r.hasEachOnce(t, 6)
}

func anEventOutlastsItsReplica(t *testing.T, backend Backend) {
	r := startReceiver(t)
	raise(t, r.replica(backend), reached("acme"))
	// A replica takes the event, and is killed before it has sent it.
	_, _, err := backend.claim(t.Context(), start, start.Add(claimFor), 1)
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
	if status := n.Status(); status.Queued != 1 || status.FailedAttempts < 60 || status.FailedAttempts > 70 {
		t.Errorf("after an hour: %+v, want about one attempt a minute", status)
	}
	r.answer(http.StatusNoContent)
	testbed.Must(t, deliver(t, n, time.Hour+time.Minute))
	r.hasEachOnce(t, 1)

	r.answer(http.StatusGone)
	raise(t, n, reached("globex"))
	if err := deliver(t, n, giveUpAfter); err == nil || !strings.Contains(err.Error(), "gave up") || deliver(t, n, 2*giveUpAfter) != nil || n.Status().Dropped != 1 {
		t.Errorf("after a day: %v, %+v", err, n.Status())
	}
}

func replicasShareTheDeliveries(t *testing.T, backend Backend) {
	r := startReceiver(t)
	var replicas sync.WaitGroup
	for range 3 {
		replicas.Go(func() {
			n := r.replica(backend)
			for i := range batchSize + 10 {
				n.Notify(start, reached(fmt.Sprint(i)), func() map[string]string { return nil })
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
}

func TestEventsWaitInABoundedBufferAndRepeatsAreFree(t *testing.T) {
	r, server := startReceiver(t), testbed.StartValkey(t)
	n := r.replica(NewShared(remotetest.Open(t, server.Address)))
	n.capacity = 800
	described := 0
	by := func() map[string]string { described++; return map[string]string{} }
	first := reached("a")
	if allocations := testing.AllocsPerRun(10, func() { n.Notify(start, first, by) }); allocations > 0 || described != 1 {
		t.Errorf("a repeat made %v allocations, and the count was described %d times", allocations, described)
	}
	n.Notify(start, reached("b"), by)
	n.Notify(start, reached("c"), by)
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

func TestErrorsLeaveOutTheURL(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	webhook := Webhook{startReceiver(t).url + "/?token=hidden", key}
	if err := webhook.send(ended, start, &event{}); err == nil || strings.Contains(err.Error(), "hidden") {
		t.Errorf("got %v", err)
	}
}
