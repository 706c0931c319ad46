package grants

import (
	"math"
	"time"

	"graphquota/internal/accounts/input"
	"graphquota/internal/policy"
)

// Pending is a change that has not been made. Its zero value changes nothing.
type Pending struct {
	// Put is nil, or a grant that Checked has returned.
	Put *Grant
	// Remove is empty, or the ID of a grant to end.
	Remove string
}

// Checked returns a grant as Manager.Put would store it now, or why it would be refused.
func Checked(g Grant, p *policy.Policy, now time.Time) (*Grant, error) {
	var problems input.InvalidError
	newValidator(p, now).normalize(&g, problems.Add)
	g.dateTopUp(nil, now)
	g.version = math.MaxInt64
	return &g, problems.OrNil()
}

// With returns a set that gives one subject the limits and blocks that it would have after a change. It
// says nothing of other subjects.
func (s *Set) With(change Pending, who Subject, now time.Time) *Set {
	if change == (Pending{}) {
		return s
	}
	next := (*Set)(nil).edit()
	who.everyoneIn = new(policy.Quota) // A quota without a name finds the grants of all.
	for _, g := range s.For(who, now) {
		if g.ID != change.Remove {
			kind.Put(next, g, g.version)
		}
	}
	if change.Put != nil {
		kind.Put(next, change.Put, change.Put.version)
	}
	return next
}
