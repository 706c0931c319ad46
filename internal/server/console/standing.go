package console

import (
	"context"
	"slices"
	"time"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/caller"
	"graphquota/internal/limiter"
	"graphquota/internal/observe/usage"
	"graphquota/internal/policy"
	"graphquota/internal/reply"
)

const (
	// justRefused is how long a refusal is news, if no limit is known to be used up.
	justRefused = 5 * time.Minute
	// sameEpisode is the longest pause between refusals that are told as one episode.
	sameEpisode = time.Hour
	// detailedUsers bounds the limits of an account's callers that are told in full.
	detailedUsers = 5
)

// standing says why a subject is refused, which of its users, since when, and what would lift it.
type standing struct {
	// Block keeps the whole subject out. OtherBlocks keep out a part: some callers, or some addresses.
	Block       *grants.Grant
	OtherBlocks []*grants.Grant
	Limited     []limitation
	// AlsoLimited has the callers that Limited has no room for.
	AlsoLimited []subject
	// Refused has the latest refusals that the blocks and limits above do not explain.
	Refused []episode
	// Overage has the months that have passed their limits.
	Overage []ruleRow
}

// limitation is a rule that has nothing left.
type limitation struct {
	ruleRow
	// User is set if the count is that of one of an account's callers.
	User      subject
	GrantLink string
	Episode   episode
}

// episode is the latest refusals with one cause, whoever got them. Its Count is zero if there were none.
type episode struct {
	usage.Refusal
	Users []subject
}

// episodeOf sums the enforced refusals that match, back to the first long pause.
func episodeOf(refusals []usage.Refusal, matches func(usage.Refusal) bool) (e episode) {
	for _, r := range refusals {
		switch {
		case r.Shadow || !matches(r):
			continue
		case e.Count == 0:
			e.Refusal = r
		case e.First.Sub(r.Last) > sameEpisode:
			return e
		default:
			if e.Count += r.Count; r.First.Before(e.First) {
				e.First = r.First
			}
		}
		if user := subject(r.Who); user.Name != "" && !slices.Contains(e.Users, user) {
			e.Users = append(e.Users, user)
		}
	}
	return e
}

func (x *exchange) standingOf(ctx context.Context, page *customerPage, who *caller.Caller, set *grants.Set) (s standing) {
	s.findBlocks(page, who, set, x.now)
	for _, card := range page.Quotas {
		s.addLimits(card, subject{}, page.Refusals)
		for _, row := range card.Rules {
			if row.InOverage() {
				s.Overage = append(s.Overage, row)
			}
		}
	}
	if page.Subject.Kind == usage.Account {
		x.checkUsers(ctx, &s, page, set)
		x.checkAddresses(ctx, &s, page, set)
	}
	for _, r := range page.Refusals {
		sameCause := func(other usage.Refusal) bool { return other.Code == r.Code && other.Quota == r.Quota }
		// The blocks say who is blocked now, and a change that was just made may have lifted the rest.
		if r.Shadow || x.now.Sub(r.Last) > justRefused || page.Done != "" || r.Code == reply.CallerBlocked && (s.Block != nil || s.OtherBlocks != nil) ||
			slices.ContainsFunc(s.Limited, func(l limitation) bool { return sameCause(l.Episode.Refusal) }) ||
			slices.ContainsFunc(s.Refused, func(e episode) bool { return sameCause(e.Refusal) }) {
			continue
		}
		s.Refused = append(s.Refused, episodeOf(page.Refusals, sameCause))
	}
	s.shorten()
	return s
}

// shorten keeps only the names of the limited callers that come after the first few.
func (s *standing) shorten() {
	users := 0
	s.Limited = slices.DeleteFunc(s.Limited, func(l limitation) bool {
		if l.User.Name == "" {
			return false
		}
		if users++; users > detailedUsers && !slices.Contains(s.AlsoLimited, l.User) {
			s.AlsoLimited = append(s.AlsoLimited, l.User)
		}
		return users > detailedUsers
	})
}

// keyCallers lists the callers that the API keys of the account's record are.
func (p *customerPage) keyCallers() (keys []subject) {
	if p.Record != nil {
		for _, name := range p.Record.KeyNames() {
			keys = append(keys, subject{usage.Caller, p.Subject.Name + "/" + name})
		}
	}
	return keys
}

// noteBlock adds a block that keeps a part of the subject out, once. It passes over nil and other grants.
func (s *standing) noteBlock(g *grants.Grant) {
	if g != nil && g.Block && (s.Block == nil || s.Block.ID != g.ID) && !slices.ContainsFunc(s.OtherBlocks, func(o *grants.Grant) bool { return o.ID == g.ID }) {
		s.OtherBlocks = append(s.OtherBlocks, g)
	}
}

// checkAddresses finds the blocks on the last addresses of the account's callers that were refused as blocked.
func (x *exchange) checkAddresses(ctx context.Context, s *standing, page *customerPage, set *grants.Set) {
	for _, r := range page.Refusals {
		if r.Code != reply.CallerBlocked || r.Who.Kind != usage.Caller || s.Block != nil || ctx.Err() != nil {
			continue
		}
		if last, _ := x.api.Seen(ctx, r.Who); last.Caller != nil && last.Caller.Account == page.Subject.Name {
			s.noteBlock(set.Blocked(grants.Subject{Address: grants.SubjectOf(last.Caller).Address}, x.now))
		}
	}
}

func (s *standing) findBlocks(page *customerPage, who *caller.Caller, set *grants.Set, now time.Time) {
	if addresses := page.Subject.addresses(); addresses.IsValid() {
		s.Block = blockOfAll(set, page.Subject, now)
		for _, g := range page.Grants {
			s.noteBlock(g)
		}
		return
	}
	s.Block = set.Blocked(grants.Subject{Account: who.Account, Caller: who.ID}, now)
	s.noteBlock(set.Blocked(grants.Subject{Address: grants.SubjectOf(who).Address}, now))
	for _, key := range page.keyCallers() {
		s.noteBlock(set.Blocked(key.named(), now))
	}
	for _, visitor := range page.Callers {
		s.noteBlock(set.Blocked(subject(visitor.Subject).named(), now))
	}
	for _, r := range page.Refusals {
		s.noteBlock(set.Blocked(subject(r.Who).named(), now))
	}
}

// blockOfAll returns the longest block that keeps all of a subject out, or nil.
func blockOfAll(set *grants.Set, s subject, now time.Time) (longest *grants.Grant) {
	addresses := s.addresses()
	if !addresses.IsValid() {
		return set.Blocked(s.named(), now)
	}
	for _, g := range set.For(grants.Subject{Address: addresses.Addr().String()}, now) {
		blocked, _ := caller.ParseRange(g.IP) // A grant that names no range covers nothing.
		outlasts := longest == nil || !longest.Until.IsZero() && (g.Until.IsZero() || g.Until.After(longest.Until))
		if g.Block && caller.Covers(blocked, addresses) && outlasts {
			longest = g
		}
	}
	return longest
}

// addLimits notes the rules of a card that are used up. The user is empty for the page's own subject.
func (s *standing) addLimits(card *quotaCard, user subject, refusals []usage.Refusal) {
	for _, row := range card.Rules {
		if !card.Shadow && row.UsedUp() {
			s.Limited = append(s.Limited, limitation{row, user, card.GrantLink, episodeOf(refusals, func(r usage.Refusal) bool {
				return r.Quota == card.Name && (user.Name == "" || subject(r.Who) == user)
			})})
		}
	}
}

// checkUsers reads the counts of the account's callers that a quota of their own has refused. An API key
// lacks the tokens' claims, so it can also meet a lower limit on the account's count than the page shows.
func (x *exchange) checkUsers(ctx context.Context, s *standing, page *customerPage, set *grants.Set) {
	type count struct {
		user  subject
		quota string
	}
	var checked []count
	keys := page.keyCallers()
	for _, r := range page.Refusals {
		c, q := count{subject(r.Who), r.Quota}, x.quotaNamed(r.Quota)
		if r.Shadow || c.user.Kind != usage.Caller || q == nil || slices.Contains(checked, c) {
			continue
		} else if checked = append(checked, c); ctx.Err() != nil {
			return
		}
		wholeAccount := slices.ContainsFunc(s.Limited, func(l limitation) bool { return l.User.Name == "" && l.Quota == q.Name })
		if !q.KeepsBy(policy.ByCaller) && (wholeAccount || !slices.Contains(keys, c.user)) {
			continue
		}
		lookup := limiter.Lookup{Caller: caller.Caller{ID: c.user.Name, Account: page.Subject.Name}, Quota: q.Name}
		balances, _ := x.api.Balances(ctx, lookup) // The quota is in the policy.
		for _, card := range x.cardsOf(c.user, &lookup, balances, set) {
			s.addLimits(card, c.user, page.Refusals)
		}
	}
}
