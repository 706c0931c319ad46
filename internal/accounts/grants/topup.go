package grants

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"graphquota/internal/accounts/input"
	"graphquota/internal/store/counter"
)

// topUpLife is longer than any month, even one that a new billing day has lengthened. Only the store
// knows when the month of a top-up really ends.
const topUpLife = 62 * 24 * time.Hour

// ParseTopUp reads the amount of a top-up. Unlike a limit, it may have a plus sign.
func ParseTopUp(text string) (int64, error) {
	if strings.HasPrefix(text, "-") {
		return 0, errors.New("cannot be negative; to take a top-up back, remove it")
	}
	return ParseLimit(strings.TrimPrefix(text, "+"))
}

// EndsWithMonth reports whether the grant is only a top-up, and has been given no earlier end.
func (g *Grant) EndsWithMonth() bool {
	return len(g.Add) > 0 && len(g.Limits) == 0 && g.Times == 0 && (g.Until.IsZero() || g.Until.Sub(g.Given) >= topUpLife)
}

func checkTopUp(g *Grant, now time.Time, fault input.Report) {
	for _, add := range g.Add {
		if !strings.HasSuffix(add.Rule, "/1mo") {
			fault("add."+add.Rule, "is not a 1mo rule, and a top-up ends with its month; use limits or times, with until")
		}
	}
	// The minute allows for the clock of the machine that wrote the time.
	if g.Given = g.Given.UTC().Truncate(time.Microsecond); g.Given.After(now.Add(time.Minute)) {
		fault("given", "is in the future; leave it out for a top-up of the running month")
	} else if !g.Given.IsZero() && len(g.Add) == 0 {
		fault("given", "is only for a top-up, which has add")
	}
}

// dateTopUp says when a top-up was given. old is the grant that it replaces, or nil: putting a top-up
// again, or changing its reason, must not give it to another month.
func (g *Grant) dateTopUp(old *Grant, now time.Time) {
	if len(g.Add) == 0 {
		return
	}
	if g.Given.IsZero() {
		g.Given = now.UTC().Truncate(time.Microsecond)
		if old != nil && old.Whom() == g.Whom() && slices.Equal(old.Add, g.Add) {
			g.Given = old.Given
		}
	}
	// One of a set stays for as long as the file has it. Otherwise the next sync would give it again.
	if g.EndsWithMonth() && g.Set == "" && g.Until.IsZero() {
		g.Until = g.Given.Add(topUpLife)
	}
}

// topUp is one grant's addition to one rule.
type topUp struct {
	counter.TopUp
	id string
}

// noteTopUp adds what a grant gives a rule, if that could be of the running month.
func (l *Limit) noteTopUp(e *effect, rule string, now time.Time) {
	amount, named := amountOf(e.add, rule)
	if !named || now.UnixMicro()-e.given > topUpLife.Microseconds() {
		return
	}
	l.topUps = append(l.topUps, topUp{counter.TopUp{At: e.given, Amount: amount}, e.id})
	l.endsBy(e.until)
}

// TopUps returns the value of counter.Rule.TopUps.
func (l Limit) TopUps() *[]counter.TopUp {
	if l.topUps == nil {
		return nil
	}
	list := make([]counter.TopUp, len(l.topUps))
	for i, t := range l.topUps {
		list[i] = t.TopUp
	}
	slices.SortFunc(list, func(a, b counter.TopUp) int { return cmp.Compare(b.At, a.At) })
	return &list
}
