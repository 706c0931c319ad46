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
	// RefusedAbove is set if the rule has a bounded overage, and OverageFrom if callers bring that.
	RefusedAbove *int64  `json:"refused_above,omitempty"`
	OverageFrom  *Origin `json:"overage_from,omitempty"`
	// Shared says that the count is the same under other overrides.
	Shared bool `json:"shared,omitempty"`
	// Reported says that the amount is a hold, which a backend's report settles. FreeIfReturned is the quota's.
	Reported       bool   `json:"reported,omitempty"`
	FreeIfReturned string `json:"free_if_returned,omitempty"`
	// Calendar is set for a month, and for whole days in a quota that has a calendar.
	Calendar *Calendar `json:"calendar,omitempty"`
	// LargestShare is set for a fair quota: the most that one member can take, when it is alone.
	LargestShare *int64 `json:"largest_share,omitempty"`
	// YieldsAbove is set if a priority admits the request only while the count, with it, is at most that.
	YieldsAbove *int64 `json:"yields_above,omitempty"`
}

// Origin is the claim or context key that may give a value, and what was found there.
type Origin struct {
	Source string  `json:"source"`
	Found  Finding `json:"found"`
}

// Finding says whether a caller brought a value. If it brought no usable one, the default applies.
type Finding string

// The findings.
const (
	Usable   Finding = "usable"
	Missing  Finding = "missing"
	Unusable Finding = "unusable"
)

// Calendar is the window that a count would have if it began now.
type Calendar struct {
	Zone     string  `json:"zone"`
	ZoneFrom *Origin `json:"zone_from,omitempty"`
	// Day is the billing day of a month, and Time is set if an anchor gives the time of day.
	Day     int       `json:"day,omitempty"`
	Time    string    `json:"time,omitempty"`
	DayFrom *Origin   `json:"day_from,omitempty"`
	ResetAt time.Time `json:"reset_at"`
}

func describeCharge(q *policy.Quota, charge limiter.RuleCharge, who *caller.Caller, now time.Time) Charge {
	inForce, resolved := &charge.InForce, *charge.Rule
	resolved.Limit, resolved.Burst, resolved.LimitFrom = inForce.Limit, inForce.Burst, policy.Source{}
	resolved.Overage, resolved.OverageFrom = inForce.Overage, policy.Source{}
	described := Charge{
		Name: charge.Name, Rule: resolved.String(), Unit: resolved.Unit.String(), Amount: charge.Amount, Key: charge.Key,
		Limit: inForce.Limit, LimitFrom: originOf(charge.Rule.LimitFrom, who, is(inForce.Limit)),
		OverageFrom: originOf(charge.Rule.OverageFrom, who, is(inForce.Overage.Amount)), Shared: resolved.Shared,
		Reported: resolved.Unit.Reported(), FreeIfReturned: q.FreeIfReturned,
	}
	if resolved.HasOverage() && !inForce.Overage.Unlimited() {
		described.RefusedAbove = new(inForce.Capacity())
	}
	if inForce.Calendar.Period != 0 {
		described.Calendar = describeCalendar(q, inForce.Calendar, who, now)
	}
	if inForce.Fair() {
		described.LargestShare = new(charge.Largest)
	}
	if charge.UpTo < cmp.Or(inForce.Burst, inForce.Limit) {
		described.YieldsAbove = &charge.UpTo
	}
	return described
}

func describeCalendar(q *policy.Quota, calendar counter.Calendar, who *caller.Caller, now time.Time) *Calendar {
	_, end := calendar.Window(now)
	described := &Calendar{Zone: calendar.Location().String(), ResetAt: end}
	var from policy.Calendar
	if q.Calendar != nil {
		from = *q.Calendar
	}
	described.ZoneFrom = originOf(from.ZoneFrom, who, func(caller.Number) bool { return !calendar.DefaultZone })
	if calendar.Period == counter.Monthly {
		described.Day, _ = calendar.BillingDay()
		described.DayFrom = originOf(cmp.Or(from.DayFrom, from.AnchorFrom), who, func(caller.Number) bool { return !calendar.DefaultDay })
	}
	if calendar.Anchor != 0 {
		described.Time = time.Unix(calendar.Anchor, 0).In(calendar.Location()).Format(time.TimeOnly)
	}
	return described
}

// originOf is nil for a value that the policy gives itself. used says whether what the caller brought is in force.
func originOf(source policy.Source, who *caller.Caller, used func(caller.Number) bool) *Origin {
	if source.IsZero() {
		return nil
	}
	origin := &Origin{Source: policy.DescribeSource(source), Found: Usable}
	if brought, present := who.Number(source); !present {
		origin.Found = Missing
	} else if !used(brought) {
		origin.Found = Unusable
	}
	return origin
}

func is(inForce int64) func(caller.Number) bool {
	return func(brought caller.Number) bool { return brought.Value == inForce }
}
