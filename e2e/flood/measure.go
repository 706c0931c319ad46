package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"graphquota/e2e/corpus"
	"graphquota/internal/testbed"
)

// honestTimeout is far above the router's, so that a row shows how late a late reply is.
const honestTimeout = 15 * time.Second

// measure runs one row on a sidecar of its own.
func (s *settings) measure(d *deployment, shape shape, sender sender) row {
	requests := int(s.duration.Seconds() * float64(s.rate))
	r := row{shape: shape.name, sender: sender, limit: limitFor(requests)}
	sidecar := d.start(shape.policy, r.limit)
	defer sidecar.Kill()
	failedOpenBefore := failedOpen(sidecar)
	honest := newClient(sidecar.URL, shape.h2c, honestTimeout)
	honest.tokens = d.tokens
	defer honest.http.CloseIdleConnections()

	wait := s.startFlood(d, shape, sender, honest, sidecar.OpsURL)
	var probes sync.WaitGroup
	probes.Go(func() { r.failedProbes = sendProbes(sidecar.OpsURL, s.duration) })
	r.samples = sendHonest(honest, requests, s.rate)
	r.flood = wait()
	probes.Wait()
	if shape.policy.shadow {
		r.limit = r.count(limited)
	}
	if r.died = sidecar.Exited(); !r.died {
		r.peakBytes, r.failedOpen = peakBytes(d, sidecar), failedOpen(sidecar)-failedOpenBefore
	}
	return r
}

const (
	coldStartName  = "cold-start"
	coldStartAbout = "no flood: the 50 largest operations of the Linear corpus at once, from 50 callers, to a new process"
	coldStartCalls = 50
)

// measureColdStart shows that the guards against floods do not refuse honest traffic.
func measureColdStart(d *deployment) (row, error) {
	linear, err := corpus.ReadLinear()
	if err != nil {
		return row{}, err
	}
	slices.SortStableFunc(linear.Documents, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var calls []*template
	for _, document := range linear.Documents[:coldStartCalls] {
		calls = append(calls, post(request(document, `{"first":50}`)))
	}
	sidecar := testbed.StartSidecar(d, fmt.Sprintf(`version: 1
graph: {schema: %q}
store: {url: %q, prefix: cold}
for_environment:
  callers: {by: [caller], rules: [{requests: %[3]d, per: 1d}, {cost: %[3]d, per: 1d}]}
`, linear.SchemaFile, d.valkey.URL(), roomy))
	defer sidecar.Kill()

	r := row{shape: coldStartName, samples: make([]sample, len(calls))}
	c, start := newClient(sidecar.URL, false, honestTimeout), time.Now()
	var requests sync.WaitGroup
	for i, call := range calls {
		requests.Go(func() {
			reply := c.call(call, i, claims("caller-"+strconv.Itoa(i), "pro"), whole)
			r.samples[i] = sample{heavy, reply.outcome, time.Since(start)}
		})
	}
	requests.Wait()
	r.peakBytes, r.failedOpen = peakBytes(d, sidecar), failedOpen(sidecar)
	r.unpriced = len(calls) - int(sidecar.Metric("operation_cost_count"))
	return r, nil
}

func failedOpen(sidecar *testbed.Sidecar) int {
	return int(sidecar.Metric("decisions_total", `outcome="failed_open"`))
}

// peakBytes is the most memory that the process has had resident.
func peakBytes(t testbed.T, sidecar *testbed.Sidecar) uint64 {
	process, err := procfs.NewProc(sidecar.PID())
	testbed.Must(t, err)
	status, err := process.NewStatus()
	testbed.Must(t, err)
	return status.VmHWM
}
