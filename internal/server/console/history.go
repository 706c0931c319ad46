package console

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/accounts/input"
	"graphquota/internal/store/ledger"
)

// spans are the numbers of days that the plot can show. The first is the default.
var spans = []int{30, 90, 365}

// historyView is an account's billing periods, and its daily history as a plot and tables.
type historyView struct {
	Notice         *notice
	Measures, Span []tab
	CSVLink        string
	ShowsCost      bool
	Days           int
	// Rows has the days with any use, newest first.
	Rows  []ledger.Row
	Total ledger.Counts
	// Busiest is the day of those with the most of what the plot shows.
	Busiest ledger.Row
	// Months has the calendar months with any use, and Periods the account's statements. Both have the newest first.
	Months         []month
	Periods        []period
	PeriodsNotice  *notice
	StatementsLink string

	// Top is the value at the top of the plot, and Middle half of that.
	Top, Middle int64
	Bars        []bar
	// Dates label the left end, the middle and the right end.
	Dates [3]string
}

// month is the sum of the days of a calendar month in UTC.
type month struct {
	Name string
	ledger.Counts
	Busiest ledger.Row
}

// period is one billing period of one rule.
type period struct {
	ledger.Statement
	Words   string
	Running bool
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
	view := &historyView{Days: spans[0], ShowsCost: form.Get("plot") == "cost"}
	view.CSVLink, view.StatementsLink = link(root+"history.csv", "account", account.Name), link(root+"statements.csv", "account", account.Name)
	if days, _ := strconv.Atoi(form.Get("days")); slices.Contains(spans, days) {
		view.Days = days
	}
	to := func(plot string, days int) string {
		return account.LinkWith(x.given("plot", plot, "days", strconv.Itoa(days))...) + "#history"
	}
	view.Measures = []tab{{"Requests", to("", view.Days), !view.ShowsCost}, {"Cost", to("cost", view.Days), view.ShowsCost}}
	for _, days := range spans {
		view.Span = append(view.Span, tab{fmt.Sprint(days, " days"), to(form.Get("plot"), days), days == view.Days})
	}

	found, err := x.api.History(ctx, input.WriteName(account.Name), always)
	view.Notice = noticeOf(err)
	first := ledger.DayOf(x.now) - ledger.Day(view.Days-1)
	for _, row := range slices.Backward(found.Days) {
		if view.addToMonth(row); row.Day >= first {
			view.Rows, view.Busiest = append(view.Rows, row), view.busier(view.Busiest, row)
		}
	}
	view.plot(first, view.Rows)
	if err == nil {
		statements, err := x.statementsOf(ctx, account.Name)
		view.PeriodsNotice = noticeOf(err)
		for _, s := range statements {
			view.Periods = append(view.Periods, period{s, grants.RuleWords(s.Unit), x.now.Before(s.End)})
		}
	}
	slices.SortStableFunc(view.Periods, func(a, b period) int { return b.Start.Compare(a.Start) })
	return view
}

// addToMonth is given the days in order, newest first.
func (v *historyView) addToMonth(row ledger.Row) {
	if name := row.Day.Start().Format("January 2006"); len(v.Months) == 0 || v.Months[len(v.Months)-1].Name != name {
		v.Months = append(v.Months, month{Name: name})
	}
	m := &v.Months[len(v.Months)-1]
	m.Counts, m.Busiest = m.Plus(row.Counts), v.busier(m.Busiest, row)
}

// busier returns the day with more of what the plot shows.
func (v *historyView) busier(a, b ledger.Row) ledger.Row {
	if a.Day == 0 || v.Measure(b) > v.Measure(a) {
		return b
	}
	return a
}

// Measure is what the plot shows of a day.
func (v *historyView) Measure(row ledger.Row) int64 {
	if v.ShowsCost {
		return row.Cost
	}
	return row.Requests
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

// roundUp returns a round, even number that is at least n.
func roundUp(n int64) int64 {
	unit := int64(2)
	for n > 50*unit {
		unit *= 10
	}
	return max((n+unit-1)/unit, 1) * unit
}
