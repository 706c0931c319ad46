package console

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/limiter"
	"graphquota/internal/observe/usage"
)

// customerPage is the page of an account, a caller or an address.
type customerPage struct {
	subject
	usage.Activity
	// Tier is the one that the limits are shown for. GivenTier and GivenClaim are what the person typed.
	Tier, GivenTier, GivenClaim string
	// Related is the account of a caller, or the last caller of an account.
	Related subject
	// Done says which change has just been made.
	Done string

	Quotas []*quotaCard
	// Elsewhere names the quotas whose counts cannot be found by this name alone.
	Elsewhere []string
	// UsedUp names the enforced quotas that have nothing left.
	UsedUp    []string
	StoreAway bool
	// Refused is the latest refusal, if it was enforced a short time ago.
	Refused *usage.Refusal

	Block        *grants.Grant
	Grants       []*grants.Grant
	GrantsNotice *notice
	BlockLink    string

	// History is nil unless the subject is an account.
	History *historyView
}

var doneMessages = map[string]string{
	"grant": "The new limits are saved. Every replica applies them within two seconds.",
	"block": "The block is saved. Every replica applies it within two seconds.",
	"end":   "It has been ended. Every replica follows within two seconds.",
	"reset": "The count has been reset.",
}

func (x *exchange) customer(kind usage.Kind) {
	s := subject{kind, cmp.Or(x.r.PathValue("name"), x.r.Form.Get("name"))}.counted()
	if s.Name == "" {
		x.redirect(root + "find")
		return
	}
	lookup, activity, err := x.lookupOf(s)
	if err != nil && kind == usage.Address && strings.Contains(s.Name, "/") {
		x.redirect(link(root+"grants", "q", s.Name)) // A range has grants, but no counts.
		return
	} else if err != nil {
		x.failWith(err)
		return
	}
	who := &lookup.Caller
	page := &customerPage{
		subject: s, Activity: activity, Tier: who.Tier, GivenTier: x.r.Form.Get("tier"), GivenClaim: x.r.Form.Get("claim"),
		Related: subject{usage.Account, who.Account}, Done: doneMessages[x.r.Form.Get("done")], BlockLink: s.changeLink("block"),
	}
	named := grants.SubjectOf(who)
	if kind == usage.Account {
		// A grant for one of an account's callers does not concern the others.
		page.Related, named = subject{usage.Caller, who.ID}, grants.Subject{Account: s.Name}
	}

	ctx, cancel := x.forStore()
	defer cancel()
	var reads sync.WaitGroup
	if kind == usage.Account {
		reads.Go(func() { page.History = x.historyOf(ctx, s) })
	}
	set, err := x.api.GrantSet(ctx)
	page.Block, page.Grants, page.GrantsNotice = set.Blocked(named, x.now), set.For(named, x.now), noticeOf(err)
	// The balances come second, so that they have the effect of a grant that was made a moment ago.
	balances, _ := x.api.Balances(ctx, lookup) // Only the name of a quota can be wrong, and none is given.
	reads.Wait()

	page.Quotas, page.Elsewhere = x.cardsOf(s, &lookup, balances, set)
	page.summarize(x.now)
	x.render(http.StatusOK, "customer", s.Name, page)
}

func (p *customerPage) summarize(now time.Time) {
	if len(p.Refusals) > 0 && p.Done == "" && !p.Refusals[0].Shadow && now.Sub(p.Refusals[0].Last) < 5*time.Minute {
		p.Refused = &p.Refusals[0]
	}
	for _, card := range p.Quotas {
		p.StoreAway = p.StoreAway || slices.ContainsFunc(card.Rules, func(r ruleRow) bool { return r.Unavailable })
		if !card.Shadow && slices.ContainsFunc(card.Rules, func(r ruleRow) bool { return r.InForce && usedUp(&r.BalanceLine) }) {
			p.UsedUp = append(p.UsedUp, card.Name)
		}
	}
}

func usedUp(line *limiter.BalanceLine) bool { return !line.Unavailable && line.Remaining <= 0 }
