package grants

import (
	"cmp"
	"iter"
	"math"
	"math/bits"
	"slices"
	"time"

	"graphquota/internal/accounts/input"
	"graphquota/internal/accounts/mirror"
	"graphquota/internal/caller"
	"graphquota/internal/policy"
	"graphquota/internal/store/counter"
)

// Set is the grants that a replica knows at one moment. It never changes, so it is read without
// locks. A nil Set is empty. A lookup takes time in proportion to the subject's own grants, and to
// the number of different prefix lengths in use; it does not depend on how many grants there are.
type Set struct {
	// byID holds the packed grants.
	byID            mirror.Table
	blocks, changes index
}

// kind has no Collection, since grants were the first.
var kind = &mirror.Kind[Set, Grant]{
	Name:     "grant",
	NotFound: ErrNotFound,
	Describe: func(g *Grant) (string, string, time.Time) { return g.ID, g.Reason, g.Created },
	Pack:     pack,
	Unpack:   func(packed string) *Grant { return effectOf(packed).grant() },
	Edit:     (*Set).edit,
	Items:    func(s *Set) *mirror.Table { return &s.byID },
	Index:    func(s *Set, g *Grant, listed bool) { s.indexOf(g).file(g, listed) },
}

// Subject is who sent a request. Address is an address, or an IPv6 /64 if no more is known.
type Subject struct {
	Account, Caller, Address string
	// everyoneIn stands for all who meet a quota.
	everyoneIn *policy.Quota
}

// SubjectOf returns what grants can name of a caller.
func SubjectOf(c *caller.Caller) Subject {
	return Subject{Account: c.Account, Caller: c.ID, Address: cmp.Or(c.ExactAddress, c.Address)}
}

// Whom returns the subject as requests name it. The grant itself keeps the name as it was written.
func (g *Grant) Whom() Subject {
	return Subject{Account: input.AccountNamed(g.Account), Caller: input.NameOf(g.Caller), Address: g.IP}
}

// IsNamed reports whether the subject has this account and this caller. An empty one stands for any.
func (s Subject) IsNamed(account, caller string) bool {
	return (account == "" || input.AccountNamed(account) == s.Account) && (caller == "" || input.NameOf(caller) == s.Caller)
}

// Target is a rule, as grants see it.
type Target struct {
	quota                     *policy.Quota
	rule                      string
	byAccount, byCaller, byIP bool
	burstFollowsLimit         bool
}

// TargetOf prepares the lookups for one rule of a quota.
func TargetOf(q *policy.Quota, r *policy.Rule) Target {
	return Target{
		quota: q, rule: RuleName(r), burstFollowsLimit: r.Algorithm == policy.TokenBucket && !r.OwnBurst,
		byAccount: q.KeepsBy(policy.ByAccount), byCaller: q.KeepsBy(policy.ByCaller), byIP: q.KeepsBy(policy.ByIP),
	}
}

// Limit is what a rule allows one subject.
type Limit struct {
	Limit, Burst int64
	// Until is when one of the grants behind the limit ends, or zero if none does.
	Until time.Time
	// replacedBy and multipliedBy are the IDs of the grants whose limits and times apply, or empty.
	replacedBy, multipliedBy string
	// forEveryone is the same for the grants for everyone.
	forEveryone [2]string
	// topUps come on top of Limit.
	topUps []topUp
}

func (l *Limit) endsBy(until time.Time) {
	if !until.IsZero() && (l.Until.IsZero() || until.Before(l.Until)) {
		l.Until = until
	}
}

// IDs lists the grants behind the limit. For a month, start is when that began, in Unix microseconds.
func (l Limit) IDs(start int64) []string {
	var ids []string
	for _, id := range [...]string{l.forEveryone[0], l.forEveryone[1], l.replacedBy, l.multipliedBy} {
		if id != "" {
			ids = append(ids, id)
		}
	}
	for _, t := range l.topUps {
		if t.At >= start && !slices.Contains(ids, t.id) {
			ids = append(ids, t.id)
		}
	}
	return slices.Compact(ids)
}

// Len counts the grants, including those that ended a moment ago.
func (s *Set) Len() int {
	if s == nil {
		return 0
	}
	return s.byID.Len()
}

// Get returns the grant with an ID, or nil.
func (s *Set) Get(id string) *Grant { return kind.Get(s, id) }

// visit calls found with each of an index's grants that names the subject and is in force.
func (s *Set) visit(x *index, who Subject, now time.Time, found func(effect)) {
	x.visit(who, func(id string) {
		if e := effectOf(s.byID.Get(mirror.DigestOf(id))); e.inForce(now) {
			found(e)
		}
	})
}

// Blocks reports whether a block keeps the subject out.
func (s *Set) Blocks(who Subject, now time.Time) bool { return s.longestBlock(who, now).id != "" }

// HasBlocks reports whether the set holds any block, including one that ended a moment ago.
func (s *Set) HasBlocks() bool {
	return s != nil && s.blocks.accounts.Len()+s.blocks.callers.Len()+s.blocks.ranges.Len() > 0
}

// Blocked returns the block that keeps the subject out for longest, or nil if there is none.
func (s *Set) Blocked(who Subject, now time.Time) *Grant {
	if longest := s.longestBlock(who, now); longest.id != "" {
		return longest.grant()
	}
	return nil
}

func (s *Set) longestBlock(who Subject, now time.Time) (longest effect) {
	if s != nil {
		s.visit(&s.blocks, who, now, func(e effect) {
			if longest.id == "" || e.endsAfter(&longest) {
				longest = e
			}
		})
	}
	return longest
}

// Limit applies the grants for everyone, and then the subject's own, to the limit and burst that the policy
// gives a rule. Top-ups are only listed.
func (s *Set) Limit(t *Target, who Subject, limit, burst int64, now time.Time) Limit {
	l := Limit{Limit: limit, Burst: burst}
	if s == nil {
		return l
	}
	if s.changes.quotas.Len() > 0 {
		s.apply(&l, t, Subject{everyoneIn: t.quota}, burst, now)
		l.forEveryone = [2]string{l.replacedBy, l.multipliedBy}
	}
	s.apply(&l, t, t.keysOf(who), burst, now)
	return l
}

// apply changes a limit by one subject's grants. The newest that names the rule replaces the limit, and the
// burst too unless the policy gives one. The largest times then multiplies both.
func (s *Set) apply(l *Limit, t *Target, who Subject, writtenBurst int64, now time.Time) {
	var limits, times effect
	s.visit(&s.changes, who, now, func(e effect) {
		if !t.quota.Named(e.quota) {
			return
		}
		l.noteTopUp(&e, t.rule, now)
		if e.times > times.times || e.times != 0 && e.times == times.times && e.endsAfter(&times) {
			times = e
		}
		if given, named := amountOf(e.limits, t.rule); named && (limits.id == "" || e.version > limits.version) {
			limits, l.Limit = e, given
		}
	})
	if l.replacedBy = limits.id; l.replacedBy != "" {
		l.Burst, l.forEveryone = writtenBurst, [2]string{}
		l.endsBy(limits.until)
		if t.burstFollowsLimit || l.Limit == 0 {
			l.Burst = l.Limit
		}
	}
	if l.multipliedBy = times.id; l.multipliedBy != "" {
		l.Limit, l.Burst = multiply(l.Limit, times.times), multiply(l.Burst, times.times)
		l.endsBy(times.until)
	}
}

// keysOf leaves out what is not in the quota's `by`, which may have changed since a grant was made.
func (t *Target) keysOf(who Subject) Subject {
	if !t.byAccount {
		who.Account = ""
	}
	if !t.byCaller {
		who.Caller = ""
	}
	if !t.byIP {
		who.Address = ""
	}
	return who
}

// multiply rounds down, but never to zero. It counts in thousandths, so that 100 times 1.15 is 115.
func multiply(amount int64, times float64) int64 {
	high, low := bits.Mul64(uint64(amount), uint64(math.Round(times*1000)))
	if high > 0 {
		return counter.MaxLimit
	}
	return max(int64(min(low/1000, counter.MaxLimit)), min(amount, 1))
}

// For lists the blocks and other grants in force that name the subject, oldest first.
func (s *Set) For(who Subject, now time.Time) []*Grant {
	if s == nil {
		return nil
	}
	var found []*Grant
	collect := func(e effect) { found = append(found, e.grant()) }
	s.visit(&s.blocks, who, now, collect)
	s.visit(&s.changes, who, now, collect)
	slices.SortFunc(found, oldestFirst)
	return found
}

// Ended lists the accounts of the grants that have run out after one time and by another, other than blocks.
// It also lists such grants for everyone, and says when the next grant runs out, which is zero if none will.
func (s *Set) Ended(after, by time.Time) (accounts []string, forEveryone []*Grant, next time.Time) {
	for packed := range kind.All(s) {
		switch e := effectOf(packed); {
		case !e.until.After(after):
		case !e.until.After(by):
			if g := e.grant(); g.Account != "" && !g.Block {
				accounts = append(accounts, g.Whom().Account)
			} else if g.Everyone {
				forEveryone = append(forEveryone, g)
			}
		case next.IsZero() || e.until.Before(next):
			next = e.until
		}
	}
	return accounts, forEveryone, next
}

func (s *Set) all() iter.Seq[*Grant] {
	return func(yield func(*Grant) bool) {
		for packed := range kind.All(s) {
			if !yield(effectOf(packed).grant()) {
				return
			}
		}
	}
}

func oldestFirst(a, b *Grant) int { return cmp.Compare(a.version, b.version) }

// edit returns a copy that may be changed until it is published. Only the mirror may edit a set that is in use.
func (s *Set) edit() *Set {
	next := new(Set)
	if s != nil {
		*next = *s
	}
	next.byID.Share()
	next.blocks.share()
	next.changes.share()
	return next
}

func (s *Set) indexOf(g *Grant) *index {
	if g.Block {
		return &s.blocks
	}
	return &s.changes
}
