package console

import (
	"context"
	"fmt"
	"io"
	"math"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"time"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/accounts/history"
	"graphquota/internal/server/admin"
	"graphquota/internal/store/ledger"
)

// spans are the numbers of days that the plot can show. The first is the default.
var spans = []int{30, 90, 365}

// historyView is an account's daily history, as a plot and a table.
type historyView struct {
	Notice         *notice
	Measures, Span []tab
	CSVLink        string
	ShowsCost      bool
	Days           int
	// Rows has the days with any use, newest first.
	Rows  []ledger.Row
	Total ledger.Counts

	// Top is the value at the top of the plot, and Middle half of that.
	Top, Middle int64
	Bars        []bar
	// Dates label the left end, the middle and the right end.
	Dates [3]string
}

type tab struct {
	Label, Link string
	Current     bool
}

// bar is one day. Its lengths are percentages of the plot, and refusals stand on top of the rest.
type bar struct {
	ledger.Row
	X, Width, Y, Height, RefusedY, RefusedHeight string
}

func (x *exchange) historyOf(ctx context.Context, account subject) *historyView {
	form := x.r.Form
	view := &historyView{Days: spans[0], ShowsCost: form.Get("plot") == "cost", CSVLink: link(root+"history.csv", "account", account.Name)}
	if days, _ := strconv.Atoi(form.Get("days")); slices.Contains(spans, days) {
		view.Days = days
	}
	to := func(plot string, days int) string {
		return account.LinkWith("plot", plot, "days", strconv.Itoa(days), "tier", form.Get("tier"), "claim", form.Get("claim")) + "#history"
	}
	view.Measures = []tab{{"Requests", to("", view.Days), !view.ShowsCost}, {"Cost", to("cost", view.Days), view.ShowsCost}}
	for _, days := range spans {
		view.Span = append(view.Span, tab{fmt.Sprint(days, " days"), to(form.Get("plot"), days), days == view.Days})
	}

	today := ledger.DayOf(x.now)
	first := today - ledger.Day(view.Days-1)
	found, err := x.api.History(ctx, grants.WriteName(account.Name), admin.Days{From: first, To: today})
	view.Notice = noticeOf(err)
	view.plot(first, found.Days)
	view.Rows = found.Days
	slices.Reverse(view.Rows)
	return view
}

func (v *historyView) plot(first ledger.Day, rows []ledger.Row) {
	heights := func(row ledger.Row) (lower, upper int64) {
		if v.ShowsCost {
			return row.Cost, 0
		}
		return row.Requests, row.Refused
	}
	var most int64
	for _, row := range rows {
		lower, upper := heights(row)
		most, v.Total = max(most, lower+upper), v.Total.Plus(row.Counts)
	}
	v.Top = roundUp(most)
	v.Middle = v.Top / 2
	// Each day has ten parts of the width, of which one on each side is left empty.
	width := int64(10 * v.Days)
	for _, row := range rows {
		lower, upper := heights(row)
		v.Bars = append(v.Bars, bar{
			Row: row, X: percent(10*int64(row.Day-first)+1, width), Width: percent(8, width),
			Y: percent(v.Top-lower, v.Top), Height: percent(lower, v.Top),
			RefusedY: percent(v.Top-lower-upper, v.Top), RefusedHeight: percent(upper, v.Top),
		})
	}
	for i := range v.Dates {
		v.Dates[i] = (first + ledger.Day(i*(v.Days-1)/2)).Start().Format("2 Jan")
	}
}

// roundUp returns an even number with at most two leading digits that is at least n.
func roundUp(n int64) int64 {
	unit := int64(2)
	for n > 10*unit {
		unit *= 10
	}
	return max((n+unit-1)/unit, 1) * unit
}

// historyCSV is all that is kept of one account, in the format of `usage export`.
func (x *exchange) historyCSV() {
	account := x.r.Form.Get("account")
	ctx, cancel := context.WithTimeout(x.r.Context(), 2*storeTimeout)
	defer cancel()
	found, err := x.api.History(ctx, grants.WriteName(account), admin.Days{To: math.MaxInt32})
	if err != nil {
		x.failWith(err)
		return
	}
	name := fmt.Sprintf("history-%.64s-%s.csv", visible(account), x.now.UTC().Format(time.DateOnly))
	x.w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	x.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	x.w.WriteHeader(http.StatusOK)
	_, _ = io.WriteString(x.w, "\ufeff") // Without a byte-order mark, spreadsheets misread names that are not ASCII.
	out := history.NewCSVWriter(x.w)
	for _, row := range found.Days {
		row.Account = account
		_ = out.Write(row) // Writing fails only if the client has gone.
	}
	_ = out.Flush()
}
