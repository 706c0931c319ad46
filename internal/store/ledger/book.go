package ledger

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"graphquota/internal/store/count"
	"graphquota/internal/store/counter"
)

// Book reads and maintains a store's ledger. The zero Account stands for all. A read either visits
// every row or fails, and stops at the first error. A store that has a clock of its own ignores now.
type Book interface {
	// Days visits the history of a range of days, both ends included, in order of day and then account.
	Days(ctx context.Context, account Account, from, to Day, visit func(Row) error) error
	// Statements visits the months, one account after another, and for each of its rules the oldest first.
	Statements(ctx context.Context, now time.Time, account Account, visit func(Statement) error) error
	// CarryOver gives a statement to each running month of the rules that has none, because it was
	// counted by an earlier release or without a history. It can be repeated.
	CarryOver(ctx context.Context, account Account, months Months) error
	// Trim frees the days and months that ended longer ago than keep.
	Trim(ctx context.Context, now time.Time, keep time.Duration) error
}

// Account is an account's name, and the subject of its counts.
type Account struct{ Name, Subject string }

// Months describes the counts that have statements.
type Months struct {
	Rules []*counter.Rule
	// AccountOf returns the name of the account whose counts have a subject, or nothing.
	AccountOf func(subject string) string
}

// Statement is what one account used in one period of a monthly rule.
type Statement struct {
	// ID is the same each time that the period is read.
	ID      string    `json:"id"`
	Account string    `json:"account"`
	Quota   string    `json:"quota"`
	Rule    string    `json:"rule"`
	Unit    string    `json:"unit"`
	Start   time.Time `json:"start"`
	End     time.Time `json:"end"`
	Limit   int64     `json:"limit"`
	// Used is after refunds, and includes Over.
	Used     int64 `json:"used"`
	Over     int64 `json:"over"`
	Forgiven int64 `json:"forgiven"`
	Final    bool  `json:"final"`
	// Incomplete says that the store lost writes during the period.
	Incomplete bool `json:"incomplete"`
}

// NewStatement describes a month of the count of a rule and a subject, as it stands at now.
func NewStatement(ruleID, subject, account string, names *counter.Billing, m *count.Month, now int64) Statement {
	return Statement{
		ID: statementID(ruleID, subject, m.Start), Account: account, Quota: names.Quota, Rule: names.Rule, Unit: names.Unit,
		Start: time.UnixMicro(m.Start).UTC(), End: time.UnixMicro(m.End).UTC(),
		Limit: m.Limit, Used: m.Used, Over: m.Over, Forgiven: m.Forgiven, Final: m.Final(now),
	}
}

// IsOf reports whether the statement is of the count of a rule and a subject.
func (s *Statement) IsOf(ruleID, subject string) bool {
	return s.ID == statementID(ruleID, subject, s.Start.UnixMicro())
}

func statementID(ruleID, subject string, start int64) string {
	id := sha256.Sum256(fmt.Appendf(nil, "%s %d %s", ruleID, start, subject))
	return hex.EncodeToString(id[:16])
}
