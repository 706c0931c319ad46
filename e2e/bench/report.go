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
func (s *settings) report(out io.Writer, machine string, r results) error {
	w := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	fmt.Fprintf(w, "\n%s.\nMedians of rounds of %v. A stage call has %d bytes.\n", machine, s.duration, len(stageCall()))

	heading(w, "Target", "Connections", "Rounds", "Requests/s", "p50 µs", "p99 µs", "CPU µs a request", "Peak MB")
	for _, connections := range s.connections {
		for _, name := range s.only {
			get := func(f figure) float64 { return r.get(name, connections, f) }
			fmt.Fprintf(w, "| %s\t| %d\t| %d\t| %.0f\t| %.0f\t| %.0f\t| %.1f\t| %.0f\t|\n", name, connections,
				len(r[row{name, connections}]), get(throughput), get(p50), get(p99), get(cpu), get(resident))
		}
	}

	heading(w, "Goal", "Measured", "Wanted", "Verdict")
	for _, g := range r.goals() {
		relation := "below"
		if g.atLeast {
			relation = "at least"
		}
		fmt.Fprintf(w, "| %s\t| %.3g\t| %s %.3g\t| %s\t|\n", g.what, g.measured, relation, g.bound, g.verdict())
	}
	return w.Flush()
}

func heading(w io.Writer, columns ...string) {
	fmt.Fprintf(w, "\n| %s\t|\n%s|\n", strings.Join(columns, "\t| "), strings.Repeat("| ---\t", len(columns)))
}
