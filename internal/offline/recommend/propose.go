package recommend

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"graphquota/internal/observe/record"
	"graphquota/internal/policy"
)

const (
	// enoughWindows is the least number of rates that has a 99th percentile.
	enoughWindows = 100
	// At most one operation in expensiveShare is called expensive.
	expensiveShare     = 10
	maxExpensiveFields = 5
)

type proposer struct {
	*traffic
	multiple float64
	// ordinary holds each tier's usage without its standouts.
	ordinary []usage
}

func propose(t *traffic, summary *record.Summary, multiple float64) *Proposal {
	b := &proposer{traffic: t, multiple: multiple}
	p := &Proposal{Recording: summary, By: t.by, Multiple: multiple, Tiers: []Tier{}, Subgraphs: []Subgraph{}}
	for _, name := range slices.Sorted(maps.Keys(t.tiers)) {
		if tier := b.tier(name); len(tier.Limits) > 0 {
			p.Tiers = append(p.Tiers, tier)
		}
	}
	p.Expensive = b.expensive()
	for _, name := range slices.Sorted(maps.Keys(t.subgraphs)) {
		if limits := b.limits(t.subgraphs[name].usage, subgraphWindow, policy.Fetches, policy.Entities); len(limits) > 0 {
			p.Subgraphs = append(p.Subgraphs, Subgraph{name, limits})
		}
	}
	return p
}

func (b *proposer) tier(name string) Tier {
	// A small multiple must not make batch jobs of callers who are merely above average.
	standouts, ordinary := b.tiers[name].split(max(b.multiple, DefaultMultiple))
	b.ordinary = append(b.ordinary, ordinary)
	tier := Tier{Name: name, Limits: b.limits(ordinary, b.per, policy.Requests, policy.CostUnits), Standouts: []Standout{}}
	for _, p := range standouts {
		tier.Standouts = append(tier.Standouts, Standout{p.who, b.limits(p.usage, b.per, policy.Requests, policy.CostUnits)})
	}
	return tier
}

// limits proposes a rule for calls and one for weight, in those units, if any was seen.
func (b *proposer) limits(u usage, per time.Duration, units ...policy.Unit) (limits []Limit) {
	for m, unit := range units {
		if limit := b.limit(u.of(measure(m)), per, unit); limit.Windows > 0 {
			limits = append(limits, limit)
		}
	}
	return limits
}

func (b *proposer) limit(s *series, per time.Duration, unit policy.Unit) Limit {
	l := Limit{
		Unit: unit.String(), Per: policy.FormatDuration(per), series: s, per: per,
		P50: s.rates.percentile(50), P99: s.rates.percentile(99), Peak: s.rates.highest(1), Windows: s.rates.total(),
	}
	l.Limit = limitFor(l.P99, b.multiple)
	l.Over, l.Thin = s.rates.above(l.Limit), l.Windows < enoughWindows
	return l
}

// operations is how many the ordinary callers sent in all, of those that a measure counts.
func (b *proposer) operations(m measure) (n int64) {
	for _, u := range b.ordinary {
		for rate, windows := range u.of(m).rates {
			n += rate * windows
		}
	}
	return n
}

// expensiveThreshold finds the lowest threshold that few operations exceed, and that is well above the usual
// cost: at most half of the operations exceed the threshold before it. Standouts are left out, because a
// batch job's expensive operations would look usual.
func (b *proposer) expensiveThreshold() (threshold int, found bool) {
	all := b.operations(pricedCalls)
	for threshold := 1; threshold < len(thresholds); threshold++ {
		if m := firstThreshold + measure(threshold); b.operations(m)*expensiveShare <= all && b.operations(m-1)*2 <= all {
			return threshold, true
		}
	}
	return 0, false
}

// expensive limits the operations above that threshold, and the root fields whose operations mostly are.
func (b *proposer) expensive() []Expensive {
	found := []Expensive{}
	threshold, ok := b.expensiveThreshold()
	if !ok {
		return found
	}
	for _, name := range slices.Sorted(maps.Keys(b.fields)) {
		f := b.fields[name]
		if limit := b.busiest(f.measure, policy.Fields); limit.Windows > 0 && f.costs.percentile(50) > thresholds[threshold] {
			found = append(found, Expensive{Field: name, Operations: f.costs.total(), Limits: []Limit{limit}})
		}
	}
	slices.SortStableFunc(found, func(a, b Expensive) int { return cmp.Compare(b.Operations, a.Operations) })
	found = found[:min(len(found), maxExpensiveFields)]
	if limit := b.busiest(firstThreshold+measure(threshold), policy.Requests); limit.Windows > 0 {
		found = slices.Insert(found, 0, Expensive{CostAbove: thresholds[threshold], Operations: b.operations(firstThreshold + measure(threshold)), Limits: []Limit{limit}})
	}
	return found
}

// busiest is the limit of the tier that needs the highest, so that one rule suits them all.
func (b *proposer) busiest(m measure, unit policy.Unit) (highest Limit) {
	for _, u := range b.ordinary {
		if limit := b.limit(u.of(m), b.per, unit); limit.Limit > highest.Limit {
			highest = limit
		}
	}
	return highest
}
