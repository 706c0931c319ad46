package replicas

import (
	"testing"
	"time"

	"graphquota/internal/reply"
	"graphquota/internal/store/ledger"
	"graphquota/internal/testbed"
)

// expectHistory stops the load, and requires the history to equal what the clients were told.
func (l *load) expectHistory(accounts ...string) {
	t := l.t
	t.Helper()
	l.stop()
	for _, s := range l.fleet {
		s.Await("the history to be written", func() bool { return s.Metric("history_pending") == 0 })
	}
	for _, account := range accounts {
		requests := l.count(account, admitted)
		want := ledger.Counts{Requests: requests, Cost: requests * queryCost, Refused: l.count(account, reply.RateLimited)}
		if got := historyOf(t, l.fleet[0], account); got != want {
			t.Errorf("the history of %s is %+v, and its clients saw %+v", account, got, want)
		}
	}
}

func TestHistoryIsExactThroughARollingRestart(t *testing.T) {
	t.Parallel()
	p := plan{store: "url: " + testbed.StartValkey(t).URL(), accounts: "history: 30d", requests: 100}
	fleet := p.start(t, 3)
	traffic := startLoad(t, fleet, "busy", "acme")
	for replica := range fleet {
		traffic.awaitMore(60, "busy", admitted)
		previous := traffic.replace(replica, p.start(t, 1)[0])
		if status := previous.Stop(); status != 0 {
			t.Fatalf("exit status %d:\n%s", status, previous.Log())
		}
	}
	traffic.awaitMore(30, "acme", reply.RateLimited)
	traffic.expectHistory("busy", "acme")
	if got := traffic.count("acme", admitted); got != int64(p.requests) {
		t.Errorf("acme got %d requests of its %d", got, p.requests)
	}
}

func TestHistoryIsExactThroughAStoreOutage(t *testing.T) {
	t.Parallel()
	// Each write reaches the file before its reply is sent, so a killed server loses nothing that it confirmed.
	server := testbed.StartValkey(t, "--appendonly", "yes", "--appendfsync", "no")
	wire := testbed.StartProxy(t, server.Address)
	fleet := plan{store: "url: " + wire.URL() + ", timeout: 500ms", accounts: "history: 30d", requests: 20}.start(t, 3)
	traffic := startLoad(t, fleet, "busy", "acme")
	for _, outage := range []struct{ begin, end func() }{{wire.LoseReplies, wire.Heal}, {server.Kill, server.Restart}} {
		traffic.awaitMore(30, "acme", reply.RateLimited)
		outage.begin()
		// Each replica tries to write once a second. A write whose reply is lost is sent again.
		time.Sleep(1200 * time.Millisecond)
		awaitFailingOpen(fleet)
		outage.end()
	}
	traffic.awaitMore(30, "acme", reply.RateLimited)
	traffic.expectHistory("busy", "acme")
}
