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

		if way := l.wayToLeave(q, i); way != "" {
			l.warn(p.At, "a client can leave this priority by "+way,
				"match on what a client cannot change, and give anonymous callers a priority that is no higher, as in {when: {authenticated: false}, up_to: "+policy.FormatPercent(p.UpTo)+"}")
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

// wayToLeave says how a client can get more than a priority gives it. Leaving out its token is no such way
// if the quota is then left too, or if anonymous callers yield as much.
func (l *linter) wayToLeave(q *policy.Quota, i int) string {
	p := &q.Priorities[i]
	if p.UpTo == counter.WholeLimit {
		return ""
	}
	way := l.wayToFail(&p.When, l.onlyPersisted())
	if way != withoutToken {
		return way
	}
	anonymous := q.PriorityOf(policy.Subject{Caller: &caller.Caller{Tier: caller.AnonymousTier}, Operation: &operation.Facts{Reading: operation.Priced, Kind: operation.Query}})
	if needsToken(&q.When) || anonymous != nil && anonymous.UpTo <= p.UpTo {
		return ""
	}
	return way
}
