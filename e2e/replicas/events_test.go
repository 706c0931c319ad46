package replicas

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"graphquota/internal/accounts/events"
	"graphquota/internal/reply"
	"graphquota/internal/testbed"
)

var webhookSecret = "whsec_" + base64.StdEncoding.EncodeToString([]byte("a secret of thirty-two letters.."))

// threshold is a share of one account's allowance.
type threshold struct {
	account string
	share   int
}

// receiver is a webhook that answers 503 until it is brought up.
type receiver struct {
	t  *testing.T
	mu sync.Mutex
	up bool
	// tried holds the id of every event that was sent, and accepted of those that it took.
	tried, accepted map[threshold]string
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return // The sender has been killed.
	}
	var event struct {
		Data struct {
			By    struct{ Account string }
			Share int
		}
	}
	verifier, err := standardwebhooks.NewWebhook(webhookSecret)
	if err == nil {
		err = errors.Join(verifier.Verify(body, request.Header), json.Unmarshal(body, &event))
	}
	if err != nil {
		r.t.Errorf("%s: %v", body, err)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	reached, id := threshold{event.Data.By.Account, event.Data.Share}, request.Header.Get("Webhook-Id")
	for other, otherID := range r.tried {
		if (other == reached) != (otherID == id) {
			r.t.Errorf("%v has the id %s, and %v has %s", reached, id, other, otherID)
		}
	}
	if r.tried[reached] = id; r.up {
		r.accepted[reached] = id
	} else {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}

func (r *receiver) bringUp() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.up = true
}

func (r *receiver) counts() (tried, accepted int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.tried), len(r.accepted)
}

func TestEachThresholdGivesOneEventThatOutlastsItsSidecar(t *testing.T) {
	t.Parallel()
	billing := &receiver{t: t, tried: map[threshold]string{}, accepted: map[threshold]string{}}
	webhook := httptest.NewServer(billing)
	t.Cleanup(webhook.Close)
	p := plan{
		store: "url: " + testbed.StartValkey(t).URL(), accounts: fmt.Sprintf("webhook: {url: %q, secret: %q}", webhook.URL, webhookSecret),
		requests: 40, notify: "[50%, 100%]",
	}
	accounts := []string{"acme", "globex"}
	// Each account reaches both shares, and is then refused.
	thresholds := 3 * len(accounts)
	spendAll := func(fleet testbed.Fleet) {
		traffic := startLoad(t, fleet, accounts...)
		defer traffic.stop()
		for _, account := range accounts {
			traffic.awaitMore(30, account, reply.RateLimited)
		}
	}

	fleet := p.start(t, 3)
	spendAll(fleet)
	testbed.Eventually(t, "an attempt at each event", func() bool {
		tried, _ := billing.counts()
		return tried >= thresholds
	})
	for _, s := range fleet {
		s.Kill()
	}

	// The new replicas have had no request, so they can know of the events only from the store.
	billing.bringUp()
	fleet = p.start(t, 3)
	testbed.Eventually(t, "each event to be accepted", func() bool {
		_, accepted := billing.counts()
		return accepted >= thresholds
	})

	// They reach the same thresholds again, which gives no new id.
	spendAll(fleet)
	for _, s := range fleet {
		s.Await("the events to be sent", func() bool { return s.Metric("events_pending") == 0 })
	}
	if tried, accepted := billing.counts(); tried != thresholds || accepted != thresholds {
		t.Errorf("%d events were tried and %d accepted, want %d", tried, accepted, thresholds)
	}
}

func TestAThresholdIsJudgedOnWhatAllReplicasHaveSettled(t *testing.T) {
	t.Parallel()
	received := make(chan events.Payload, 10)
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var event events.Payload
		_ = json.NewDecoder(r.Body).Decode(&event)
		received <- event
	}))
	t.Cleanup(webhook.Close)
	fleet := testbed.StartFleet(t, 2, fmt.Sprintf(`version: 1
callers: {account: azp}
store: {url: %q, timeout: 30s}
cost: {refund: true}
accounts: {webhook: {url: %q, secret: %q}}
for_environment:
  allowance: {by: [account], calendar: {day: %d}, notify: [80%%], rules: [{cost: 100, per: 1mo}]}
`, testbed.StartValkey(t).URL(), webhook.URL, webhookSecret, billingDay.Day()), "--admin-token", adminToken)

	requests := 0
	start := func(s *testbed.Sidecar, page int) (finish func(s *testbed.Sidecar, rows int)) {
		requests++
		id := fmt.Sprintf(`"id":"request-%d"`, requests)
		call := testbed.RouterRequest("acme", fmt.Sprintf("{ orders(first: %d) { id } }", page))
		answer, err := s.Call(strings.Replace(call, `"id":"testbed"`, id, 1))
		var envelope struct{ Context json.RawMessage }
		testbed.Must(t, errors.Join(err, json.Unmarshal([]byte(answer.Body), &envelope)))
		return func(s *testbed.Sidecar, rows int) {
			response, err := http.Post(s.URL, "application/json", strings.NewReader(fmt.Sprintf(
				`{"version":1,"stage":"SupergraphResponse",%s,"statusCode":200,"body":{"data":{"orders":[%s{"id":1}]}},"context":%s}`,
				id, strings.Repeat(`{"id":1},`, rows-1), envelope.Context)))
			testbed.Must(t, err)
			response.Body.Close()
		}
	}
	wantEventAt := func(used int64) {
		t.Helper()
		select {
		case event := <-received:
			if event.Data.Used != used {
				t.Fatalf("got %+v, want it at a use of %d", event, used)
			}
		case <-time.After(testbed.Patience):
			t.Fatalf("no event at a use of %d", used)
		}
	}

	finishLarge := start(fleet[0], 70)
	start(fleet[1], 15)(fleet[1], 15)
	time.Sleep(8 * events.JudgeEvery)
	finishLarge(fleet[1], 2)
	start(fleet[0], 80)(fleet[0], 64)
	wantEventAt(81)

	callAdmin(t, fleet[0], http.MethodPost, "reset?account=acme&quota=allowance", "")
	time.Sleep(time.Second) // The other replica may refuse from its copy of the count for so long.
	start(fleet[1], 90)(fleet[1], 85)
	wantEventAt(85)
}
