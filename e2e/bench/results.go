package main

import (
	"math"
	"slices"
)

// The numbers of connections that the goals speak of.
const one, many = 1, 64

type figure int

const (
	throughput figure = iota // requests a second
	p50                      // microseconds
	p99                      // microseconds
	cpu                      // microseconds a request, the store's included
	storeCalls               // round trips in 100 requests
	resident                 // the peak so far, in megabytes
	figures
)

// sample is the figures of one round.
type sample [figures]float64

type row struct {
	target      string
	connections int
}

// results holds the rounds that count.
type results map[row][]sample

func (r results) add(target string, connections int, s sample) {
	r[row{target, connections}] = append(r[row{target, connections}], s)
}

// get is the median of a figure, or for memory the peak. It is NaN without a round, and so is
// whatever is computed from it.
func (r results) get(target string, connections int, f figure) float64 {
	var values []float64
	for _, s := range r[row{target, connections}] {
		values = append(values, s[f])
	}
	slices.Sort(values)
	switch n := len(values); {
	case n == 0:
		return math.NaN()
	case f == resident:
		return values[n-1]
	default:
		return (values[(n-1)/2] + values[n/2]) / 2
	}
}

// goal is a measured value and the bound that it should keep.
type goal struct {
	what     string
	measured float64
	atLeast  bool
	bound    float64
}

func (g goal) verdict() string {
	if g.atLeast && g.measured >= g.bound || !g.atLeast && g.measured < g.bound {
		return "met"
	}
	return "missed"
}

// goals leaves out those whose targets were not measured.
func (r results) goals() []goal {
	ratio := func(target, base string, connections int, f figure) float64 {
		return r.get(target, connections, f) / r.get(base, connections, f)
	}
	const atLeast, below = true, false
	return slices.DeleteFunc([]goal{
		{"valkey / ratelimit, requests a second", ratio("valkey", "ratelimit", many, throughput), atLeast, 2.5},
		{"valkey / ratelimit, CPU a request", ratio("valkey", "ratelimit", many, cpu), below, 1.0 / 3},
		{"valkey / ratelimit, p50 on one connection", ratio("valkey", "ratelimit", one, p50), below, 1},
		{"memory / floor, requests a second", ratio("memory", "floor", many, throughput), atLeast, 0.7},
		{"memory / gubernator, requests a second", ratio("memory", "gubernator", many, throughput), atLeast, 4},
		{"refused / floor, requests a second", ratio("refused", "floor", many, throughput), atLeast, 0.7},
		// On one connection no two requests can share a round trip.
		{"refused, store calls in 100 requests on one connection", r.get("refused", one, storeCalls), below, 1},
		{"refused, store calls in 100 requests", r.get("refused", many, storeCalls), below, 1},
		{"valkey, ten times the callers, requests a second", ratio("valkey-10x-callers", "valkey", many, throughput), atLeast, 0.85},
		{"memory, ten times the callers, requests a second", ratio("memory-10x-callers", "memory", many, throughput), atLeast, 0.85},
		{"ten times the overrides, requests a second", ratio("overrides-1000", "overrides-100", many, throughput), atLeast, 0.85},
		{"valkey, resident MB", r.get("valkey", many, resident), below, 64},
		{"memory, resident MB", r.get("memory", many, resident), below, 64},
	}, func(g goal) bool { return math.IsNaN(g.measured) })
}
