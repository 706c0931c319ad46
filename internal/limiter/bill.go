package limiter

import (
	"iter"
	"slices"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/caller"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/policy"
	"graphquota/internal/store/counter"
)

// indexFrom is the number of charges from which a bill keeps an index of them.
const indexFrom = 32

// Bill is a set of charges for one caller, with one charge for each count. It is put to the stores
// once, by Charge, Check, Wait or Release.
type Bill struct {
	// SkipShadow leaves the quotas in shadow mode out of what is added from now on.
	SkipShadow bool

	limiter    *Limiter
	call       *Call
	terms      terms
	candidates candidates
	// scopes is indexed by policy.Scope.
	scopes [2]scopeBill
	// use is the charge to the history, which belongs to no quota.
	use    counter.Charge
	hasUse bool
	// positions finds a count's charge in a long bill, such as that of a batch of many names.
	positions map[ruleCount]int
	// These are the memory of the verdict's lists.
	decisions []Decision
	balances  []Balance
}

// scopeBill holds the charges for one store, and beside each what it is for.
type scopeBill struct {
	charges []counter.Charge
	items   []item
	// hasCutShares is true if adapt or a priority has lowered a fair limit.
	hasCutShares bool
}

// item is what a charge is for.
type item struct {
	rule *Rule
	// subject is the first that was charged under the count.
	subject policy.Subject
	// granted and unusable say how the charge's limit came about.
	granted  grants.Limit
	unusable caller.Source
	cut      cut
	// role is the one that was asked for. The charge's own may have been lowered to Look.
	role counter.Role
	// excess is the amount, if that could never fit. The charge then asks for nothing.
	excess int64
}

// countKey tells one count of a rule from its others. The member is empty unless the quota is fair.
type countKey struct {
	key, member string
}

func keyOf(charge *counter.Charge) countKey { return countKey{charge.Subject, charge.Member} }

// ruleCount names a count among those of all rules.
type ruleCount struct {
	ruleID string
	countKey
}

// Treatment is what a bill does with a rule that matches.
type Treatment uint8

const (
	// Omit leaves the rule out.
	Omit Treatment = iota
	// Spend charges the rule, which can refuse the bill.
	Spend
	// Look neither charges nor refuses. The rule has a balance, and can lengthen the wait of a refusal.
	Look
	// Show is Look for a rule that is sure to have room. It only has a balance.
	Show
)

// SpendIf returns Spend if the condition holds, and otherwise Omit.
func SpendIf(condition bool) Treatment {
	if condition {
		return Spend
	}
	return Omit
}

// NewBill starts an empty bill, under the grants that are now in force.
func (l *Limiter) NewBill(call *Call, who *caller.Caller) *Bill {
	b := &call.first
	if call.latest != nil {
		b = new(Bill)
	}
	call.latest = b
	b.SkipShadow, b.limiter, b.call, b.terms, b.positions = false, l, call, l.termsFor(who, call.Now), nil
	b.hasUse, b.use.Stamp = false, 0
	b.scopes[0].clear()
	b.scopes[1].clear()
	return b
}

// AddOperation adds what the quotas of requests charge for one operation.
func (b *Bill) AddOperation(facts *operation.Facts, treat func(*Rule) Treatment) {
	s := policy.Subject{Caller: b.terms.caller, Operation: facts}
	b.addQuotas(b.candidates.find(b.limiter.requestQuotas, &b.limiter.requestIndex, s), s, 0, treat)
}

// AddFetch adds what the quotas of fetches charge for one fetch that an operation makes.
func (b *Bill) AddFetch(facts *operation.Facts, subgraph string, entities int64, treat func(*Rule) Treatment) {
	s := policy.Subject{Caller: b.terms.caller, Operation: facts, Subgraph: subgraph}
	b.addQuotas(b.candidates.find(b.limiter.fetchQuotas, &b.limiter.fetchIndex, s), s, entities, treat)
}

// TakeLowestPriority gives what is added from now on the lowest priority of each quota, whatever it matches.
func (b *Bill) TakeLowestPriority() { b.terms.lowestPriority = true }

// Multiply makes the bill that of so many equal operations.
func (b *Bill) Multiply(operations int64) {
	for _, charge := range b.all() {
		charge.Amount *= operations
	}
}

// Len is the number of counts that the bill names.
func (b *Bill) Len() int { return len(b.scopes[0].items) + len(b.scopes[1].items) }

func (b *scopeBill) clear() { b.charges, b.items, b.hasCutShares = b.charges[:0], b.items[:0], false }

func (b *scopeBill) hasBinding() bool {
	return slices.ContainsFunc(b.items, func(i item) bool { return i.role == counter.Binding })
}

func (b *Bill) addQuotas(quotas []*quota, s policy.Subject, entities int64, treat func(*Rule) Treatment) {
	for _, q := range quotas {
		rules := q.rulesFor(s)
		if len(rules) == 0 || q.shadow() && b.SkipShadow {
			continue
		}
		own := countKey{q.spec.Key(s), q.spec.Member(s)}
		for _, r := range rules {
			role := counter.Binding
			switch treatment := treat(r); {
			case treatment == Omit, treatment != Spend && q.shadow():
				continue
			case treatment == Show:
				b.add(r, s, own, 0, counter.Look)
				continue
			case treatment == Look:
				role = counter.Look
			case q.shadow():
				role = counter.Shadow
			}
			if q.byArgument {
				for _, value := range q.spec.ArgumentKeys(r.Spec, s) {
					b.add(r, s, countKey{value.Key, own.member}, value.Amount, role)
				}
			} else if amount := r.amount(s, entities); amount > 0 {
				b.add(r, s, own, amount, role)
			}
		}
	}
}

// add adds to the charge for a count, and returns it. Under keep_counts the operations of a batch may
// reach one count through different overrides, and they may differ in priority. The lowest of their limits then applies.
func (b *Bill) add(r *Rule, s policy.Subject, c countKey, amount int64, role counter.Role) *counter.Charge {
	scope := &b.scopes[r.quota.spec.Scope]
	i := b.position(scope, ruleCount{r.written.ID, c})
	if i == len(scope.items) {
		scope.charges = append(scope.charges, counter.Charge{Subject: c.key, Member: c.member, Account: b.terms.caller.Account, Role: role})
		scope.items = append(scope.items, item{subject: s, role: role})
	}
	item, charge := &scope.items[i], &scope.charges[i]
	if item.rule != r || r.quota.protects {
		l, taken := b.terms.limitOf(r), cut{}
		if r.quota.protects {
			l.rule, taken = b.terms.protect(r.quota, l.rule, s)
			scope.hasCutShares = scope.hasCutShares || taken.full > 0 && l.rule.Fair()
		}
		if item.rule == nil || l.rule.Capacity() < charge.Rule.Capacity() {
			charge.Rule, item.rule, item.granted, item.unusable, item.cut = l.rule, r, l.granted, l.unusable, taken
		}
	}
	charge.Amount = operation.Sum(charge.Amount, amount)
	return charge
}

// position returns where a count's charge stands, or is to be appended.
func (b *Bill) position(scope *scopeBill, wanted ruleCount) int {
	for i := range min(len(scope.items), indexFrom) {
		if c := &scope.charges[i]; (ruleCount{c.Rule.ID, keyOf(c)}) == wanted {
			return i
		}
	}
	if len(scope.items) < indexFrom {
		return len(scope.items)
	}
	if b.positions == nil {
		b.positions = map[ruleCount]int{}
	}
	if _, found := b.positions[wanted]; !found {
		b.positions[wanted] = len(scope.items)
	}
	return b.positions[wanted]
}

// all yields the charges of both scopes.
func (b *Bill) all() iter.Seq2[*item, *counter.Charge] {
	return func(yield func(*item, *counter.Charge) bool) {
		for s := range b.scopes {
			scope := &b.scopes[s]
			for i := range scope.items {
				if !yield(&scope.items[i], &scope.charges[i]) {
					return
				}
			}
		}
	}
}
