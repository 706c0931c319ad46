package replay

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/english"
	"graphquota/internal/observe/record"
	"graphquota/internal/policy"
	"graphquota/internal/reply"
	"graphquota/internal/store/counter"
)

// routerTimeout is how long the router lets a request take by default.
const routerTimeout = 30 * time.Second

const withoutGrants = "A replay does not know grants, so every caller had the limits of the policy."

var errNotRecorded = errors.New("the reason was not recorded")

// guesses counts the places where a replay had to guess.
type guesses struct {
	// lifted counts steps that were refused at the time and admitted in the replay.
	lifted          int64
	unendedRequests int64
	storeAway       int64
	// busy, blocked, ambiguous and unpriced count the recorded refusals that were kept without being judged.
	busy, blocked, ambiguous, unpriced int64
	// unfollowed counts the subscriptions whose end is not in the recording.
	unfollowed      int64
	fetches, events bool
}

func (g *guesses) noteKept(code reply.Code) {
	switch code {
	case reply.LimiterBusy:
		g.busy++
	case reply.CallerBlocked:
		g.blocked++
	case reply.TwoIdentities:
		g.ambiguous++
	default:
		g.unpriced++
	}
}

func (g *guesses) note(r *record.Record) {
	if r.FailedOpen || r.Refusal.Code == reply.QuotaUnavailable {
		g.storeAway++
	}
	if r.Step <= admission.StepPriceLate && (r.Step == admission.StepPriceLate) == r.PricePostponed && r.HasSubscription() && !r.Followed && !r.Refusal.Refused() {
		g.unfollowed++
	}
	g.fetches, g.events = g.fetches || len(r.Fetches) > 0, g.events || r.Step == admission.StepDeliver
}

// notes is a list of sentences without repeats.
type notes []string

func (n *notes) add(applies bool, format string, args ...any) {
	if note := fmt.Sprintf(format, args...); applies && !slices.Contains(*n, note) {
		*n = append(*n, note)
	}
}

func (x *replayer) notes(summary *record.Summary) []string {
	n, p, needs, g := notes{}, x.engine.Policy(), x.engine.Needs(), &x.guesses
	n.add(len(summary.Settings) == 0, "It does not say what policy it was made under, so it may lack claims or fields that this one asks for.")
	for _, then := range summary.Settings {
		n.aboutCallers(then, record.SettingsOf(p))
		n.aboutOperations(then, p)
		for _, gap := range then.Gaps(record.SettingsOf(p)) {
			n.add(true, "%s", gap)
		}
		n.add(then.Grants, withoutGrants)
		n.add(then.Records && x.records == nil, "Callers have the tiers and claims that their accounts' records gave them at the time.")
		n.add(p.Accounts.Records && !then.Records && x.records == nil, "It was made without account records; give a file of them with --accounts.")
		n.add(needs.Plan && !then.Plans, "It has no query plans, so fetches were charged one by one, not reserved.")
		n.add(needs.Refund && !then.Refunds, "It has no response costs, so nothing was refunded and cost refusals are overstated.")
		n.add(needs.FetchLeases && !then.FetchEnds, "It has no ends of fetches, so concurrent_fetches never had more than one in flight.")
	}
	n.add(needs.Grants, withoutGrants)
	n.add(needs.Subscriptions && g.unfollowed > 0, "It lacks the end of %s, which `subscriptions` therefore did not count; only the proxy records that.", english.Plural(g.unfollowed, "subscription"))
	n.add(needs.Events && g.unfollowed > 0 && !g.events, "It has no events, so `events` refused nothing; behind Apollo Router, record under a policy that counts them.")
	n.add(needs.AdaptsRequests || needs.AdaptsFetches, "Limits that adapt were lowered just as they were at the time, since a replay cannot know how a service would have borne another load.")
	n.add(countsMonths(p), "Counts start empty, so what was used of a month before the recording began is missing.")
	n.add(g.busy > 0, "The sidecar was too busy for %s. Each stays refused, whatever the policy.", english.Plural(g.busy, "call"))
	n.add(g.blocked > 0, "Blocks refused %s. Each stays refused, whatever the policy.", english.Plural(g.blocked, "request"))
	n.add(g.ambiguous > 0, "Two identities came with %s. Each stays refused, whatever the policy.", english.Plural(g.ambiguous, "request"))
	n.add(g.unpriced > 0, "It lacks the price of %s that a cheap check refused first. Each stays refused, though this policy might admit it.", english.Plural(g.unpriced, "request"))
	n.add(needs.AnyFetch() && !g.fetches, "It has no fetches, so the quotas on subgraphs were never asked; `router-config --record` prints the wiring that sends them.")
	n.add(g.unendedRequests > 0, "It lacks the end of %s, so they left `concurrent` at once and its refusals are understated.", english.Plural(g.unendedRequests, "request"))
	n.add(g.lifted > 0, "This policy lifts %s. What would have followed was never recorded (fetches, for one), while retries were.", english.Plural(g.lifted, "refusal"))
	n.add(g.storeAway > 0, "The store was away for %s; in a replay it never is.", english.Plural(g.storeAway, "decision"))
	n.add(p.Store != nil && p.Store.Gate != nil, "The activation gate was taken to be always open.")
	n.add(x.requests.shortest < routerTimeout, "The traffic is so dense that a request may have been forgotten after %v; slower ones lost their refunds and kept their leases.", x.requests.shortest.Round(time.Millisecond))
	n.add(x.counts.Evictions() > 0, "There were more counts than fit in memory, so some little-used ones started afresh.")
	n.add(x.score.pruned, "There were over %s callers, so the figures of single callers may be too low. The totals are exact.", english.Number(int64(x.score.callerLimit)))
	return n
}

func countsMonths(p *policy.Policy) (found bool) {
	monthly := func(r policy.Rule) bool { return r.Period == counter.Monthly }
	for _, q := range p.Quotas {
		q.Walk(func(n *policy.Node) {
			found = found || q.Mode != policy.Disabled && slices.ContainsFunc(n.Rules, monthly)
		})
	}
	return found
}

func (n *notes) aboutCallers(then, now record.Settings) {
	n.add(!slices.Equal(then.CallerID, now.CallerID) || !slices.Equal(then.CallerTier, now.CallerTier) || then.JWT != now.JWT,
		"Callers were identified by other settings (callers.id, tier or jwt); the recorded ids and tiers were used.")
	n.add(!then.HasAddresses() && now.HasAddresses(), "It has no addresses, so all callers shared one for `ip`, and all anonymous callers one count.")
	n.add(then.HasAddresses() && (now.HasAddresses() || then.Proxied) && then.TrustedProxies != now.TrustedProxies,
		"Addresses were found with trusted_proxies: %d.", then.TrustedProxies)
	for _, claim := range now.Claims {
		n.add(!slices.Contains(then.Claims, claim), "The claim %s was not recorded, so every caller seemed to lack it.", record.Printable(claim))
	}
}

func (n *notes) aboutOperations(then record.Settings, p *policy.Policy) {
	now := record.SettingsOf(p)
	for _, field := range now.Fields {
		n.add(!policy.IsRootField(field) && !slices.Contains(then.Fields, field), "Uses of %s were not recorded, so no operation seemed to have any.", field)
	}
	sameCosts := then.Schema == now.Schema && then.ListSize == now.ListSize &&
		slices.Equal(then.ListArguments, now.ListArguments) && maps.Equal(then.Weights, now.Weights)
	n.add(!sameCosts && p.Needs().Document, "Operations were priced with other settings (cost or graph.schema); the recorded costs were used.")
	n.add(now.Manifest && !then.Manifest, "It was made without a manifest, so no operation seemed to be persisted.")
	n.add(now.TrustOperationNames && !then.TrustOperationNames, "The names that clients gave their operations were not recorded.")
}
