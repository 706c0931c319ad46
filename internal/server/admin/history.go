package admin

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/url"
	"time"

	"graphquota/internal/accounts/history"
	"graphquota/internal/accounts/input"
	"graphquota/internal/store/ledger"
)

// Days is a range of UTC days. Both ends are included.
type Days struct{ From, To ledger.Day }

// ParseDays reads the parameters from and to. One that is left out leaves that end open.
func ParseDays(query url.Values) (Days, error) {
	days := Days{0, math.MaxInt32}
	for _, end := range [...]struct {
		name string
		day  *ledger.Day
	}{{"from", &days.From}, {"to", &days.To}} {
		if text := query.Get(end.name); text != "" {
			if err := end.day.UnmarshalText([]byte(text)); err != nil {
				return days, input.Invalid(end.name, "%.64q %v", text, err)
			}
		}
	}
	if days.From > days.To {
		return days, input.Invalid("from", "%s is after to, which is %s", days.From, days.To)
	}
	return days, nil
}

// History is the days on which there was any use, oldest first.
type History struct {
	Days []ledger.Row `json:"days"`
}

// History returns what an account used, on all replicas together.
func (a *API) History(ctx context.Context, account string, days Days) (History, error) {
	if account == "" {
		return History{}, input.Invalid("account", "is missing")
	}
	account, err := input.ReadName("account", account)
	if err != nil {
		return History{}, err
	}
	rows, err := a.accounts.History().Account(ctx, time.Now(), account, days.From, days.To)
	return History{rows}, historyError(err)
}

// LastLoss is when the store last went back in time, and so may have lost use. It is zero if that is not known.
func (a *API) LastLoss(ctx context.Context) time.Time { return a.accounts.LastLoss(ctx) }

// ExportHistory visits the rows of all accounts, in order of day and then account.
func (a *API) ExportHistory(ctx context.Context, days Days, visit func(ledger.Row) error) error {
	return historyError(a.accounts.History().Export(ctx, time.Now(), days.From, days.To, visit))
}

// Statements visits the statements of an account, or of all, whose periods end on one of the days.
func (a *API) Statements(ctx context.Context, account string, days Days, visit func(ledger.Statement) error) error {
	account, err := input.ReadName("account", account)
	if err != nil {
		return err
	}
	return historyError(a.accounts.History().Statements(ctx, time.Now(), account, days.From, days.To, visit))
}

func historyError(err error) error {
	if err == nil || errors.Is(err, history.ErrOff) {
		return err
	}
	return fmt.Errorf("cannot read the history: %w", err)
}

func (x *exchange) history() (History, error) {
	days, err := ParseDays(x.query)
	if err != nil {
		return History{}, err
	}
	return x.api.History(x.request.Context(), x.query.Get("account"), days)
}
