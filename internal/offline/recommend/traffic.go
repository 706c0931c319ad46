package recommend

import (
	"maps"
	"regexp"
	"slices"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/observe/record"
	"graphquota/internal/reply"
)

// These bound memory. What is beyond them is sampled or left out, and the proposal says so.
const (
	maxOpenCallers = 200_000
	maxTiers       = 32
	maxSubgraphs   = 1000
	maxFields      = 500
)

// subgraphWindow is short, because a subgraph's capacity is a matter of the moment.
const subgraphWindow = time.Second

// rootField matches the fields that a policy can name without a schema, and that fit a quota's name.
var rootField = regexp.MustCompile(`^(Query|Mutation|Subscription)\._?[A-Za-z0-9]\w{0,48}$`)

// temporaryRefusals are those that the same request might not get at another moment.
var temporaryRefusals = []reply.Code{reply.RateLimited, reply.QuotaUnavailable, reply.LimiterBusy}

// traffic gathers rates from records, in bounded memory.
type traffic struct {
	per time.Duration
	by  By
	// window is the current one, numbered from the Unix epoch as the store's fixed windows are.
	window int64

	tiers       map[string]*tier
	openCallers int
	subgraphs   map[string]*subgraph
	fields      map[string]*field

	retryWindows             int64
	sampled                  bool
	moreTiers, moreSubgraphs bool
	// withAccount and withoutAccount count the requests of callers who have an account, and of the others.
	withAccount, withoutAccount int64
}

type subgraph struct {
	window int64
	open   *windowUse
	usage  usage
}

type field struct {
	measure measure
	// costs holds the cost of each admitted operation that uses the field.
	costs histogram
}

func newTraffic(per time.Duration, by By) *traffic {
	return &traffic{per: per, by: by, tiers: map[string]*tier{}, subgraphs: map[string]*subgraph{}, fields: map[string]*field{}}
}

func (t *traffic) add(r *record.Record) {
	refused := r.Refusal.Code != ""
	if refused && !slices.Contains(temporaryRefusals, r.Refusal.Code) {
		return // No rate would have let it through.
	}
	switch {
	case r.Step == admission.StepAdmit, r.Step == admission.StepPriceLate && r.PricePostponed:
		t.addOperations(r, refused)
	case r.Step == admission.StepAdmitFetch, r.Step == admission.StepReserve && refused:
		for _, fetch := range r.Fetches {
			t.addFetch(r.Time, fetch, refused)
		}
	}
}

// addOperations counts as the engine charges: a request that is priced late has its cost in its entries.
// One that was turned away as busy, or before it was priced, counts as a request but says nothing of cost.
func (t *traffic) addOperations(r *record.Record, refused bool) {
	if r.Step == admission.StepAdmit && r.Caller.Account != "" {
		t.withAccount++
	} else if r.Step == admission.StepAdmit {
		t.withoutAccount++
	}
	open := t.windowUseFor(r)
	if open == nil {
		return
	}
	switch {
	case r.Step == admission.StepAdmit:
		open.add(calls, int64(len(r.Operations)), refused)
		if r.PricePostponed {
			return
		}
	case refused:
		// The request was counted as admitted, and was not after all.
		open.amounts[calls].admitted = max(open.amounts[calls].admitted-1, 0)
		open.add(calls, 1, true)
	}
	if r.Refusal.Code == reply.LimiterBusy {
		return
	}
	for i := range r.Operations {
		if op := &r.Operations[i]; op.Reading == operation.Priced {
			t.addOperation(open, op, refused)
		}
	}
}

func (t *traffic) addOperation(open *windowUse, op *operation.Facts, refused bool) {
	cost := sum(0, op.Cost)
	open.add(weight, cost, refused)
	open.add(pricedCalls, 1, refused)
	for i := 0; i < len(thresholds) && cost > thresholds[i]; i++ {
		open.add(firstThreshold+measure(i), 1, refused)
	}
	for _, use := range op.Uses {
		f := t.fields[use.Field]
		// A field is followed from its first expensive use, so that cheap ones cannot fill the table.
		if f == nil && cost > thresholds[0] && len(t.fields) < maxFields && rootField.MatchString(use.Field) {
			f = &field{firstField + measure(len(t.fields)), histogram{}}
			t.fields[use.Field] = f
		}
		if f == nil {
			continue
		}
		open.add(f.measure, use.Count, refused)
		if !refused {
			f.costs.add(cost, 1)
		}
	}
}

// windowUseFor returns what the caller has used in the record's window, or nil if it is not followed. A record
// that is moments late counts in the current window.
func (t *traffic) windowUseFor(r *record.Record) *windowUse {
	if window := r.Time.UnixNano() / int64(t.per); window > t.window {
		t.closeWindow()
		t.window = window
	}
	if t.openCallers >= maxOpenCallers {
		t.halve()
	}
	callers := t.tiers[r.Caller.Tier]
	if callers == nil {
		if len(t.tiers) == maxTiers {
			t.moreTiers = true
			return nil
		}
		callers = newTier()
		t.tiers[r.Caller.Tier] = callers
	}
	who := record.WhoIs(&r.Caller)
	if t.by == ByAccount && r.Caller.Account != "" {
		who = record.Who{Account: r.Caller.Account}
	}
	open := callers.open[who]
	if open == nil && callers.sampled(who, t.window) {
		open = newWindowUse(who)
		callers.open[who], callers.order = open, append(callers.order, open)
		t.openCallers++
	}
	return open
}

// halve forgets half of the callers of the tier that has the most in this window, so that small tiers
// stay exact.
func (t *traffic) halve() {
	largest := t.tiers[slices.MaxFunc(slices.Sorted(maps.Keys(t.tiers)), func(a, b string) int {
		return len(t.tiers[a].order) - len(t.tiers[b].order)
	})]
	before := len(largest.order)
	largest.halve(t.window)
	t.openCallers, t.sampled = t.openCallers-before+len(largest.order), true
}

func (t *traffic) closeWindow() {
	for _, callers := range t.tiers {
		t.retryWindows += callers.closeWindow(t.window)
	}
	t.openCallers = 0
}

func (t *traffic) addFetch(at time.Time, fetch admission.Fetch, refused bool) {
	s := t.subgraphs[fetch.Subgraph]
	switch {
	case fetch.Subgraph == "":
		return
	case s == nil && len(t.subgraphs) == maxSubgraphs:
		t.moreSubgraphs = true
		return
	case s == nil:
		s = &subgraph{open: newWindowUse(record.Who{}), usage: usage{}}
		t.subgraphs[fetch.Subgraph] = s
	}
	if window := at.UnixNano() / int64(subgraphWindow); window > s.window {
		t.closeSecond(s)
		s.window = window
	}
	s.open.add(calls, 1, refused)
	s.open.add(weight, fetch.Entities, refused)
}

func (t *traffic) closeSecond(s *subgraph) {
	if s.open.mostlyRetries() {
		t.retryWindows++
	}
	s.usage.add(s.window, s.open, 1)
	s.open = newWindowUse(record.Who{})
}

// finish closes the last windows.
func (t *traffic) finish() {
	t.closeWindow()
	for _, s := range t.subgraphs {
		t.closeSecond(s)
	}
}
