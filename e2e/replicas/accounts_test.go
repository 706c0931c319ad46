package replicas

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"graphquota/internal/reply"
	"graphquota/internal/server/admin"
	"graphquota/internal/store/ledger"
	"graphquota/internal/testbed"
)

// This file has what the tests of grants, history and events share.

const (
	adminToken  = "operator"
	pricedQuery = "{ orders(first: 7) { id } }"
	queryCost   = 7
	// admitted stands for the code of a request that was not refused.
	admitted reply.Code = ""
)

// billingDay is two weeks away, so that no month ends during a test.
var billingDay = time.Now().UTC().AddDate(0, 0, 14)

// plan describes a policy with a monthly allowance for each account. The account "busy" has no limit.
type plan struct {
	// store and accounts are entries of flow mappings. The store is patient unless they name a timeout.
	store, accounts string
	requests        int
	notify          string
}

func (p plan) String() string {
	if !strings.Contains(p.store, "timeout:") {
		p.store += ", timeout: 30s"
	}
	if p.notify != "" {
		p.notify = "notify: " + p.notify
	}
	return fmt.Sprintf(`version: 1
callers: {account: azp}
store: {%s, circuit_breaker: {failures: 3, open_for: 200ms}}
accounts: {%s}
for_environment:
  allowance:
    by: [account]
    calendar: {day: %d}
    rules: [{requests: %d, per: 1mo}]
    overrides: [{when: {account: busy}, rules: [{requests: 1000000000, per: 1mo}]}]
    %s
`, p.store, p.accounts, billingDay.Day(), p.requests, p.notify)
}

func (p plan) start(t *testing.T, replicas int) testbed.Fleet {
	t.Helper()
	return testbed.StartFleet(t, replicas, p.String(), "--admin-token", adminToken)
}

// decide sends one request, and returns the code that it was refused with.
func decide(s *testbed.Sidecar, account string) (reply.Code, error) {
	answer, err := s.Call(testbed.RouterRequest(account, pricedQuery))
	if err != nil || answer.Status == http.StatusOK {
		return admitted, err
	}
	for _, code := range reply.Codes {
		if strings.Contains(answer.Body, string(code)) {
			return code, nil
		}
	}
	return admitted, fmt.Errorf("this refusal has no code: %s", answer.Body)
}

// ask is decide, but tries again while the sidecar is busy.
func ask(t *testing.T, s *testbed.Sidecar, account string) (code reply.Code) {
	t.Helper()
	testbed.Eventually(t, "the sidecar to have time", func() bool {
		var err error
		code, err = decide(s, account)
		testbed.Must(t, err)
		return code != reply.LimiterBusy
	})
	return code
}

// callAdmin returns the body of an admin route's reply. It tries again while the store does not answer.
func callAdmin(t *testing.T, s *testbed.Sidecar, method, route, body string) (reply []byte) {
	t.Helper()
	testbed.Eventually(t, "the store to answer "+route, func() bool {
		request, err := http.NewRequestWithContext(t.Context(), method, s.OpsURL+"/admin/"+route, strings.NewReader(body))
		testbed.Must(t, err)
		request.Header.Set("Authorization", "Bearer "+adminToken)
		response, err := http.DefaultClient.Do(request)
		testbed.Must(t, err)
		defer response.Body.Close()
		reply, err = io.ReadAll(response.Body)
		testbed.Must(t, err)
		if response.StatusCode >= http.StatusBadRequest && response.StatusCode != http.StatusServiceUnavailable {
			t.Fatalf("%s %s: %s: %s", method, route, response.Status, reply)
		}
		return response.StatusCode < http.StatusBadRequest
	})
	return reply
}

// historyOf adds up an account's days, as a test may run over midnight.
func historyOf(t *testing.T, s *testbed.Sidecar, account string) (total ledger.Counts) {
	t.Helper()
	var past admin.History
	testbed.Must(t, json.Unmarshal(callAdmin(t, s, http.MethodGet, "history?account="+account, ""), &past))
	for _, day := range past.Days {
		total = total.Plus(day.Counts)
	}
	return total
}

// load sends a steady stream of requests from some accounts to each replica, and counts the answers.
type load struct {
	t *testing.T
	// stop ends the stream, and waits for the calls in flight.
	stop func()

	// routing is held for reading during each call, so that a replica is replaced between calls.
	routing sync.RWMutex
	fleet   testbed.Fleet

	mu      sync.Mutex
	answers map[answer]int64
}

type answer struct {
	account string
	code    reply.Code
}

// startLoad changes the fleet in place when a replica is replaced.
func startLoad(t *testing.T, fleet testbed.Fleet, accounts ...string) *load {
	l := &load{t: t, fleet: fleet, answers: map[answer]int64{}}
	var senders sync.WaitGroup
	done := make(chan struct{})
	for replica := range fleet {
		for _, account := range accounts {
			senders.Go(func() {
				for l.send(replica, account) {
					select {
					case <-done:
						return
					case <-time.After(10 * time.Millisecond):
					}
				}
			})
		}
	}
	l.stop = sync.OnceFunc(func() {
		close(done)
		senders.Wait()
	})
	t.Cleanup(l.stop)
	return l
}

func (l *load) send(replica int, account string) (ok bool) {
	l.routing.RLock()
	defer l.routing.RUnlock()
	code, err := decide(l.fleet[replica], account)
	if err != nil {
		l.t.Errorf("a request of %s to replica %d: %v", account, replica, err)
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.answers[answer{account, code}]++
	return true
}

// replace sends a replica's traffic to another, and returns the first.
func (l *load) replace(replica int, next *testbed.Sidecar) (previous *testbed.Sidecar) {
	l.routing.Lock()
	defer l.routing.Unlock()
	previous, l.fleet[replica] = l.fleet[replica], next
	return previous
}

func (l *load) count(account string, code reply.Code) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.answers[answer{account, code}]
}

// awaitMore waits until an account has had an answer so many more times.
func (l *load) awaitMore(times int64, account string, code reply.Code) {
	l.t.Helper()
	wanted := l.count(account, code) + times
	testbed.Eventually(l.t, fmt.Sprintf("%d answers %q to %s", wanted, code, account), func() bool { return l.count(account, code) >= wanted })
}

// awaitFailingOpen waits until every replica has let further requests through for want of the store.
func awaitFailingOpen(fleet testbed.Fleet) {
	for _, s := range fleet {
		failedOpen := func() float64 { return s.Metric("decisions_total", `outcome="failed_open"`) }
		before := failedOpen()
		s.Await("requests to fail open", func() bool { return failedOpen() >= before+10 })
	}
}
