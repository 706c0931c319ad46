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

// results holds the rounds that count, by their numbers.
type results map[row]map[int]sample

func (r results) add(target string, connections, round int, s sample) {
	key := row{target, connections}
	if r[key] == nil {
		r[key] = map[int]sample{}
	}
	r[key][round] = s
}

// series holds one value for each round, in rising order.
type series []float64

// quantile interpolates between rounds. It is NaN without a round.
func (s series) quantile(q float64) float64 {
	if len(s) == 0 {
		return math.NaN()
	}
	place, fraction := math.Modf(q * float64(len(s)-1))
	low, high := s[int(place)], s[min(int(place)+1, len(s)-1)]
	return low + fraction*(high-low)
}

func (s series) median() float64 { return s.quantile(0.5) }

// values returns a figure of each round. For memory it returns only the peak.
func (r results) values(target string, connections int, f figure) (values series) {
	for _, s := range r[row{target, connections}] {
		values = append(values, s[f])
	}
	slices.Sort(values)
	if f == resident && values != nil {
		return values[len(values)-1:]
	}
	return values
}

// ratios divides a target's figure by the base's of the same round. The machine's speed changes
// from round to round, and such pairs cancel most of that. A round counts only if it did for both.
func (r results) ratios(target, base string, connections int, f figure) (ratios series) {
	for round, s := range r[row{target, connections}] {
		if other, found := r[row{base, connections}][round]; found {
			ratios = append(ratios, s[f]/other[f])
		}
	}
	slices.Sort(ratios)
	return ratios
}

// extraMemory is how much higher a target's peak was than the base's, or nil unless both were measured.
func (r results) extraMemory(target, base string) series {
	with, without := r.values(target, many, resident), r.values(base, many, resident)
	if with == nil || without == nil {
		return nil
	}
	return series{with[0] - without[0]}
}

// goal is a measured value and the bound that its median should keep.
type goal struct {
	what     string
	measured series
	atLeast  bool
	bound    float64
}

func (g goal) verdict() string {
	if median := g.measured.median(); g.atLeast && median >= g.bound || !g.atLeast && median < g.bound {
		return "met"
	}
	return "missed"
}

// goals leaves out those whose targets were not measured.
func (r results) goals() []goal {
	const atLeast, below = true, false
	return slices.DeleteFunc([]goal{
		{"valkey / ratelimit, requests a second", r.ratios("valkey", "ratelimit", many, throughput), atLeast, 2.5},
		{"valkey / ratelimit, CPU a request", r.ratios("valkey", "ratelimit", many, cpu), below, 1.0 / 3},
		{"valkey / ratelimit, p50 on one connection", r.ratios("valkey", "ratelimit", one, p50), below, 1},
		{"valkey / ratelimit-grpc, CPU a request", r.ratios("valkey", "ratelimit-grpc", many, cpu), below, 1},
		{"plan / valkey, requests a second", r.ratios("plan", "valkey", many, throughput), atLeast, 0.75},
		{"100,000 grants / none, requests a second", r.ratios("grants-100k", "grants-0", many, throughput), atLeast, 0.9},
		{"100,000 grants, further resident MB", r.extraMemory("grants-100k", "grants-0"), below, 64},
		{"200,000 records / none, requests a second", r.ratios("records-200k", "records-off", many, throughput), atLeast, 0.9},
		{"200,000 records, resident MB", r.values("records-200k", many, resident), below, 128},
		{"memory / floor, requests a second", r.ratios("memory", "floor", many, throughput), atLeast, 0.75},
		{"memory / gubernator, requests a second", r.ratios("memory", "gubernator", many, throughput), atLeast, 4},
		{"refused / floor, requests a second", r.ratios("refused", "floor", many, throughput), atLeast, 0.7},
		// On one connection no two requests can share a round trip.
		{"refused, store calls in 100 requests on one connection", r.values("refused", one, storeCalls), below, 1},
		{"refused, store calls in 100 requests", r.values("refused", many, storeCalls), below, 1},
		{"valkey, ten times the callers, requests a second", r.ratios("valkey-10x-callers", "valkey", many, throughput), atLeast, 0.85},
		{"memory, ten times the callers, requests a second", r.ratios("memory-10x-callers", "memory", many, throughput), atLeast, 0.85},
		{"ten times the overrides, requests a second", r.ratios("overrides-1000", "overrides-100", many, throughput), atLeast, 0.85},
		{"proxy / proxy-bare, requests a second", r.ratios("proxy", "proxy-bare", many, throughput), atLeast, 0.8},
		{"2,000 quotas / the one that applies, requests a second", r.ratios("quotas-2000", "quotas-1", many, throughput), atLeast, 0.8},
		{"valkey, resident MB", r.values("valkey", many, resident), below, 64},
		{"memory, resident MB", r.values("memory", many, resident), below, 64},
	}, func(g goal) bool { return g.measured == nil })
}
