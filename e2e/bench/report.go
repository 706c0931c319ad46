package main

import (
	"cmp"
	"fmt"
	"io"
	"runtime"
	"strings"
	"text/tabwriter"

	"github.com/prometheus/procfs"

	"graphquota/internal/testbed"
)

func describeMachine(b *bed) string {
	system, err := procfs.NewDefaultFS()
	testbed.Must(b, err)
	processors, err := system.CPUInfo()
	testbed.Must(b, err)
	store := "Redis " + b.valkey.Info("redis_version")
	if version := b.valkey.Info("valkey_version"); version != "" {
		store = "Valkey " + version
	}
	return fmt.Sprintf("%d cores of %s, shared by wrk, the server and %s; %s; envoyproxy/ratelimit %s; gubernator %s",
		runtime.NumCPU(), cmp.Or(processors[0].ModelName, runtime.GOARCH), store, runtime.Version(), ratelimitVersion, gubernatorVersion)
}

// report writes the figures and the goals as Markdown.
func (s *settings) report(out io.Writer, machine string, servers []*server, r results) error {
	w := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	fmt.Fprintf(w, "\n%s.\nMedians of rounds of %v. A stage call has %d bytes, except in the row linear.\n", machine, s.duration, len(stageCall()))
	fmt.Fprintln(w, "Ratios are taken round by round. Half of the rounds lie within the range in brackets.")

	heading(w, "Target", "Connections", "Rounds", "Requests/s", "p50 µs", "p99 µs", "CPU µs a request", "Peak MB")
	for _, connections := range s.connections {
		for _, server := range servers {
			name := server.name
			get := func(f figure) float64 { return r.values(name, connections, f).median() }
			fmt.Fprintf(w, "| %s\t| %d\t| %d\t| %.0f\t| %.0f\t| %.0f\t| %.1f\t| %.0f\t|\n", name, connections,
				len(r[row{name, connections}]), get(throughput), get(p50), get(p99), get(cpu), get(resident))
		}
	}

	if s.builds != nil {
		s.compareBuilds(w, servers, r)
	}

	compareWithYoga(w, r)

	heading(w, "Goal", "Measured", "Wanted", "Verdict")
	for _, g := range r.goals() {
		relation := "below"
		if g.atLeast {
			relation = "at least"
		}
		fmt.Fprintf(w, "| %s\t| %v\t| %s %.3g\t| %s\t|\n", g.what, g.measured, relation, g.bound, g.verdict())
	}
	return w.Flush()
}

// compareBuilds divides this checkout's figures by those of each other build.
func (s *settings) compareBuilds(w io.Writer, servers []*server, r results) {
	heading(w, "This checkout, as a ratio to", "Connections", "Pairs", "Requests/s", "p50", "p99", "CPU a request")
	for _, connections := range s.connections {
		for _, server := range servers {
			if server.name == server.target.name {
				continue
			}
			ratios := func(f figure) series { return r.ratios(server.target.name, server.name, connections, f) }
			fmt.Fprintf(w, "| %s\t| %d\t| %d\t| %v\t| %v\t| %v\t| %v\t|\n", server.name, connections,
				len(ratios(throughput)), ratios(throughput), ratios(p50), ratios(p99), ratios(cpu))
		}
	}
}

// compareWithYoga shows what each protection costs a GraphQL server. It has no goal.
func compareWithYoga(w io.Writer, r results) {
	if r[row{"yoga", many}] == nil {
		return
	}
	heading(w, "As a ratio to yoga", "Requests/s", "p50", "CPU a request")
	for _, name := range []string{"yoga-armor", "yoga-proxy"} {
		ratios := func(f figure) series { return r.ratios(name, "yoga", many, f) }
		fmt.Fprintf(w, "| %s\t| %v\t| %v\t| %v\t|\n", name, ratios(throughput), ratios(p50), ratios(cpu))
	}
}

// String gives the median, and the quartiles in brackets.
func (s series) String() string {
	switch len(s) {
	case 0:
		return "none"
	case 1:
		return fmt.Sprintf("%.3g", s[0])
	default:
		return fmt.Sprintf("%.3g (%.3g to %.3g)", s.median(), s.quantile(0.25), s.quantile(0.75))
	}
}

func heading(w io.Writer, columns ...string) {
	fmt.Fprintf(w, "\n| %s\t|\n%s|\n", strings.Join(columns, "\t| "), strings.Repeat("| ---\t", len(columns)))
}
