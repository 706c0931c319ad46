package main

import (
	"slices"
	"testing"
)

func TestGoalsUseMediansAndPeaks(t *testing.T) {
	r := make(results)
	for _, rate := range []float64{100, 9000, 2400} {
		r.add("valkey", many, sample{throughput: rate, cpu: 30, resident: rate / 100})
	}
	r.add("ratelimit", many, sample{throughput: 900, cpu: 100})
	r.add("ratelimit", many, sample{throughput: 1100, cpu: 100})

	var measured []float64
	var verdicts []string
	for _, g := range r.goals() {
		measured, verdicts = append(measured, g.measured), append(verdicts, g.verdict())
	}
	if !slices.Equal(measured, []float64{2.4, 0.3, 90}) || !slices.Equal(verdicts, []string{"missed", "met", "missed"}) {
		t.Errorf("goals = %v", r.goals())
	}
}
