package admin

import (
	"bufio"
	"cmp"
	"encoding/json"
	"io"
	"net/http"

	"graphquota/internal/accounts/history"
	"graphquota/internal/accounts/input"
	"graphquota/internal/store/ledger"
)

// rowWriter writes an export in one format.
type rowWriter[Row any] interface {
	Write(Row) error
	Flush() error
}

func (x *exchange) exportHistory() error {
	return export(x, "days", history.NewCSVWriter, func(days Days, visit func(ledger.Row) error) error {
		return x.api.ExportHistory(x.request.Context(), days, visit)
	})
}

func (x *exchange) statements() error {
	if accounts := x.query["account"]; len(accounts) > 1 || len(accounts) == 1 && accounts[0] == "" {
		return input.Invalid("account", "must name one account; leave it out for all")
	}
	return export(x, "statements", history.NewStatementWriter, func(days Days, visit func(ledger.Statement) error) error {
		return x.api.Statements(x.request.Context(), x.query.Get("account"), days, visit)
	})
}

// export streams the rows, since there may be millions. A failure after the reply has begun breaks the
// connection, so that part of an export can never pass for all of it.
func export[Row any](x *exchange, name string, asCSV func(io.Writer) *history.CSVWriter[Row], read func(Days, func(Row) error) error) error {
	days, err := ParseDays(x.query)
	if err != nil {
		return err
	}
	out := &watchedWriter{Writer: x.w}
	var rows rowWriter[Row]
	switch cmp.Or(x.query.Get("format"), "json") {
	case "json":
		x.w.Header().Set("Content-Type", "application/json; charset=utf-8")
		rows = newJSONRows[Row](out, name)
	case "csv":
		x.w.Header().Set("Content-Type", "text/csv; charset=utf-8")
		rows = asCSV(out)
	default:
		return input.Invalid("format", "must be json or csv")
	}
	if !x.query.Has("account") {
		if err := x.exports.Acquire(x.request.Context(), 1); err != nil {
			return err
		}
		defer x.exports.Release(1)
	}
	if err = read(days, rows.Write); err == nil {
		err = rows.Flush()
	}
	if err != nil && out.begun {
		x.api.logger.Warn("an export was cut short", "path", x.request.URL.Path, "error", err)
		panic(http.ErrAbortHandler)
	}
	return err
}

// watchedWriter notes whether anything has been written.
type watchedWriter struct {
	io.Writer
	begun bool
}

func (w *watchedWriter) Write(data []byte) (int, error) {
	w.begun = true
	return w.Writer.Write(data)
}

// jsonRows writes an object with one list, which has a row on each line.
type jsonRows[Row any] struct {
	out       *bufio.Writer
	separator string
}

func newJSONRows[Row any](out io.Writer, name string) *jsonRows[Row] {
	rows := &jsonRows[Row]{out: bufio.NewWriter(out), separator: "\n"}
	_, _ = rows.out.WriteString(`{"` + name + `":[`) // A bufio.Writer keeps its first error for Flush.
	return rows
}

func (r *jsonRows[Row]) Write(row Row) error {
	line, err := json.Marshal(row)
	if err != nil {
		return err
	}
	_, err = r.out.WriteString(r.separator + string(line))
	r.separator = ",\n"
	return err
}

func (r *jsonRows[Row]) Flush() error {
	_, _ = r.out.WriteString("\n]}\n")
	return r.out.Flush()
}
