package policy

import (
	"fmt"
	"slices"

	"graphquota/internal/store/counter"
)

// Count is what a later policy needs to know of one kind of count, to see what an edit has done to it.
// Its JSON is kept in the store.
type Count struct {
	// Quota is the quota's first name. By spells its keys, and Rule the unit, algorithm and window.
	Quota string `json:"quota"`
	By    string `json:"by"`
	Rule  string `json:"rule"`
	// Name is the name that the quota has now, and Limit that of the count's first rule.
	Name  string `json:"name,omitempty"`
	Limit int64  `json:"limit,omitempty"`
	// ID is set only for a month. Inherited lists the IDs that it had before edits of a `when`.
	ID        string   `json:"id,omitempty"`
	Inherited []string `json:"inherited,omitempty"`
	// Rules is how many of the quota's rules have the count.
	Rules int `json:"rules"`

	rules []*Rule
}

// countKind is what a count keeps through some edit.
type countKind struct{ quota, by, rule, id string }

// Succeed makes the policy the successor of one that had some counts. It must be called before the policy
// is used. An override whose `when` has been edited carries over the month that it had of its own.
//
// It returns the policy's own counts, and says in words which of them start afresh in place of another.
func (p *Policy) Succeed(before []Count) (counts []Count, restarted []string) {
	counts = p.counts()
	before, restarted = p.refile(before)
	gone, fresh := compareCounts(before, counts)

	edited := func(c *Count) countKind { return countKind{quota: c.Quota, by: c.By, rule: c.Rule} }
	had, has := groupCounts(pointersTo(before), edited), groupCounts(pointersTo(counts), edited)
	// If a quota has as many such rules as before, no override was added or removed.
	onlyEdited := func(kind countKind) bool { return rulesOf(had[kind]) == rulesOf(has[kind]) }
	successors := groupCounts(fresh, edited)
	for kind, olds := range groupCounts(gone, edited) {
		news := successors[kind]
		if same := onlyEdited(kind); same && len(news) != len(olds) || !same && news != nil {
			news = grown(had[kind], has[kind]) // An override may also have joined a count that was there already.
		}
		inherit(olds, news)
	}
	inUse := groupCounts(pointersTo(counts), func(c *Count) countKind { return countKind{id: c.ID} })
	for _, c := range pointersTo(counts) {
		// A month that has come back into use keeps what it counts.
		c.Inherited = slices.DeleteFunc(c.Inherited, func(id string) bool { return inUse[countKind{id: id}] != nil })
		c.Inherited = c.Inherited[:min(len(c.Inherited), maxFormer)]
		for _, r := range c.rules {
			r.Former = r.withFormer(c.Inherited...)
		}
	}

	quotaOf := func(c *Count) countKind { return countKind{quota: c.Quota} }
	renamed := func(c *Count) countKind { return countKind{by: c.By, rule: c.Rule} }
	rekeyed := func(c *Count) countKind { return countKind{quota: c.Quota, rule: c.Rule} }
	hadQuota, hasQuota := groupCounts(pointersTo(before), quotaOf), groupCounts(pointersTo(counts), quotaOf)
	goneByShape, goneByQuota := groupCounts(gone, renamed), groupCounts(gone, rekeyed)
	for _, c := range fresh {
		olds := goneByShape[renamed(c)]
		switch i := slices.IndexFunc(olds, func(old *Count) bool { return hasQuota[quotaOf(old)] == nil }); {
		case c.Inherited != nil:
		case hadQuota[quotaOf(c)] == nil && i >= 0:
			restarted = append(restarted, fmt.Sprintf("the quota %s has taken the place of %s; if it was renamed, add was: %[2]s", c.Quota, olds[i].Quota))
		case c.ID != "" && (goneByQuota[rekeyed(c)] != nil || onlyEdited(edited(c)) && !c.carriesOver(before)):
			restarted = append(restarted, fmt.Sprintf("the quota %s has a new month, because its by, its keep_counts or its overrides have changed; "+
				"keep_counts: true gives all of its overrides one month", c.Quota))
		}
	}
	return counts, sortedSet(restarted)
}

// refile gives the counts of a quota whose `was` has changed the first name that it has now, so that its months are
// carried over. It warns of a name that has been left out, since the grants that have it stop applying.
func (p *Policy) refile(before []Count) (refiled []Count, warnings []string) {
	byName := map[string]*Quota{}
	for _, q := range p.Quotas {
		for _, name := range q.Was {
			byName[q.Name], byName[name] = q, q
		}
	}
	refiled = slices.Clone(before)
	for _, old := range pointersTo(refiled) {
		if q := byName[old.Name]; q != nil {
			if !q.Named(old.Quota) {
				warnings = append(warnings, fmt.Sprintf("the quota %s was first called %s; put that name first in its was", q.Name, old.Quota))
			}
			old.Quota = q.firstName()
		}
	}
	return refiled, warnings
}

// inherit hands the months that have gone to their successors. If there are as many of each, they are paired
// in the order of the file. Otherwise a month goes to those that have its limit, or else to all that have the
// limit of no other. An account's use then moves to the first of them that it meets, so it is never counted twice.
func inherit(olds, news []*Count) {
	oldLimits, newLimits := map[int64]bool{}, map[int64]bool{}
	for _, old := range olds {
		oldLimits[old.Limit] = true
	}
	for _, c := range news {
		newLimits[c.Limit] = true
	}
	for i, old := range olds {
		for j, c := range news {
			follows := c.Limit == old.Limit || !newLimits[old.Limit] && !oldLimits[c.Limit]
			if len(news) == len(olds) {
				follows = i == j
			}
			if follows {
				c.Inherited = slices.Concat([]string{old.ID}, old.Inherited, c.Inherited)
			}
		}
	}
}

// counts lists each month, and each other kind of rule of each quota.
func (p *Policy) counts() (counts []Count) {
	positions := map[countKind]int{}
	for _, q := range p.Quotas {
		by := fmt.Sprint(q.By)
		q.Walk(func(n *Node) {
			for i := range n.Rules {
				r := &n.Rules[i]
				c := Count{Quota: q.firstName(), By: by, Rule: r.counting(), Name: q.Name, Limit: r.Limit}
				if r.Period == counter.Monthly {
					c.ID = r.ID
				}
				if _, listed := positions[c.kind()]; !listed {
					positions[c.kind()], counts = len(counts), append(counts, c)
				}
				listed := &counts[positions[c.kind()]]
				listed.Rules, listed.rules = listed.Rules+1, append(listed.rules, r)
			}
		})
	}
	return counts
}

func (c *Count) kind() countKind { return countKind{c.Quota, c.By, c.Rule, c.ID} }

// compareCounts finds the counts that only one of two policies has. The others keep what they have inherited.
func compareCounts(before, now []Count) (gone, fresh []*Count) {
	known, carried := groupCounts(pointersTo(before), (*Count).kind), map[string]bool{}
	for _, c := range pointersTo(now) {
		if old := known[c.kind()]; old != nil {
			c.Inherited = slices.Clone(old[0].Inherited)
		} else {
			fresh = append(fresh, c)
		}
		delete(known, c.kind())
		for _, r := range c.rules {
			for _, id := range r.Former {
				carried[id] = true
			}
		}
	}
	for _, old := range pointersTo(before) {
		if known[old.kind()] != nil && !carried[old.ID] {
			gone = append(gone, old)
		}
	}
	return gone, fresh
}

// carriesOver reports whether the count takes over one of some others.
func (c *Count) carriesOver(others []Count) bool {
	return slices.ContainsFunc(others, func(other Count) bool { return slices.Contains(c.rules[0].Former, other.ID) })
}

// grown returns the counts that more rules have now than before.
func grown(before, now []*Count) []*Count {
	was := groupCounts(before, (*Count).kind)
	return slices.DeleteFunc(slices.Clone(now), func(c *Count) bool { return c.Rules <= rulesOf(was[c.kind()]) })
}

func rulesOf(counts []*Count) (rules int) {
	for _, c := range counts {
		rules += c.Rules
	}
	return rules
}

func groupCounts(counts []*Count, kindOf func(*Count) countKind) map[countKind][]*Count {
	groups := map[countKind][]*Count{}
	for _, c := range counts {
		groups[kindOf(c)] = append(groups[kindOf(c)], c)
	}
	return groups
}

func pointersTo(counts []Count) []*Count {
	pointers := make([]*Count, len(counts))
	for i := range counts {
		pointers[i] = &counts[i]
	}
	return pointers
}
