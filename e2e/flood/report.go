package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"
)

const rowFormat = "| %-17v | %-12v | %6v | %10v | %7v | %7v | %7v | %8v | %v | %v |\n"

// report prints a Markdown table, each row as soon as it is measured.
type report struct {
	out          io.Writer
	rows, missed int
	notes        []string
}

func newReport(out io.Writer, s *settings) *report {
	fmt.Fprintf(out, `%d cores, shared by the sidecar, Valkey and the senders. Each row has a new sidecar, and %d honest requests a second for %v.
Exact: admitted / limit, for a caller that sends twice its limit. Heavy: admitted / sent, for new documents of 9 kB.

`, runtime.NumCPU(), s.rate, s.duration)
	fmt.Fprintf(out, rowFormat, "Shape", "Sender", "p99 ms", "Slowest ms", "Refused", "Exact", "Heavy", "Peak MiB", "Verdict", "The flood's calls")
	fmt.Fprintln(out, strings.Repeat("|---", 10)+"|")
	fmt.Fprintf(out, rowFormat, "Target", "", "< "+milliseconds(targetP99), "<= "+milliseconds(targetSlowest), 0, "equal", "",
		fmt.Sprint("< ", targetBytes>>20), "", "")
	return &report{out: out}
}

func (r *report) add(row row) {
	r.rows++
	verdict := "met"
	if misses := row.misses(); misses != nil {
		r.missed++
		verdict = "MISSED: " + strings.Join(misses, ", ")
	}
	var outcomes []string
	for _, outcome := range slices.Sorted(maps.Keys(row.flood.Outcomes)) {
		outcomes = append(outcomes, fmt.Sprint(row.flood.Outcomes[outcome], " ", outcome))
	}
	sender, p99, exact := row.sender, milliseconds(row.p99()), fmt.Sprint(row.count(limited, passed), "/", row.limit)
	if outcomes == nil {
		sender = ""
	}
	if row.count(light) == 0 {
		p99, exact = "", ""
	}
	fmt.Fprintf(r.out, rowFormat, row.shape, sender, p99, milliseconds(row.slowest()), row.refused(), exact,
		fmt.Sprint(row.count(heavy, passed), "/", row.count(heavy)), row.peakBytes>>20, verdict, cmp.Or(strings.Join(outcomes, ", "), "none"))
}

// notRun notes a shape that could not be measured.
func (r *report) notRun(name string, why error) {
	r.notes = append(r.notes, fmt.Sprintf("%s was not run: %v", name, why))
}

// finish fails unless everything that was asked for ran and met its targets.
func (r *report) finish() error {
	fmt.Fprintln(r.out)
	for _, note := range r.notes {
		fmt.Fprintln(r.out, note)
	}
	if r.missed > 0 || r.notes != nil || r.rows == 0 {
		return fmt.Errorf("%d of %d rows missed a target, and %d shapes were not run", r.missed, r.rows, len(r.notes))
	}
	fmt.Fprintf(r.out, "All %d rows met their targets.\n", r.rows)
	return nil
}

func (s *settings) describeShapes(out io.Writer) {
	const format = "%-18s %s\n"
	for _, shape := range s.known {
		about := shape.about
		if shape.inFlight > 0 {
			about += fmt.Sprintf("; %d at once", shape.inFlight)
		}
		if shape.interval > 0 {
			about += fmt.Sprintf(", every %v", shape.interval)
		}
		fmt.Fprintf(out, format, shape.name, about)
	}
	if !s.proxy {
		fmt.Fprintf(out, format, coldStartName, coldStartAbout)
	}
}

func milliseconds(d time.Duration) string {
	return fmt.Sprint(d.Round(time.Millisecond).Milliseconds())
}
