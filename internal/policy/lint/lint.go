// Package lint finds what is valid in a policy but probably not meant: parts that have no effect,
// and ways round a quota that the policy leaves open.
package lint

import (
	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
)

type linter struct {
	*config.Config
	warnings policy.Problems
	// guesses is how many more did-you-means may be looked for. Each reads a whole vocabulary.
	guesses int
	// highestCostCap is the most that caps.cost and its overrides allow anyone.
	highestCostCap int64
}

// Warnings lists what `check` warns of, from the top of the file down. It passes over disabled quotas.
func Warnings(c *config.Config) policy.Problems {
	l := &linter{Config: c, guesses: 50, highestCostCap: c.Policy.Caps.Cost}
	for _, override := range c.Policy.CapOverrides {
		l.highestCostCap = max(l.highestCostCap, override.Caps.Cost)
	}
	l.settings()
	l.accounts()
	known := l.vocabularies()
	l.weights(known)
	l.lists(known)
	l.units(known)
	l.screens(known)
	for _, q := range l.Policy.Quotas {
		if q.Mode == policy.Disabled {
			continue
		}
		l.reach(q)
		l.escapes(q)
		l.costCap(q)
		l.idle(q)
		l.plan(q)
		l.keys(q)
		l.priorities(q, known)
		q.WalkChains(func(chain []*policy.Node) {
			n := chain[len(chain)-1]
			l.conditions(n.At, &n.When, known)
			l.replacement(chain)
			l.costFloor(chain)
		})
	}
	return l.warnings.Sorted()
}

func (l *linter) warn(at policy.Position, message, remedy string) {
	l.warnings = append(l.warnings, policy.Problem{File: l.Policy.File, Position: at, Severity: policy.Warning, Message: message, Remedy: remedy})
}
