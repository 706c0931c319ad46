package billing

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"graphquota/internal/accounts/events"
	"graphquota/internal/accounts/remote/remotetest"
	"graphquota/internal/admission"
	"graphquota/internal/caller"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/limiter"
	"graphquota/internal/limiter/adapt"
	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
	"graphquota/internal/store/memory"
	"graphquota/internal/testbed"
)

// fleet is two replicas on one set of counts and one queue of events, and the webhook's receiver.
type fleet struct {
	*testing.T
	replicas [2]replica
	now      time.Time

	mu       sync.Mutex
	received []string
}

type replica struct {
	*admission.Engine
	*Thresholds
}

var acme = caller.Caller{ID: "a", Account: "acme"}

// halved lowers the limit of every quota that adapts.
type halved struct{}

func (halved) Factor(adapt.Key) int64 { return 5000 }

func (halved) Refused(adapt.Key) {}

func startFleet(t *testing.T, refund bool, rule string, keys ...string) *fleet {
	return startFleetWith(t, admission.Options{}, fmt.Sprintf(`cost: {refund: %t}
for_environment: {q: {by: [account], notify: [80%%, 100%%], rules: [%s], %s}}`, refund, rule, strings.Join(keys, ", ")))
}

func startFleetWith(t *testing.T, options admission.Options, quotas string) *fleet {
	f := &fleet{T: t, now: time.Date(2027, 1, 15, 12, 0, 0, 0, time.UTC)}
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var event events.Payload
		_ = json.NewDecoder(r.Body).Decode(&event)
		f.mu.Lock()
		defer f.mu.Unlock()
		if d := event.Data; event.Type == "quota.refused" {
			f.received = append(f.received, fmt.Sprintf("refused %d at %d", d.Needed, d.Used))
		} else {
			f.received = append(f.received, fmt.Sprintf("%d%% at %d", d.Share, d.Used))
		}
	}))
	t.Cleanup(receiver.Close)
	loaded, err := config.Parse("policy.yaml", fmt.Appendf(nil, `version: 1
store: {url: memory}
callers: {account: org}
accounts: {webhook: {url: '%s', secret: whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw}}
%s`, receiver.URL, quotas), policy.Options{})
	testbed.Must(t, err)
	counts, backend := memory.New(100), events.NewShared(remotetest.Open(t, testbed.StartValkey(t).Address))
	options.Options = limiter.Options{Instance: counts, Environment: counts, Factors: halved{}}
	for i := range f.replicas {
		notifier := events.NewNotifier()
		notifier.Use(backend, &events.Webhook{URL: receiver.URL, Keys: loaded.Policy.Accounts.Webhook.Keys})
		thresholds := NewThresholds(loaded.Policy, notifier, options)
		options.Observers = []admission.Observer{thresholds}
		f.replicas[i] = replica{admission.New(loaded, options), thresholds}
	}
	return f
}

func (f *fleet) ask(replica int, who caller.Caller, cost int64) admission.Ticket {
	source := admission.Priced{Operations: []operation.Facts{{Reading: operation.Priced, Cost: cost}}}
	f.now = f.now.Add(time.Millisecond)
	arrival := &admission.Arrival{ID: fmt.Sprint(f.now.UnixMilli()), Caller: who, Source: source}
	return f.replicas[replica].Admit(admission.NewCall(f.Context(), f.now), arrival).Ticket
}

func (f *fleet) settle(replica int, ticket admission.Ticket, used int64) {
	f.replicas[replica].Settle(admission.NewCall(f.Context(), f.now), ticket, &admission.Response{Ending: admission.Ending{Ran: true, Measured: true, Used: used}})
}

func (f *fleet) round() {
	f.now = f.now.Add(events.JudgeEvery)
	for _, r := range f.replicas {
		testbed.Must(f, r.notifier.Judge(f.Context(), f.now))
		testbed.Must(f, r.notifier.Store(f.Context(), f.now))
		_, err := r.notifier.Deliver(f.Context(), f.now, events.Fresh)
		testbed.Must(f, err)
		r.notifier.Wait()
	}
}

// sends lets seven seconds pass, and checks the events that have arrived since its last call.
func (f *fleet) sends(want ...string) {
	f.Helper()
	for range 14 {
		f.round()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if slices.Sort(f.received); !slices.Equal(f.received, want) {
		f.Fatalf("got %q, want %q", f.received, want)
	}
	f.received = nil
}

func TestEachShareAndTheFirstRefusalAreSentOnce(t *testing.T) {
	f := startFleet(t, false, "{cost: 1000, per: 1mo}")
	f.ask(0, acme, 799)
	f.sends()
	f.ask(1, acme, 1)
	f.ask(0, acme, 1)
	f.sends("80% at 801")
	f.ask(0, acme, 5000)
	f.ask(1, acme, 200)
	f.sends("refused 5000 at 801")
	f.ask(0, acme, 190)
	f.ask(1, acme, 10)
	f.sends("100% at 991")
}

func TestAnonymousCallersRaiseNothing(t *testing.T) {
	f := startFleet(t, false, "{cost: 10, per: 1mo}")
	for range 2 {
		f.ask(0, caller.Caller{Address: "192.0.2.1"}, 10)
	}
	f.sends()
}

func TestAnEstimateRaisesNothingUntilItIsSettled(t *testing.T) {
	f := startFleet(t, true, "{cost: 1000, per: 1mo}")
	f.settle(0, f.ask(0, acme, 1000), 2)
	f.sends()

	// One replica holds a large estimate, while a small request takes the count past 80% on the other.
	large := f.ask(0, acme, 700)
	f.settle(1, f.ask(1, acme, 150), 150)
	f.sends()
	f.settle(1, large, 8)
	f.sends()

	// The two take turns, so that the count is never without an estimate.
	held := f.ask(0, acme, 400)
	for i := 1; i <= 10; i++ {
		next := f.ask(i%2, acme, 400)
		f.round()
		f.settle((i+1)%2, held, 1)
		held = next
	}
	f.settle(0, held, 1)
	f.sends()

	f.settle(1, f.ask(0, acme, 829), 629)
	f.sends("80% at 800")
}

func TestAnEstimateThatIsNeverSettledCountsInTheEnd(t *testing.T) {
	f := startFleet(t, true, "{cost: 1000, per: 1mo}")
	f.ask(0, acme, 900)
	f.sends()
	f.now = f.now.Add(4 * time.Minute)
	f.sends("80% at 900")
}

// refuseFetch ends an operation whose only fetch was refused.
func (f *fleet) refuseFetch(replica int, ticket admission.Ticket) {
	f.replicas[replica].Settle(admission.NewCall(f.Context(), f.now), ticket, &admission.Response{Ending: admission.Ending{Refused: true}})
}

func TestAChargeThatARefusedFetchGivesBackRaisesNothing(t *testing.T) {
	for _, rule := range []string{"{cost: 10, per: 1mo}", "{cost: 10, per: 1d, algorithm: fixed_window}", "{requests: 10, per: 1mo}"} {
		t.Run(rule, func(t *testing.T) {
			f := startFleetWith(t, admission.Options{}, `for_environment:
  q: {by: [account], notify: [80%], rules: [`+rule+`]}
  fragile: {when: {subgraph: pricing}, rules: [{fetches: 1, per: 1s}]}`)
			// Apollo Router makes no further call for a request that succeeds.
			for range 7 {
				f.ask(0, acme, 1)
			}
			f.sends()

			// The client keeps trying, so that the count is never without a charge that will come back.
			held := f.ask(0, acme, 1)
			for i := 1; i <= 20; i++ {
				next := f.ask(i%2, acme, 1)
				f.round()
				f.refuseFetch(i%2, held)
				held = next
			}
			f.refuseFetch(0, held)
			f.sends()

			f.ask(1, acme, 1)
			f.sends("80% at 8")
		})
	}
}

func TestRefusedFetchesDoNotHoldAnEventBack(t *testing.T) {
	f := startFleetWith(t, admission.Options{}, `for_environment:
  q: {by: [account], notify: [80%], rules: [{cost: 1000, per: 1mo}]}
  fragile: {when: {subgraph: pricing}, rules: [{fetches: 1, per: 1s}]}`)
	f.ask(0, acme, 900)
	for range 14 {
		for range 10 {
			f.refuseFetch(0, f.ask(0, acme, 10))
		}
		f.round()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.received) != 1 {
		t.Fatalf("got %q while fetches were being refused, want one event", f.received)
	}
}

func TestARequestThatIsRefusedOnceItIsPricedRaisesNothing(t *testing.T) {
	f := startFleetWith(t, admission.Options{}, `caps: {cost: 5}
for_environment: {q: {by: [account], notify: [80%], rules: [{requests: 5, per: 1mo}]}}`)
	for range 2 {
		f.ask(0, acme, 1)
	}
	hashOnly := admission.Priced{Operations: []operation.Facts{{Reading: operation.Unpriced}}}
	arrival := &admission.Arrival{ID: "late", Caller: acme, Source: hashOnly, Sequel: admission.PricesLate}
	ticket := f.replicas[0].Admit(admission.NewCall(f.Context(), f.now), arrival).Ticket
	f.ask(1, acme, 1)
	for range 4 {
		f.round()
	}
	dear := admission.Priced{Operations: []operation.Facts{{Reading: operation.Priced, Cost: 6}}}
	if !f.replicas[0].PriceLate(admission.NewCall(f.Context(), f.now), ticket, dear).Refused() {
		t.Fatal("an operation over the cap was admitted")
	}
	f.sends()
	f.ask(1, acme, 1)
	f.sends("80% at 4")
}

func TestARequestThatNeverReachesTheServerRaisesNothing(t *testing.T) {
	f := startFleetWith(t, admission.Options{MayGoUnsent: true}, `for_environment: {q: {by: [account], notify: [80%], rules: [{cost: 10, per: 1mo}]}}`)
	ticket := f.ask(0, acme, 9)
	f.sends()
	f.replicas[0].Settle(admission.NewCall(f.Context(), f.now), ticket, &admission.Response{Ending: admission.Ending{Unsent: true}})
	f.sends()
	f.settle(0, f.ask(0, acme, 8), 1)
	f.sends("80% at 8")
}

func TestTheProxyWaitsForARequestToEnd(t *testing.T) {
	f := startFleetWith(t, admission.Options{MayGoUnsent: true}, `for_environment:
  q: {by: [account], notify: [50%, 100%], rules: [{requests: 2, per: 1mo}]}
  fragile: {when: {subgraph: pricing}, rules: [{fetches: 1, per: 1s}]}`)
	slow := f.ask(0, acme, 1)
	f.sends()
	f.refuseFetch(0, slow)
	f.sends()
	f.settle(0, f.ask(0, acme, 1), 1)
	f.sends("50% at 1")

	// The second request ends without reaching the server, as one with an unknown hash does.
	f.replicas[1].EndRequest(admission.NewCall(f.Context(), f.now), f.ask(1, acme, 1), false, admission.Answer{})
	f.sends("100% at 2")
}

func TestAResetArmsTheEventsAgain(t *testing.T) {
	for _, per := range []string{"1mo", "1d"} {
		f := startFleet(t, false, "{cost: 10, per: "+per+"}")
		for range 3 {
			f.ask(1, acme, 10)
			f.ask(1, acme, 1)
			f.sends("100% at 10", "80% at 10", "refused 1 at 10")
			f.now = f.now.Add(time.Second)
			r := f.replicas[0]
			_, err := r.Reset(t.Context(), f.now, r.Limiter(), limiter.Lookup{Caller: acme, Quota: "q"})
			testbed.Must(t, err)
		}
	}
}

func TestSharesReferToTheLimitWithoutItsOverage(t *testing.T) {
	f := startFleet(t, false, "{cost: 100, per: 1mo, overage: 100%}")
	f.ask(0, acme, 100)
	f.sends("100% at 100", "80% at 100")
	f.ask(0, acme, 100)
	f.sends()
	f.ask(0, acme, 1)
	f.sends("refused 1 at 200")
}

func TestALoweredLimitIsNoSpentAllowance(t *testing.T) {
	f := startFleet(t, false, "{cost: 1000, per: 1d, algorithm: fixed_window}", "adapt: {}")
	f.ask(0, acme, 500)
	f.ask(1, acme, 500)
	f.sends()
	f.ask(0, acme, 501)
	f.sends("refused 501 at 500")
}
