package lint

import (
	"fmt"

	"graphquota/internal/caller"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/policy"
	"graphquota/internal/store/counter"
)

// priorities warns of an entry that never matches, that admits nothing, or that a client can avoid.
func (l *linter) priorities(q *policy.Quota, known vocabularies) {
	earlier := siblings{}
	for i := range q.Priorities {
		p := &q.Priorities[i]
		l.conditions(p.At, &p.When, known)
		own := regionOf(&p.When)
		if lines := earlier.cover(own, l.Policy.Graph); lines != nil {
			l.warn(p.At, "this priority can never match: "+takenBy(lines), "move it up, since the first match wins, or remove it")
			continue
		}
		earlier.add(sibling{own, p.At.Line})

		if way := l.wayToLeave(p); way != "" {
			l.warn(p.At, "a client can leave this priority by "+way, "match on caller, tier, account, scope or ip alone")
		} else if needsToken(&p.When) && !holdsAnonymous(q, p.UpTo) {
			l.warn(p.At, "a client can leave this priority by "+withoutToken, fmt.Sprintf(
				"add the entry {when: {authenticated: false}, up_to: %s}", policy.FormatPercent(p.UpTo)))
		}
		if way, _ := l.wayToMeet(&p.When, l.onlyPersisted()); way != "" && !needsIdentity(&p.When) && hasLower(q.Priorities[i+1:], p) {
			l.warn(p.At, "a client can choose this priority over a lower one below it by "+way, "put the lower priority first, since the first match wins")
		}
		q.Walk(func(n *policy.Node) {
			for _, rule := range n.Rules {
				if size := rule.Capacity(); size > 0 && rule.LimitFrom.IsZero() && float64(size)*float64(p.UpTo) < counter.WholeLimit {
					l.warn(p.At, fmt.Sprintf("%s of %s is less than one, so these requests always get 403", policy.FormatPercent(p.UpTo), rule), "raise up_to or the limit")
				}
			}
		})
	}
}

func hasLower(others []policy.Priority, p *policy.Priority) bool {
	for i := range others {
		if others[i].UpTo < p.UpTo {
			return true
		}
	}
	return false
}

// holdsAnonymous reports whether a client without a token gets no more than upTo of the quota, or is not its concern.
func holdsAnonymous(q *policy.Quota, upTo int64) bool {
	if upTo == counter.WholeLimit || needsToken(&q.When) || q.Personal() {
		return true
	}
	anonymous := policy.Subject{Caller: &caller.Caller{Tier: caller.AnonymousTier}, Operation: &operation.Facts{}}
	p := q.PriorityOf(anonymous)
	return p != nil && p.UpTo <= upTo
}

// wayToLeave says how a client that keeps its token can get more than a priority gives it.
func (l *linter) wayToLeave(p *policy.Priority) string {
	way := l.wayToFail(&p.When, l.onlyPersisted())
	if way == withoutToken && p.When.Not != nil {
		way, _ = l.wayToMeet(p.When.Not, l.onlyPersisted())
	}
	if way == withoutToken || p.UpTo == counter.WholeLimit {
		return ""
	}
	return way
}
