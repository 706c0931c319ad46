package explain

import (
	"cmp"
	"time"

	"graphquota/internal/caller"
	"graphquota/internal/limiter"
	"graphquota/internal/policy"
	"graphquota/internal/store/counter"
)

// Charge is what one rule takes from one count.
type Charge struct {
	Name string `json:"name"`
	// Rule describes the rule with the limit that this caller has.
	Rule   string `json:"rule"`
	Unit   string `json:"unit"`
	Amount int64  `json:"amount"`
	// Key is set for a quota that is kept by argument, which has a charge for each value.
	Key   string `json:"key,omitempty"`
	Limit int64  `json:"limit"`
	// LimitFrom is set if callers bring the limit.
	LimitFrom *Origin `json:"limit_from,omitempty"`
	// Calendar is set for a month, and for a day in a quota that has a calendar.
	Calendar *Calendar `json:"calendar,omitempty"`
	// LargestShare is set for a fair quota: the most that one member can take, when it is alone.
	LargestShare *int64 `json:"largest_share,omitempty"`
}

// Origin is the claim or context key that may give a number, and what was found there.
type Origin struct {
	Source string  `json:"source"`
	Found  Finding `json:"found"`
}

// Finding says whether a caller brought a number. If it brought no usable one, the default applies.
type Finding string

// The findings.
const (
	Usable   Finding = "usable"
	Missing  Finding = "missing"
	Unusable Finding = "unusable"
)

// Calendar is the window that a count would have if it began now.
type Calendar struct {
	Zone string `json:"zone"`
	// Day is the billing day of a month.
	Day     int       `json:"day,omitempty"`
	DayFrom *Origin   `json:"day_from,omitempty"`
	ResetAt time.Time `json:"reset_at"`
}

func describeCharge(q *policy.Quota, charge limiter.RuleCharge, who *caller.Caller, now time.Time) Charge {
	inForce, resolved := &charge.InForce, *charge.Rule
	resolved.Limit, resolved.Burst, resolved.LimitFrom = inForce.Limit, inForce.Burst, policy.Source{}
	described := Charge{
		Name: charge.Name, Rule: resolved.String(), Unit: resolved.Unit.String(), Amount: charge.Amount, Key: charge.Key,
		Limit: inForce.Limit, LimitFrom: originOf(inForce.Limit, charge.Rule.LimitFrom, who),
	}
	if inForce.Calendar.Period != 0 {
		described.Calendar = describeCalendar(q, inForce.Calendar, who, now)
	}
	if inForce.Fair() {
		described.LargestShare = new(inForce.Capacity())
	}
	return described
}

func describeCalendar(q *policy.Quota, calendar counter.Calendar, who *caller.Caller, now time.Time) *Calendar {
	zone := cmp.Or(calendar.Zone, time.UTC)
	_, end := calendar.Window(now)
	described := &Calendar{Zone: zone.String(), ResetAt: end.In(zone)}
	if calendar.Period == counter.Monthly {
		described.Day = max(calendar.Day, 1)
		if q.Calendar != nil {
			described.DayFrom = originOf(int64(described.Day), q.Calendar.DayFrom, who)
		}
	}
	return described
}

// originOf is nil for a number that the policy gives itself.
func originOf(inForce int64, source policy.Source, who *caller.Caller) *Origin {
	if source.IsZero() {
		return nil
	}
	origin := &Origin{Source: policy.DescribeSource(source), Found: Usable}
	if brought, present := who.Number(source); !present {
		origin.Found = Missing
	} else if brought != inForce {
		origin.Found = Unusable
	}
	return origin
}
