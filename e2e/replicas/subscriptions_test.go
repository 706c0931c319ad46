package replicas

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"graphquota/internal/offline/replay"
	"graphquota/internal/testbed"
)

// followWithin is well under the ten seconds after which any place is renewed.
const followWithin = 6 * time.Second

func patientStore(t *testing.T) string { return "timeout: 30s, url: " + testbed.StartValkey(t).URL() }

func (x *exchange) awaitHeld(what string, want int64) {
	x.Helper()
	within(x.T, followWithin, what, func() bool { return x.held() == want })
}

func (x *exchange) expectEnded(all []*subscriber, words string) {
	x.Helper()
	for _, s := range all {
		if message := s.next(); !strings.Contains(message, words) {
			x.Fatalf("got %q, want %q", message, words)
		}
	}
}

func TestOpenSubscriptionsFollowAReload(t *testing.T) {
	t.Parallel()
	quota := func(name, mode string, limit int) string {
		const format = "%s: {mode: %s, when: {field: Subscription.prices}, by: [account], rules: [{subscriptions: %d}, {events: 8, per: 365d}]}"
		return fmt.Sprintf(format, name, mode, limit)
	}
	x := startExchange(t, patientStore(t), "other: {rules: [{requests: 1000, per: 1s}]}")
	all := x.open("one", 4)
	x.reload(quota("added", "enforce", 4))
	x.awaitHeld("counting under a new quota", 4)
	x.expectFull("one", "'added'")

	x.reload(quota("renamed", "shadow", 4))
	x.awaitHeld("counting under a new name", 4)
	all = append(all, x.open("one", 1)...)
	x.reload(quota("renamed", "enforce", 2))
	x.awaitHeld("counting what shadow mode let in", 5)
	x.expectFull("one", "'renamed'")

	// A lowered limit ends none, but events do.
	x.expectEvents(all[:4], 2)
	if came, ending := all[4].receive(1); came != 0 || !strings.Contains(ending, "RATE_LIMITED") {
		t.Errorf("the ninth event gave %q", ending)
	}
	closeAll(all)
	x.awaitHeld("freeing", 0)
	x.reload(quota("added", "enforce", 4))
	x.open("one", 4)
}

func TestOpenSubscriptionsFollowTheirAccount(t *testing.T) {
	t.Parallel()
	const plans = `streams:
    by: [account]
    rules: [{subscriptions: {claim: streams, default: 2}}]
    overrides: [{when: {tier: pro}, rules: [{subscriptions: 4}]}]`
	x := startExchange(t, patientStore(t), plans)
	ones := x.open("one", 2)
	x.putRecord(`"tier": "pro"`, "one", "two")
	x.awaitHeld("an upgrade", 2)
	twos := x.open("two", 2)
	x.expectFull("two", "is 4")
	x.putRecord(`"tier": "free"`, "one", "two")
	x.awaitHeld("a downgrade", 4)

	x.putRecord(`"tier": "free", "claims": {"streams": 3}`, "two")
	x.awaitHeld("the removal of a key", 2)
	x.expectEnded(ones, "API key")
	withClaim := x.open("two", 1)
	x.putRecord(`"tier": "free"`, "two")
	x.expectEnded(withClaim, "Subscribe again")

	x.putEverywhere("grants/more", `{"account": "acme", "quota": "streams", "times": 2}`)
	twos = append(twos, x.open("two", 2)...)
	x.expectFull("two", "is 4")
	x.putEverywhere("grants/more", `{"account": "acme", "block": true}`)
	x.expectEnded(twos, "CALLER_BLOCKED")
	x.awaitHeld("a block", 0)
}

func TestSubscriptionsYieldAndShadowModeEndsNone(t *testing.T) {
	t.Parallel()
	const quota = `streams:
    mode: %s
    by: [account]
    rules: [{subscriptions: 4}, {events: 10, per: 365d}]
    priorities: [{when: {caller: acme/two}, up_to: 50%%}]`
	x := startExchange(t, patientStore(t), fmt.Sprintf(quota, "enforce"))
	low := x.open("two", 2)
	x.expectFull("two", "RATE_LIMITED")
	high := x.open("one", 2)
	x.expectFull("one", "RATE_LIMITED")
	if came, _ := low[0].receive(10); came != 5 {
		t.Errorf("the lower priority got %d events", came)
	}
	x.expectEvents(high[:1], 5)

	x.reload(fmt.Sprintf(quota, "shadow"))
	x.putRecord(`"claims": {"no": "tier"}`, "one", "two")
	x.expectEvents(append(high, low[1]), 3)
	closeAll(append(high, low[1]))
	x.awaitHeld("freeing", 0)
}

func TestPlacesReturnToAStoreThatHasLostThem(t *testing.T) {
	t.Parallel()
	server := testbed.StartValkey(t)
	x := startExchange(t, "timeout: 30s, url: "+server.URL(), "streams: {by: [account], rules: [{subscriptions: 4}]}")
	before := x.open("one", 3)
	server.Kill()
	x.open("one", 2)
	before[0].close()
	for _, s := range x.fleet {
		s.AwaitLog("does not take our heartbeat")
	}
	server.Restart()
	x.awaitHeld("the store's return", 4)
	x.expectFull("one", "is 4")
}

func (x *exchange) statement() string {
	var page struct {
		Statements []struct{ Limit, Used, Over int64 }
	}
	testbed.Must(x, json.Unmarshal(callAdmin(x.T, x.fleet[1], http.MethodGet, "statements?account=acme", ""), &page))
	return fmt.Sprintf("%+v", page.Statements)
}

func (x *exchange) awaitStatement(want string) {
	x.Helper()
	got := x.statement()
	defer func() {
		if x.Helper(); got != want {
			x.Logf("the statement is %s", got)
		}
	}()
	testbed.Eventually(x, want, func() bool {
		got = x.statement()
		return got == want
	})
}

func monthlyEvents(subscriptions, events int) string {
	const format = "streams: {by: [account], calendar: {day: %d}, rules: [{subscriptions: %d}, {events: %d, per: 1mo, overage: 100%%}]}"
	return fmt.Sprintf(format, billingDay.Day(), subscriptions, events)
}

func TestEachEventIsBilledOnceThroughOutagesAndAShutdown(t *testing.T) {
	t.Parallel()
	server := testbed.StartValkey(t, "--appendonly", "yes", "--appendfsync", "always")
	wire := testbed.StartProxy(t, server.Address)
	x := startExchange(t, "timeout: 1s, url: "+wire.URL(), monthlyEvents(5, 20))
	all := x.open("one", 4)
	x.expectEvents(all, 2)
	wire.LoseReplies()
	x.expectEvents(all, 1)
	wire.Heal()
	x.awaitStatement("[{Limit:20 Used:12 Over:0}]")
	server.Kill()
	x.expectEvents(all, 3)
	server.Restart()
	x.awaitStatement("[{Limit:20 Used:24 Over:4}]")

	x.store = "store: {timeout: 30s, url: " + server.URL() + ", circuit_breaker: {open_for: 1ms}}\n"
	x.reload(monthlyEvents(5, 20))
	x.putEverywhere("grants/top-up", `{"account": "acme", "quota": "streams", "add": {"events/1mo": 10}}`)
	x.expectEvents(all, 3)
	x.awaitStatement("[{Limit:30 Used:36 Over:6}]")

	// One more subscription is still waiting for its response when its replica stops.
	x.feeds.Store("waiting", make(chan struct{}))
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, x.fronts[0]+"waiting&"+withoutHeaders, strings.NewReader(subscribing))
	testbed.Must(t, err)
	request.Header = http.Header{"X-Api-Key": {"one"}, "Content-Type": {"application/json"}}
	go func() {
		if response, err := http.DefaultClient.Do(request); err == nil {
			_ = response.Body.Close()
		}
	}()
	x.awaitHeld("waiting", 5)
	if status := x.fleet[0].Stop(); status != 0 || x.held() != 2 {
		t.Errorf("the replica exited with %d, and %d places are held:\n%s", status, x.held(), x.fleet[0].Log())
	}
	if came, ending := all[1].receive(100); came != 24 || !strings.Contains(ending, "RATE_LIMITED") {
		t.Errorf("%d events came, and then %q", came, ending)
	}
	x.awaitStatement("[{Limit:30 Used:60 Over:30}]")
}

func TestARecordingOfSubscriptionsIsReplayed(t *testing.T) {
	t.Parallel()
	x := startExchange(t, patientStore(t), monthlyEvents(3, 5))
	all := x.open("one", 3)
	x.expectFull("one", "is 3")
	x.expectEvents(all, 3)
	if came, _ := all[2].receive(2); came != 1 {
		t.Fatalf("%d more events came", came)
	}
	x.open("one", 1)
	for _, s := range x.fleet {
		s.Stop()
	}
	for quota, want := range map[string]string{
		monthlyEvents(3, 5): "3 refused, 0 newly, 0 lifted",
		monthlyEvents(4, 6): "0 refused, 0 newly, 3 lifted",
		// The third is refused, so its events never come, and so is the one that took its place.
		monthlyEvents(2, 5): "4 refused, 1 newly, 0 lifted",
		// The second and the third run out of events.
		monthlyEvents(3, 2): "4 refused, 1 newly, 0 lifted",
	} {
		arguments := []string{"replay", "--format", "json", "--config", testbed.WriteFile(t, "policy.yaml", x.policy(quota))}
		output, err := exec.CommandContext(t.Context(), testbed.Binary(t), append(arguments, x.recordings...)...).Output()
		testbed.Must(t, err)
		var report replay.Totals
		testbed.Must(t, json.Unmarshal(output, &report))
		if got := fmt.Sprintf("%d refused, %d newly, %d lifted", report.Replayed.Refused, report.NewlyRefused, report.NewlyAdmitted); got != want {
			t.Errorf("%s: got %s, want %s\n%s", quota, got, want, output)
		}
	}
}
