package console

import (
	"cmp"
	"strings"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/limiter"
	"graphquota/internal/observe/usage"
	"graphquota/internal/policy"
	"graphquota/internal/server/admin"
)

// quotaCard is one quota as it stands for a subject.
type quotaCard struct {
	Name, CountedBy       string
	Shadow, HasPriorities bool
	// Owner is whom the quota counts by, which may be a caller's account.
	Owner subject
	// GrantLink is empty if no grant can name the owner for this quota.
	GrantLink string
	Rules     []ruleRow
}

// ruleRow is one limit, and where it comes from.
type ruleRow struct {
	limiter.BalanceLine
	// RuleName is as in grants.RuleName, and Words says the same for people.
	RuleName, Words string
	// When holds the conditions of the quota, and of the overrides that lead to the rule.
	When      string
	ChangedBy []*grants.Grant
	// TopUpLink is empty unless the rule is a month that can be topped up.
	TopUpLink, ResetLink string
}

// Allowed is what the rule allows in each window, which for a token bucket is not its size.
func (r ruleRow) Allowed() int64 { return cmp.Or(r.Rate, r.Limit) }

// AllowedWords follows the number of Allowed.
func (r ruleRow) AllowedWords() string { return wordsAfter(r.Allowed(), r.Words) }

// Burst is the size of a token bucket, or zero if that says nothing new.
func (r ruleRow) Burst() int64 {
	if r.Spec.Algorithm != policy.TokenBucket || r.Limit == r.Rate {
		return 0
	}
	return r.Limit
}

// Fixed reports whether the whole limit comes back at once.
func (r ruleRow) Fixed() bool { return r.Spec.Algorithm == policy.FixedWindow }

// Monthly reports whether the rule counts by the month.
func (r ruleRow) Monthly() bool { return strings.HasSuffix(r.RuleName, "/1mo") }

// Judged reports whether both the limit and the use are known.
func (r ruleRow) Judged() bool { return !r.Unavailable && !r.PlanUnknown }

// UsedUp reports whether the rule is known to have nothing left for the subject.
func (r ruleRow) UsedUp() bool { return r.Judged() && r.Applies && r.Remaining <= 0 }

// InOverage reports whether a month has passed its limit, and may do so.
func (r ruleRow) InOverage() bool {
	return r.Judged() && r.Applies && r.Used > r.Limit && (r.Overage > 0 || r.UnlimitedOverage)
}

// Level is the class that colors the rule's bar.
func (r ruleRow) Level() string {
	switch {
	case !r.Judged() || !r.Applies:
		return "plain"
	case r.UsedUp():
		return "bad"
	case r.InOverage(), r.Limit > 0 && r.Limit-r.Used <= r.Limit/5:
		return "warn"
	default:
		return "ok"
	}
}

// notesOf leaves out the note on a token bucket, which the pages say in their own words.
func notesOf(line limiter.BalanceLine) []string {
	line.Rate = 0
	return admin.Notes(line)
}

// cardsOf groups the balances by quota.
func (x *exchange) cardsOf(s subject, lookup *limiter.Lookup, balances limiter.Balances, set *grants.Set) (cards []*quotaCard) {
	who, p := &lookup.Caller, x.api.Policy()
	for _, q := range p.Quotas {
		card := &quotaCard{Name: q.Name, CountedBy: countedBy(q), Shadow: q.Mode == policy.Shadow, HasPriorities: len(q.Priorities) > 0, Owner: s}
		if card.Rules = rowsOf(q, balances.Lines, set); card.Rules == nil {
			continue
		}
		for _, candidate := range []subject{s, {usage.Account, who.Account}, {usage.Caller, who.ID}, {usage.Address, who.Address}} {
			if candidate.Name != "" && q.KeepsBy(kindFacts[candidate.Kind].key) {
				if card.Owner = candidate; p.Accounts.Grants {
					card.GrantLink = candidate.ChangeLink("grant", x.given("quota", q.Name)...)
				}
				break
			}
		}
		for i := range card.Rules {
			row := &card.Rules[i]
			keys := x.given("quota", q.Name, "rule", row.Rule)
			if row.ResetLink = card.Owner.ChangeLink("reset", keys...); len(q.By) > 1 && s.Kind == usage.Caller {
				// The count that is reset must be the one that is shown, whatever requests arrive meanwhile.
				row.ResetLink = s.ChangeLink("reset", append(keys, "with_account", who.Account, "with_ip", who.Address)...)
			}
			if card.GrantLink != "" && row.Monthly() && (row.Applies || row.PlanUnknown) {
				row.TopUpLink = card.Owner.ChangeLink("grant", x.given("quota", q.Name, "how", "add")...)
			}
		}
		cards = append(cards, card)
	}
	return cards
}

// rowsOf describes those of the lines that belong to a quota.
func rowsOf(q *policy.Quota, lines []limiter.BalanceLine, set *grants.Set) (rows []ruleRow) {
	var conditions map[*policy.Rule]string
	for _, line := range lines {
		if line.Quota != q.Name {
			continue
		} else if conditions == nil {
			conditions = conditionsOf(q)
		}
		name := grants.RuleName(line.Spec)
		row := ruleRow{BalanceLine: line, RuleName: name, Words: grants.RuleWords(name), When: conditions[line.Spec]}
		for _, id := range line.Grants {
			if g := set.Get(id); g != nil {
				row.ChangedBy = append(row.ChangedBy, g)
			}
		}
		rows = append(rows, row)
	}
	return rows
}

// conditionsOf spells, for each rule of a quota, the conditions that lead to it.
func conditionsOf(q *policy.Quota) map[*policy.Rule]string {
	conditions := map[*policy.Rule]string{}
	q.WalkChains(func(chain []*policy.Node) {
		var words []string
		for _, node := range chain {
			if text := conditionWords(&node.When); text != "" {
				words = append(words, text)
			}
		}
		node := chain[len(chain)-1]
		for i := range node.Rules {
			conditions[&node.Rules[i]] = strings.Join(words, " and ")
		}
	})
	return conditions
}

// quotaNamed is nil if the policy has no such quota, under that name or a former one.
func (x *exchange) quotaNamed(name string) *policy.Quota {
	for _, q := range x.api.Policy().Quotas {
		if q.Named(name) {
			return q
		}
	}
	return nil
}
