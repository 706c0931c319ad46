package console

import (
	"slices"
	"strings"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/limiter"
	"graphquota/internal/observe/usage"
	"graphquota/internal/policy"
)

// quotaCard is one quota as it stands for a subject.
type quotaCard struct {
	Name, CountedBy string
	Shadow          bool
	// GrantLink is empty if no grant can name the subject for this quota.
	GrantLink, ResetLink string
	Rules                []ruleRow
}

// ruleRow is one limit, and where it comes from.
type ruleRow struct {
	limiter.BalanceLine
	// RuleName is as in grants.RuleName, and Words says the same for people.
	RuleName, Words string
	// When holds the conditions of the overrides that lead to the rule.
	When string
	// Fixed is true if the whole limit comes back at once.
	Fixed     bool
	ChangedBy []*grants.Grant
}

// Level is the class that colors the rule's bar.
func (r ruleRow) Level() string {
	switch {
	case usedUp(&r.BalanceLine):
		return "bad"
	case r.Remaining-r.Overage <= r.Limit/5 && (r.Limit > 0 || !r.UnlimitedOverage):
		return "warn"
	default:
		return "ok"
	}
}

// cardsOf groups the balances by quota. It also names the quotas that it has to leave out.
func (x *exchange) cardsOf(s subject, lookup *limiter.Lookup, balances limiter.Balances, set *grants.Set) (cards []*quotaCard, elsewhere []string) {
	who := &lookup.Caller
	for _, q := range x.api.Policy().Quotas {
		card := &quotaCard{Name: q.Name, CountedBy: countedBy(q), Shadow: q.Mode == policy.Shadow}
		for _, line := range balances.Lines {
			if line.Quota == q.Name {
				card.Rules = append(card.Rules, rowOf(q, line, lookup, set))
			}
		}
		// An account's page has the token of one caller, whose own counts are not the account's.
		if s.Kind == usage.Account && card.Rules != nil && !belongsToAccount(q) || card.Rules == nil && slices.Contains(balances.Unknown, q.Name) {
			elsewhere = append(elsewhere, q.Name+" ("+card.CountedBy+")")
			continue
		} else if card.Rules == nil {
			continue
		}
		// A change is made for the subject that the quota counts by, which may be the caller's account.
		owner := s
		for _, candidate := range []subject{s, {usage.Account, who.Account}, {usage.Caller, who.ID}, {usage.Address, who.Address}} {
			if candidate.Name != "" && q.KeepsBy(kindFacts[candidate.Kind].key) {
				owner, card.GrantLink = candidate, candidate.changeLink("grant", "quota", q.Name, "tier", who.Tier)
				break
			}
		}
		if len(q.By) > 1 {
			owner = s // Only this page knows the other values that find the count.
		}
		keys := []string{"quota", q.Name, "tier", who.Tier, "claim", x.r.Form.Get("claim")}
		if len(q.By) > 1 {
			// The count that is reset must be the one that is shown, whatever requests arrive meanwhile.
			keys = append(keys, "with_caller", who.ID, "with_account", who.Account, "with_ip", who.Address)
		}
		card.ResetLink = owner.changeLink("reset", keys...)
		cards = append(cards, card)
	}
	return cards, elsewhere
}

func belongsToAccount(q *policy.Quota) bool {
	keys := q.By
	if q.Fair != nil {
		keys = slices.Concat(keys, q.Fair.By)
	}
	return !slices.ContainsFunc(keys, func(d policy.Dimension) bool { return d.Kind == policy.ByCaller || d.Kind == policy.ByIP })
}

// rowOf finds the rule behind a balance. Rules of several overrides may stand on one line of the policy.
func rowOf(q *policy.Quota, line limiter.BalanceLine, lookup *limiter.Lookup, set *grants.Set) ruleRow {
	row := ruleRow{BalanceLine: line, Words: line.Rule}
	for _, id := range line.Grants {
		if g := set.Get(id); g != nil {
			row.ChangedBy = append(row.ChangedBy, g)
		}
	}
	matched := q.Match(policy.Subject{Caller: &lookup.Caller, Operation: &operation.Facts{Kind: operation.Query}})
	var matchedChain []*policy.Node
	q.WalkChains(func(chain []*policy.Node) {
		if chain[len(chain)-1] == matched {
			matchedChain = slices.Clone(chain)
		}
	})
	q.WalkChains(func(chain []*policy.Node) {
		node := chain[len(chain)-1]
		for i := range node.Rules {
			rule := &node.Rules[i]
			if rule.At.Line != line.Line || row.RuleName != "" && slices.Contains(matchedChain, node) != line.InForce {
				continue
			}
			name := grants.RuleName(rule)
			if !strings.HasPrefix(line.Rule+".", q.Name+"."+strings.ReplaceAll(name, "/", ".")+".") {
				continue
			}
			var conditions []string
			for _, override := range chain[1:] {
				conditions = append(conditions, conditionWords(&override.When))
			}
			row.RuleName, row.Words, row.When, row.Fixed = name, grants.RuleWords(name), strings.Join(conditions, " and "), rule.Algorithm == policy.FixedWindow
		}
	})
	return row
}
