// Package history reads the ledger for operators: each account's use by UTC day, and its statements.
package history

import (
	"context"
	"errors"
	"time"

	"graphquota/internal/policy"
	"graphquota/internal/store/ledger"
)

// ErrOff is returned while the policy keeps no history.
var ErrOff = errors.New("history is off: set accounts.history in the policy, as in 400d")

// Reader reads a store's ledger under one policy. Every read gives all of its rows, or fails.
type Reader struct {
	book ledger.Book
	// keep is zero if the policy has no history.
	keep   time.Duration
	months ledger.Months
}

// NewReader returns the reader of a policy.
func NewReader(book ledger.Book, p *policy.Policy) *Reader {
	return &Reader{book, p.Accounts.History, ledger.Months{Rules: p.BilledRules(), AccountOf: policy.AccountOfKey}}
}

func accountNamed(name string) ledger.Account {
	return ledger.Account{Name: name, Subject: policy.AccountKey(name)}
}

// Account returns the days of a range on which an account has any use, oldest first. Both ends are
// included. The rows do not repeat the account's name.
func (r *Reader) Account(ctx context.Context, now time.Time, account string, from, to ledger.Day) ([]ledger.Row, error) {
	rows := []ledger.Row{}
	err := r.days(ctx, now, account, from, to, func(row ledger.Row) error {
		row.Account = ""
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

// Export visits every row of a range of days, in order of day and then account.
func (r *Reader) Export(ctx context.Context, now time.Time, from, to ledger.Day, visit func(ledger.Row) error) error {
	return r.days(ctx, now, "", from, to, visit)
}

func (r *Reader) days(ctx context.Context, now time.Time, account string, from, to ledger.Day, visit func(ledger.Row) error) error {
	if r.keep == 0 {
		return ErrOff
	}
	// The store's clock may already be in tomorrow.
	from, to = max(from, ledger.DayOf(now.Add(-r.keep))), min(to, ledger.DayOf(now)+1)
	return r.book.Days(ctx, accountNamed(account), from, to, func(row ledger.Row) error {
		// One replica may write a refund before another writes the charge that it made in an outage.
		if row.Requests, row.Cost = max(row.Requests, 0), max(row.Cost, 0); row.Counts == (ledger.Counts{}) {
			return nil
		}
		return visit(row)
	})
}

// Statements visits the statements of an account, or of all, whose periods end on a UTC day of a range.
func (r *Reader) Statements(ctx context.Context, now time.Time, account string, from, to ledger.Day, visit func(ledger.Statement) error) error {
	if r.keep == 0 {
		return ErrOff
	}
	if err := r.book.CarryOver(ctx, accountNamed(account), r.months); err != nil {
		return err
	}
	return r.book.Statements(ctx, now, accountNamed(account), func(s ledger.Statement) error {
		if day := ledger.DayOf(s.End); day < from || day > to || !s.End.After(now.Add(-r.keep)) {
			return nil
		}
		return visit(s)
	})
}

// CarryOver gives statements to the months that were counted by an earlier release, or without a history.
func (r *Reader) CarryOver(ctx context.Context) error {
	return r.book.CarryOver(ctx, ledger.Account{}, r.months)
}

// Trim frees what is older than the policy keeps.
func (r *Reader) Trim(ctx context.Context, now time.Time) error {
	if r.keep == 0 {
		return nil
	}
	return r.book.Trim(ctx, now, r.keep)
}

// Status holds a replica's figures.
type Status struct {
	ledger.Status
	// Unpriced counts the requests whose cost is missing, since the process started.
	Unpriced int64 `json:"unpriced"`
}
