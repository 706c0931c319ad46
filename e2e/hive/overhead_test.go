//go:build hive

package hive

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"graphquota/internal/policy"
	"graphquota/internal/router/hive/wiring"
)

// BenchmarkOverhead measures what the sidecar adds to a request with two fetches: `make bench-router ROUTER=hive`.
// Each iteration is one round, in which each wiring gets its requests one at a time.
func BenchmarkOverhead(b *testing.B) {
	const requestsInRound, twoFetches = 50, "{ products(first: 2) { name price } }"
	d := deployPolicy(b, 1, callers("{requests: 1000000, per: 1s}, {requests: 10000000, per: 1m}, {cost: 1000000000, per: 1m}"))
	subjects := []struct {
		name, url string
		times     []time.Duration
	}{
		{name: "no coprocessor", url: Start(b, Options{KeySet: d.Signer.KeySet})},
		{name: "minimal wiring", url: d.Routers[0]},
		{name: "any policy", url: Start(b, Options{Sidecar: d.Sidecars[0].URL, KeySet: d.Signer.KeySet})},
		{name: "without WebSockets", url: Start(b, Options{
			Sidecar: d.Sidecars[0].URL, KeySet: d.Signer.KeySet, Settings: "websocket: {enabled: false}",
			Wiring: wiring.Generate(policy.Default(), wiring.Options{URL: "http://127.0.0.1:8081", NoWebSockets: true}),
		})},
	}
	authorization := d.as(b, "acme")
	round := func(url string) (times []time.Duration) {
		for range requestsInRound {
			started := time.Now()
			got := post(b, url, query(twoFetches), authorization)
			times = append(times, time.Since(started))
			expect(b, got, http.StatusOK, `"price"`)
		}
		return times
	}
	for _, subject := range subjects {
		round(subject.url) // It opens connections, and fills the caches of plans and documents.
	}
	for b.Loop() {
		for i := range subjects {
			subjects[i].times = append(subjects[i].times, round(subjects[i].url)...)
		}
	}

	milliseconds := func(times []time.Duration, percent int) float64 {
		return slices.Sorted(slices.Values(times))[len(times)*percent/100].Seconds() * 1000
	}
	fmt.Printf("\nAn unoptimised router; %d interleaved rounds of %d requests, one at a time, in ms\n", b.N, requestsInRound)
	fmt.Printf("%-26s     p50     p99   added p50\n", "")
	for _, subject := range subjects {
		p50 := milliseconds(subject.times, 50)
		fmt.Printf("%-26s%8.2f%8.2f%12.2f\n", subject.name, p50, milliseconds(subject.times, 99), p50-milliseconds(subjects[0].times, 50))
	}
}
