package replicas

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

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
