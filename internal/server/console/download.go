package console

import (
	"context"
	"fmt"
	"io"
	"math"
	"mime"
	"net/http"
	"time"

	"graphquota/internal/accounts/history"
	"graphquota/internal/accounts/input"
	"graphquota/internal/server/admin"
	"graphquota/internal/store/ledger"
)

// always is all the days that are kept.
var always = admin.Days{To: math.MaxInt32}

// historyCSV is one account's days, in the format of `usage export`.
func (x *exchange) historyCSV() {
	download(x, "history", history.NewCSVWriter, func(ctx context.Context, account string) ([]ledger.Row, error) {
		found, err := x.api.History(ctx, input.WriteName(account), always)
		for i := range found.Days {
			found.Days[i].Account = account
		}
		return found.Days, err
	})
}

// statementsCSV is one account's periods, in the format of `usage statements`.
func (x *exchange) statementsCSV() {
	download(x, "statements", history.NewStatementWriter, x.statementsOf)
}

func (x *exchange) statementsOf(ctx context.Context, account string) (all []ledger.Statement, err error) {
	if account == "" {
		return nil, input.Invalid("account", "is missing")
	}
	err = x.api.Statements(ctx, input.WriteName(account), always, func(s ledger.Statement) error {
		all = append(all, s)
		return nil
	})
	return all, err
}

// download reads all of an account's rows before it sends any, so that a failure gives a page and not a short file.
func download[Row any](x *exchange, what string, writer func(io.Writer) *history.CSVWriter[Row], read func(context.Context, string) ([]Row, error)) {
	account := x.r.Form.Get("account")
	ctx, cancel := context.WithTimeout(x.r.Context(), 2*storeTimeout)
	defer cancel()
	rows, err := read(ctx, account)
	if err != nil {
		x.failWith(err)
		return
	}
	name := fmt.Sprintf("%s-%.64s-%s.csv", what, visible(account), x.now.UTC().Format(time.DateOnly))
	x.w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	x.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	x.w.WriteHeader(http.StatusOK)
	_, _ = io.WriteString(x.w, "\ufeff") // Without a byte-order mark, spreadsheets misread names that are not ASCII.
	out := writer(x.w)
	for _, row := range rows {
		_ = out.Write(row) // Writing fails only if the client has gone.
	}
	_ = out.Flush()
}
