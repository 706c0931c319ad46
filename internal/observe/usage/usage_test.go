package usage

import (
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"graphquota/internal/accounts/remote/remotetest"
	"graphquota/internal/admission"
	"graphquota/internal/caller"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/reply"
	"graphquota/internal/store/valkey"
	"graphquota/internal/testbed"
)

var start = time.Unix(1_800_000_000, 0).UTC()

func request(at time.Time, who caller.Caller, cost int64, code reply.Code) *admission.Result {
	event := &admission.Result{Time: at, Operations: []operation.Facts{{Reading: operation.Priced, Cost: cost}}}
	event.Ticket.Caller, event.Code, event.Judged = who, code, event.Operations
	return event
}

func ask(tracker *Tracker, at time.Time, id string, cost int64, code reply.Code) {
	tracker.Observe(request(at, caller.Caller{ID: id}, cost, code))
}

// fleet starts replicas. In memory they are all the same one.
type fleet func() *Tracker

func fleetOn(store *valkey.Store) fleet {
	return func() *Tracker {
		tracker := NewTracker(start)
		tracker.Use(store)
		return tracker
	}
}

func activityOf(t *testing.T, tracker *Tracker, at time.Time, kind Kind, name string) Activity {
	t.Helper()
	a, err := tracker.Activity(t.Context(), at, Subject{kind, name})
	testbed.Must(t, err)
	return a
}

func TestEveryBackend(t *testing.T) {
	alone := func() fleet { return sync.OnceValue(fleetOn(nil)) }
	remotetest.Contract(t, alone, fleetOn, map[string]func(*testing.T, fleet){
		"the latest plan wins":               testTheLatestPlanWins,
		"refusals add up over replicas":      testRefusalsAddUp,
		"one caller does not hide another":   testOneCallerDoesNotHideAnother,
		"top lists add up over replicas":     testTopListsAddUp,
		"new names do not push out old ones": testNewNamesDoNotPushOutOldOnes,
	})
}

func testTheLatestPlanWins(t *testing.T, replica fleet) {
	first, second, later := replica(), replica(), start.Add(time.Millisecond)
	pro := caller.Caller{ID: "bo", Account: "acme", Tier: "pro", Claims: []caller.Claim{{Name: "seats", Values: []string{"9"}}}}
	first.Observe(request(start, caller.Caller{ID: "al", Account: "acme", Tier: "free"}, 1, ""))
	second.Observe(request(later, pro, 1, ""))
	second.Observe(request(later.Add(time.Second), caller.Caller{Account: "acme", Tier: caller.AnonymousTier, Address: "192.0.2.1"}, 1, ""))
	// The older news is written last.
	testbed.Must(t, second.Flush(t.Context(), later))
	testbed.Must(t, first.Flush(t.Context(), later))
	want := Activity{First: start, Seen: later.Add(time.Second), Caller: &pro, Callers: []Visitor{
		{Subject{Address, "192.0.2.1"}, later.Add(time.Second)}, {Subject{Caller, "bo"}, later}, {Subject{Caller, "al"}, start},
	}}
	if got := activityOf(t, replica(), later, Account, "acme"); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v with %+v", got, got.Caller)
	}
	if got := activityOf(t, replica(), later, Caller, "acme"); !got.Seen.IsZero() {
		t.Errorf("a caller with an account's name has %+v", got)
	}
}

func testRefusalsAddUp(t *testing.T, replica fleet) {
	var all sync.WaitGroup
	who := caller.Caller{ID: strings.Repeat("long", 100), Account: "acme"}
	for range 3 {
		tracker := replica()
		all.Go(func() {
			for i := range 20 {
				tracker.Observe(request(start.Add(time.Duration(i)*time.Minute), who, 1, reply.RateLimited))
				for waiting := true; waiting; waiting = len(tracker.accounts.names())+len(tracker.callers.names()) > 0 {
					if err := tracker.Flush(t.Context(), start); err != nil {
						t.Error(err)
						return
					}
				}
			}
		})
	}
	all.Wait()
	last := start.Add(19 * time.Minute)
	want := []Refusal{{Who: Subject{Caller, storedName(who.ID)}, Code: reply.RateLimited, Count: 60, First: start, Last: last}}
	for kind, name := range map[Kind]string{Account: "acme", Caller: who.ID} {
		if got := activityOf(t, replica(), last.Add(refusalsKeptFor), kind, name).Refusals; !reflect.DeepEqual(got, want) {
			t.Errorf("the %s has %+v", kind, got)
		}
	}
	if got := activityOf(t, replica(), last.Add(refusalsKeptFor+time.Second), Account, "acme"); len(got.Refusals) > 0 || got.Caller == nil {
		t.Errorf("after a week it has %+v", got)
	}
}

func testOneCallerDoesNotHideAnother(t *testing.T, replica fleet) {
	tracker, at := replica(), start
	tracker.Observe(request(at, caller.Caller{ID: "quiet", Account: "acme"}, 1, reply.CallerBlocked))
	for range 2 * keptRefusals {
		at = at.Add(sameRun)
		tracker.Observe(request(at, caller.Caller{ID: "loud", Account: "acme"}, 1, reply.RateLimited))
		testbed.Must(t, tracker.Flush(t.Context(), at))
	}
	got := activityOf(t, replica(), at, Account, "acme")
	if len(got.Refusals) != keptRefusals || !got.Dropped || !got.Refusals[0].Last.Equal(at) || got.Refusals[keptRefusals-1].Who.Name != "quiet" {
		t.Errorf("got %+v", got)
	}
}

func testTopListsAddUp(t *testing.T, replica fleet) {
	for i := range 3 {
		tracker := replica()
		for j, address := range []string{fmt.Sprint("203.0.113.", i), fmt.Sprintf("2001:db8:1:%d::/64", i+1)} {
			fetch := request(start, caller.Caller{ID: fmt.Sprint("user-", i), Account: "acme", Address: address}, 0, "")
			fetch.Step, fetch.Fetches = admission.StepAdmitFetch, make([]admission.Fetch, j+1)
			for k := range fetch.Fetches {
				fetch.Fetches[k].Subgraph = "pricing"
			}
			tracker.Observe(fetch)
		}
		testbed.Must(t, tracker.Flush(t.Context(), start))
	}
	reader := replica()
	top := reader.Top(t.Context(), start.Add(period))
	for by, want := range map[Kind][]Row{
		Account: {{Who{Account: "acme"}, 9, 9}},
		Caller:  {{Who{Caller: "user-0"}, 3, 3}, {Who{Caller: "user-1"}, 3, 3}},
		Range:   {{Who{Address: "2001:db8:1::/48"}, 6, 6}, {Who{Address: "203.0.113.0/24"}, 3, 3}},
	} {
		if got := top.Report(Query{By: by, Subgraph: "pricing", Top: 2}); !reflect.DeepEqual(got.Used["fetches"], want) || got.AllReplicas != reader.Shared() {
			t.Errorf("by %s: got %+v", by, got)
		}
	}
	if got := reader.Top(t.Context(), start.Add(2*period)).Subgraphs(); got != nil {
		t.Errorf("after two periods there are %q", got)
	}
}

// testNewNamesDoNotPushOutOldOnes has a flood whose names come back, and so ask to be established.
func testNewNamesDoNotPushOutOldOnes(t *testing.T, replica fleet) {
	tracker, at := replica(), start
	flush := func(accounts ...string) {
		for _, account := range accounts {
			tracker.Observe(request(at, caller.Caller{ID: "id", Account: account, Tier: "pro"}, 1, ""))
		}
		tracker.tables.Load().room, tracker.tables.Load().measured = 200_000, at
		testbed.Must(t, tracker.Flush(t.Context(), at))
	}
	flush("acme")
	for round := range 20 {
		var names []string
		for i := range 40 {
			names = append(names, fmt.Sprint("flood-", round, "-", i))
		}
		for range 2 {
			at = at.Add(time.Hour)
			flush(names...)
		}
	}
	at = at.Add(time.Second)
	flush("newcomer")
	accounts := map[string]bool{}
	testbed.Must(t, replica().Subjects(t.Context(), func(s Subject) { accounts[s.Name] = true }))
	if !accounts["acme"] || !accounts["newcomer"] || len(accounts) > 250 {
		t.Errorf("%d names are kept; acme: %t, newcomer: %t", len(accounts), accounts["acme"], accounts["newcomer"])
	}
	at = at.Add(keptFor + time.Second)
	if flush("last"); !activityOf(t, replica(), at, Account, "acme").Seen.IsZero() {
		t.Error("an idle account is kept for ever")
	}
}

func TestWhatWasSeenDuringAnOutageIsSharedAfterIt(t *testing.T) {
	server := testbed.StartValkey(t)
	replica := fleetOn(remotetest.Open(t, server.Address))
	tracker := replica()
	server.Do("ACL", "SETUSER", "default", "-hmget", "-zrangebyscore")
	ask(tracker, start, "al", 1, reply.RateLimited)
	if tracker.Flush(t.Context(), start) == nil {
		t.Fatal("the store was written")
	}
	if got, err := tracker.Activity(t.Context(), start, Subject{Caller, "al"}); err == nil || len(got.Refusals) != 1 {
		t.Errorf("meanwhile: got %+v, %v", got, err)
	}
	if got := tracker.Top(t.Context(), start).Report(Query{Top: 1}); got.AllReplicas || !got.StoreAway || len(got.Refusals) != 1 {
		t.Errorf("meanwhile: got %+v", got)
	}
	server.Do("ACL", "SETUSER", "default", "+@all")
	ask(tracker, start, "al", 1, reply.RateLimited)
	testbed.Must(t, tracker.Flush(t.Context(), start))
	if got := activityOf(t, replica(), start, Caller, "al").Refusals; len(got) != 1 || got[0].Count != 2 {
		t.Errorf("afterwards: got %+v", got)
	}
}

func TestHeavyCallersStandOutOfAFlood(t *testing.T) {
	tracker := NewTracker(start)
	for i := range 100_000 {
		ask(tracker, start, fmt.Sprint("one-off-", i), 1, "")
		if i%100 == 0 {
			ask(tracker, start, "busy", 1, "")
			ask(tracker, start, "busy", 1000, reply.RateLimited)
		}
		if i >= 90_000 && i%1000 == 0 {
			ask(tracker, start, "costly", 5000, "")
		}
	}
	report := tracker.Top(t.Context(), start).Report(Query{Top: 10 * keptOverall})
	for name, c := range map[string]struct {
		got    Row
		caller string
		count  int64
	}{"requests": {report.Requests[0], "busy", 2000}, "cost": {report.Cost[0], "costly", 50_000}, "refusals": {report.Refusals[0], "busy", 1000}} {
		if c.got.Caller != c.caller || c.got.Count > c.count || c.got.AtMost < c.count || c.got.AtMost-c.got.Count > 200 {
			t.Errorf("%s: got %+v, want %s with %d", name, c.got, c.caller, c.count)
		}
	}
	if n := len(report.Requests); n > 2*keptOverall {
		t.Errorf("%d callers kept", n)
	}
}

func TestOldTrafficIsForgotten(t *testing.T) {
	tracker := NewTracker(start)
	ask(tracker, start, "early", 1, "")
	ask(tracker, start.Add(period), "late", 1, "")
	if rows := tracker.Top(t.Context(), start.Add(period)).Report(Query{Top: 5}).Requests; len(rows) != 2 {
		t.Errorf("after one period: %+v", rows)
	}
	report := tracker.Top(t.Context(), start.Add(2*period)).Report(Query{Top: 5})
	if len(report.Requests) != 1 || report.Requests[0].Caller != "late" || !report.Since.Equal(start.Add(period)) {
		t.Errorf("after two periods: %+v", report)
	}
}

func TestShadowRefusalsAreNotRefusals(t *testing.T) {
	tracker := NewTracker(start)
	event := admission.Result{Time: start}
	event.Ticket.Caller.ID, event.Shadow.Code = "let through", reply.RateLimited
	tracker.Observe(&event)
	ask(tracker, start, "refused", 1, reply.RateLimited)
	report := tracker.Top(t.Context(), start).Report(Query{Top: 5})
	if len(report.Refusals) != 1 || report.Refusals[0].Caller != "refused" || len(report.ShadowRefusals) != 1 || report.ShadowRefusals[0].Caller != "let through" {
		t.Errorf("got %+v", report)
	}
}

func TestAnOldSubscriptionDoesNotBringBackItsPlan(t *testing.T) {
	tracker, now := NewTracker(start), start.Add(time.Hour)
	tracker.Observe(request(start.Add(time.Minute), caller.Caller{ID: "al", Account: "acme", Tier: "pro"}, 1, ""))
	testbed.Must(t, tracker.Flush(t.Context(), now))
	ended := request(now, caller.Caller{ID: "al", Account: "acme", Tier: "free"}, 0, reply.RateLimited)
	ended.Step, ended.Ticket.Arrived = admission.StepDeliver, start.UnixMicro()
	tracker.Observe(ended)
	testbed.Must(t, tracker.Flush(t.Context(), now))
	if got := activityOf(t, tracker, now, Account, "acme"); got.Caller.Tier != "pro" || len(got.Refusals) != 1 {
		t.Errorf("got %+v with %+v", got, got.Caller)
	}
}

func TestAKnownCallersRequestAllocatesNothing(t *testing.T) {
	tracker := NewTracker(start)
	event := request(start, caller.Caller{ID: "al", Account: "acme", Tier: "pro", Address: "192.0.2.1"}, 1, reply.RateLimited)
	if n := testing.AllocsPerRun(100, func() { tracker.Observe(event) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkObserve(b *testing.B) {
	for _, callers := range []int{100, 200_000} {
		b.Run(fmt.Sprint(callers, " callers"), func(b *testing.B) {
			who := make([]caller.Caller, callers)
			for i := range who {
				who[i] = newcomer(i)
			}
			tracker, event := NewTracker(start), request(start, caller.Caller{}, 1, "")
			for i := 0; b.Loop(); i++ {
				event.Ticket.Caller = who[i%callers]
				tracker.Observe(event)
			}
		})
	}
}
