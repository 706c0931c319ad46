package counter

import "time"

// FinalAfter is how long after its end a month still takes late use. From then on it never changes.
const FinalAfter = 10 * time.Minute

// Billing says how a rule's use is kept after its month or day has ended.
type Billing struct {
	// Quota, Rule and Unit are the names on a month's statement.
	Quota, Rule, Unit string
	Keep              time.Duration
}

// HistoryID is the ID of the history's rule. No policy's rule has a dot in its ID.
const HistoryID = ".day"

// HistoryRule returns the rule whose charges are an account's daily history.
func HistoryRule(keep time.Duration) *Rule {
	return &Rule{ID: HistoryID, Algorithm: Tally, Limit: MaxLimit, Per: day, Billing: &Billing{Keep: keep}}
}

// Monthly reports whether the rule counts by calendar months.
func (r *Rule) Monthly() bool { return r.Calendar.Period == Monthly }

// InLedger reports whether people bill from the rule's counts. Those hold what was admitted, exactly
// once, whatever becomes of a call to the store.
func (r *Rule) InLedger() bool { return r.Algorithm == Tally || r.Monthly() }

// Entry is use that is added to the ledger without asking whether it fits. It goes to the day or the
// month that holds At. If that month is final, it goes to the running one.
type Entry struct {
	Rule    *Rule  `json:"rule"`
	Subject string `json:"subject"`
	Account string `json:"account,omitempty"`
	// At is when the request was admitted, in Unix microseconds.
	At int64 `json:"at"`
	// Amount and Cost are as in a Charge, and negative for a refund. Refused is only for the history.
	Amount  int64 `json:"amount,omitempty"`
	Cost    int64 `json:"cost,omitempty"`
	Refused int64 `json:"refused,omitempty"`
	// Included is how much of a refund is known not to have been overage. It is never negative.
	Included int64 `json:"included,omitempty"`
	// Token, unless it is empty, is such that a count takes one entry with it in each RefundHorizon.
	Token string `json:"token,omitempty"`
}

// Empty reports whether the entry changes nothing.
func (e *Entry) Empty() bool { return e.Amount == 0 && e.Cost == 0 && e.Refused == 0 }

// Keep is how long the entry's day or month is kept after its end. Use without an account has no
// statement.
func (e *Entry) Keep() time.Duration {
	if e.Account == "" || e.Rule.Billing == nil {
		return 0
	}
	return e.Rule.Billing.Keep
}

// Entry returns the use that a charge stands for.
func (c *Charge) Entry() Entry {
	return Entry{Rule: c.Rule, Subject: c.Subject, Account: c.Account, At: c.Stamp, Amount: c.Amount, Cost: c.Cost}
}

// Reversal returns the entry that takes back Amount of a charge, beginning with the part that was overage.
func (c *Charge) Reversal(token string) Entry {
	e := c.Entry()
	e.Amount, e.Cost, e.Token = -e.Amount, -e.Cost, token
	if c.Rule.Monthly() && c.Source == Counted && c.Stamp != 0 {
		e.Included = max(c.Amount-c.Over, 0)
	}
	return e
}

// Reversals returns the entries that take back those of the charges that are in the ledger.
func Reversals(token string, charges []Charge) (entries []Entry) {
	for i := range charges {
		if charges[i].Rule.InLedger() {
			entries = append(entries, charges[i].Reversal(token))
		}
	}
	return entries
}

// MaxSum bounds a sum in the ledger. Up to here it is exact in the floating point of scripts and of JSON.
const MaxSum = 1<<53 - 1

// Sum adds two amounts, and stops at MaxSum in either direction.
func Sum(a, b int64) int64 {
	bound := func(n int64) int64 { return max(-MaxSum, min(n, MaxSum)) }
	return bound(bound(a) + bound(b))
}

// StaleMonth is a stored month that a store could not bring up to date in one step.
type StaleMonth struct {
	Month
	// Now is the store's time, in Unix microseconds.
	Now int64
}
