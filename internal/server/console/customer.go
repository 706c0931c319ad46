package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/accounts/records"
	"graphquota/internal/caller"
	"graphquota/internal/limiter"
	"graphquota/internal/limiter/adapt"
	"graphquota/internal/observe/usage"
)

// lossShownFor is the length of a month.
const lossShownFor = 31 * 24 * time.Hour

// customerPage is the page of an account, a caller, an address or a range.
type customerPage struct {
	Subject subject
	usage.Activity
	// Shared is false if Activity is only this replica's, and SeenAway is true if the store did not give it.
	Shared, SeenAway bool
	Plan             limiter.Plan
	Claims           []caller.Claim
	// Record is nil unless the subject is an account that has one. PlanLink is empty while records are off.
	Record   *records.Record
	PlanLink string
	// GivenTier and GivenClaim are what the person typed, to see the limits of another plan.
	GivenTier, GivenClaim string
	Tiers                 []string
	// Account and Address are a caller's.
	Account, Address subject
	// Done says which change has just been made.
	Done string

	standing
	// Unheard is true if nothing at all is known of the name. Similar then lists others.
	Unheard bool
	Similar []usage.Subject

	Quotas []*quotaCard
	// Elsewhere names the quotas whose counts cannot be found by this name alone.
	Elsewhere []string
	// RangeQuotas has the quotas that a grant for a range can change.
	RangeQuotas []*quotaCard
	StoreAway   bool
	// Loss is when the store went back in time, if a running month may cover that.
	Loss time.Time
	// Lowered has the factors that hold down the limits of Quotas.
	Lowered []adapt.Status

	Grants       []*grants.Grant
	MoreGrants   bool
	GrantsNotice *notice

	// History is nil unless the subject is an account.
	History *historyView
}

var doneMessages = map[string]string{
	"grant":      "The grant is saved. Every replica applies it within two seconds.",
	"block":      "The block is saved. Every replica applies it within two seconds.",
	"plan":       "The plan is saved. Every replica applies it within two seconds.",
	"end":        "It has been ended. Every replica follows within two seconds.",
	"reset":      "The count has been reset.",
	"reset-here": "The count has been reset on one replica only. Each of the others keeps its own count of this quota.",
}

// done says which change has just been made, if any.
func (x *exchange) done() string {
	message := doneMessages[x.r.Form.Get("done")]
	if message != "" && x.r.Form.Has("again") {
		return "This form had been sent before, and has acted only once."
	}
	return message
}

// subjectOfPage reads the name in the page's address.
func (x *exchange) subjectOfPage(kind usage.Kind) (subject, error) {
	name := cmp.Or(x.r.PathValue("name"), x.r.Form.Get("name"))
	if kind == usage.Address && name != "" {
		return addressNamed(name)
	}
	return subject{kind, name}.counted(), nil
}

func (x *exchange) customer(kind usage.Kind) {
	s, err := x.subjectOfPage(kind)
	if s.Name == "" {
		x.redirect(root + "find")
		return
	}
	page := &customerPage{
		Subject: s, Shared: x.api.SharesSeen(), GivenTier: x.r.Form.Get("tier"), GivenClaim: x.r.Form.Get("claim"),
		Tiers: tiersOf(x.api.Policy()), Done: x.done(),
	}
	if err == nil {
		err = x.describe(page)
	}
	if err != nil {
		x.failWith(err)
		return
	}
	x.render(http.StatusOK, "customer", s.Name, page)
}

// describe reads all that is known of the page's subject.
func (x *exchange) describe(page *customerPage) error {
	s := page.Subject
	ctx, cancel := x.forStore()
	defer cancel()
	var reads sync.WaitGroup
	defer reads.Wait()
	if s.Kind == usage.Account {
		reads.Go(func() { page.History = x.historyOf(ctx, s) })
	}
	if s.Kind != usage.Range {
		reads.Go(func() {
			var err error
			page.Activity, err = x.api.Seen(ctx, usage.Subject(s))
			page.SeenAway = err != nil
		})
	}
	reads.Go(func() {
		if loss := x.api.LastLoss(ctx); x.now.Sub(loss) < lossShownFor {
			page.Loss = loss
		}
	})
	// The grants and records come before the balances, so that those have a change that was made a moment ago.
	var set *grants.Set
	reads.Go(func() {
		var err error
		set, err = x.api.GrantSet(ctx)
		page.GrantsNotice = noticeOf(err)
	})
	if known, err := x.api.RecordSet(ctx); err == nil && s.Kind == usage.Account {
		page.Record, page.PlanLink = known.Get(s.Name), s.ChangeLink("plan")
	}
	lookup, err := x.lookupOf(s)
	if reads.Wait(); err != nil {
		return err
	}
	who := &lookup.Caller
	if s.Kind == usage.Caller {
		if page.Caller != nil {
			who.Address, who.ExactAddress = page.Caller.Address, page.Caller.ExactAddress
		}
		page.Account, page.Address = subject{usage.Account, who.Account}, subject{usage.Address, who.Address}
	}
	page.Plan, page.Claims = lookup.Plan, who.Claims
	x.listGrants(page, set, who)

	ctx, cancel = x.forStore()
	defer cancel()
	if s.Kind == usage.Range {
		page.RangeQuotas = x.quotasOfRange(s)
	} else {
		x.listLimits(ctx, page, lookup, set)
	}
	page.standing = x.standingOf(ctx, page, who, set)
	if page.Unheard = page.hasNothing(); page.Unheard {
		found, _ := x.search(s.Name, 5) // The page does without other names.
		page.Similar = found.Matches
	}
	return nil
}

func (x *exchange) listGrants(page *customerPage, set *grants.Set, who *caller.Caller) {
	if s := page.Subject; s.addresses().IsValid() {
		found, _ := set.List(x.now, grants.Query{IP: s.Name, Limit: pageSize}) // The range has been checked.
		page.Grants, page.MoreGrants = found.Grants, found.Next != ""
	} else if page.Grants = set.For(grants.SubjectOf(who), x.now); len(page.Grants) > pageSize {
		page.Grants, page.MoreGrants = page.Grants[len(page.Grants)-pageSize:], true
	}
}

func (x *exchange) listLimits(ctx context.Context, page *customerPage, lookup limiter.Lookup, set *grants.Set) {
	balances, _ := x.api.Balances(ctx, lookup) // Only the name of a quota can be wrong, and none is given.
	page.Quotas = x.cardsOf(page.Subject, &lookup, balances, set)
	page.StoreAway = slices.ContainsFunc(balances.Lines, func(line limiter.BalanceLine) bool { return line.Unavailable })
	for _, card := range page.Quotas {
		page.Lowered = append(page.Lowered, x.lowered(card.Name, "")...)
	}
	for _, name := range balances.Unknown {
		if q := x.quotaNamed(name); q != nil && !slices.ContainsFunc(page.Quotas, func(c *quotaCard) bool { return c.Name == name }) {
			page.Elsewhere = append(page.Elsewhere, name+" ("+countedBy(q)+")")
		}
	}
}

func (x *exchange) quotasOfRange(s subject) (cards []*quotaCard) {
	for _, q := range x.api.Policy().Quotas {
		if q.KeepsBy(kindFacts[s.Kind].key) && x.api.Policy().Accounts.Grants {
			cards = append(cards, &quotaCard{Name: q.Name, CountedBy: countedBy(q), GrantLink: s.ChangeLink("grant", "quota", q.Name)})
		}
	}
	return cards
}

// hasNothing reports whether every source has answered, and none knows the account or caller.
func (p *customerPage) hasNothing() bool {
	used := slices.ContainsFunc(p.Quotas, func(c *quotaCard) bool {
		return slices.ContainsFunc(c.Rules, func(r ruleRow) bool { return r.Share == nil && r.Used > 0 })
	})
	return !p.Subject.addresses().IsValid() && !p.SeenAway && !p.StoreAway && p.Seen.IsZero() && len(p.Refusals) == 0 && !used && len(p.Grants) == 0 &&
		p.Plan.Source != limiter.PlanFromRecord && p.Record == nil && (p.History == nil || len(p.History.Months) == 0)
}
