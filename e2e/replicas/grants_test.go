package replicas

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"testing"
	"time"

	"graphquota/internal/reply"
	"graphquota/internal/testbed"
)

// grantReach is how soon a grant is promised to be in force on every replica.
const grantReach = 2 * time.Second

func putGrant(t *testing.T, s *testbed.Sidecar, format string, args ...any) {
	t.Helper()
	callAdmin(t, s, http.MethodPost, "grants", fmt.Sprintf(format, args...))
}

// awaitCode waits until every replica gives an account the answer.
func awaitCode(t *testing.T, fleet testbed.Fleet, account string, code reply.Code) {
	t.Helper()
	for _, s := range fleet {
		s.Await(fmt.Sprintf("the answer %q to %s", code, account), func() bool { return ask(t, s, account) == code })
	}
}

func TestAGrantReachesEveryReplicaAndEndsOnTime(t *testing.T) {
	t.Parallel()
	fleet := plan{store: "url: " + testbed.StartValkey(t).URL(), accounts: "grants: true", requests: 1}.start(t, 3)
	startLoad(t, fleet, "busy")

	// A busy machine can only delay a grant, so a slow try is repeated. Each try begins just after a
	// replica has fetched the grant before, which is the worst moment.
	account, until := "", time.Time{}
	grantInTime := func() bool {
		account = rand.Text()
		awaitCode(t, fleet, account, reply.RateLimited)
		until = time.Now().Add(grantReach + time.Second).Truncate(time.Second).Add(time.Second)
		putGrant(t, fleet[0], `{"account": %q, "quota": "allowance", "times": 100000, "until": %q}`, account, until.Format(time.RFC3339))
		deadline := time.Now().Add(grantReach)
		for _, s := range fleet {
			s.Await("the grant", func() bool { return ask(t, s, account) == admitted || time.Now().After(until) })
		}
		return time.Now().Before(deadline) && time.Now().Before(until)
	}
	grantInTime()
	testbed.Eventually(t, "a grant to reach every replica within two seconds", grantInTime)

	// The sidecars share this machine's clock. Only a call that spans the end may get either answer.
	for refused, replica := 0, 0; refused < 3*len(fleet); replica++ {
		sent := time.Now()
		code := ask(t, fleet[replica%len(fleet)], account)
		if answered := time.Now(); answered.Before(until) && code != admitted || sent.After(until) && code != reply.RateLimited {
			t.Fatalf("a request from %v to %v after the grant's end got %q", sent.Sub(until), answered.Sub(until), code)
		}
		if code == reply.RateLimited {
			refused++
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func TestABlockHoldsWhileTheStoreIsAway(t *testing.T) {
	t.Parallel()
	server := testbed.StartValkey(t)
	p := plan{store: "url: " + server.URL() + ", timeout: 2s", accounts: "grants: true", requests: 1_000_000}
	fleet := p.start(t, 3)
	putGrant(t, fleet[0], `{"account": "scraper", "block": true}`)
	awaitCode(t, fleet, "scraper", reply.CallerBlocked)

	traffic := startLoad(t, fleet, "busy", "scraper")
	server.Kill()
	awaitFailingOpen(fleet)
	p.requests++
	fleet[1].Reload(p.String())
	traffic.awaitMore(300, "scraper", reply.CallerBlocked)

	// The store comes back empty, and the block still holds.
	server.Restart()
	for _, s := range fleet {
		s.Await("the loss to be noticed", func() bool { return s.Metric("store_rollbacks_total") == 1 })
	}
	traffic.awaitMore(30, "scraper", reply.CallerBlocked)
	traffic.stop()
	if got := traffic.count("scraper", admitted); got != 0 {
		t.Errorf("%d requests got past the block", got)
	}
}
