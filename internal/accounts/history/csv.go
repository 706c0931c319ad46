package history

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"

	"graphquota/internal/store/ledger"
)

// CSVWriter writes rows for a spreadsheet or a billing system.
type CSVWriter[Row any] struct {
	out    *csv.Writer
	fields func(Row) []string
}

func newCSVWriter[Row any](out io.Writer, header string, fields func(Row) []string) *CSVWriter[Row] {
	w := &CSVWriter[Row]{csv.NewWriter(out), fields}
	_ = w.out.Write(strings.Split(header, ",")) // Flush reports the error.
	return w
}

// NewCSVWriter writes the header of the daily history.
func NewCSVWriter(out io.Writer) *CSVWriter[ledger.Row] {
	return newCSVWriter(out, "day,account,requests,cost,refused", func(row ledger.Row) []string {
		return []string{row.Day.String(), asText(row.Account), number(row.Requests), number(row.Cost), number(row.Refused)}
	})
}

// NewStatementWriter writes the header of statements.
func NewStatementWriter(out io.Writer) *CSVWriter[ledger.Statement] {
	const header = "id,account,quota,rule,unit,start,end,limit,used,over,forgiven,final,incomplete"
	return newCSVWriter(out, header, func(s ledger.Statement) []string {
		return []string{
			s.ID, asText(s.Account), asText(s.Quota), asText(s.Rule), s.Unit, s.Start.Format(time.RFC3339Nano), s.End.Format(time.RFC3339Nano),
			number(s.Limit), number(s.Used), number(s.Over), number(s.Forgiven), strconv.FormatBool(s.Final), strconv.FormatBool(s.Incomplete),
		}
	})
}

// Write adds a row.
func (w *CSVWriter[Row]) Write(row Row) error { return w.out.Write(w.fields(row)) }

// Flush writes what is buffered.
func (w *CSVWriter[Row]) Flush() error {
	w.out.Flush()
	return w.out.Error()
}

func number(n int64) string { return strconv.FormatInt(n, 10) }

// asText puts an apostrophe before a name that a spreadsheet could take for a formula. A name that
// begins with an apostrophe gets one too, so removing one leading apostrophe always gives the name.
func asText(name string) string {
	if strings.IndexFunc(name, func(r rune) bool {
		return strings.ContainsRune("=+-@'＝＋－＠", r) || unicode.IsSpace(r) || unicode.IsControl(r)
	}) == 0 {
		return "'" + name
	}
	return name
}
