package main

import (
	"encoding/json"
	"io"
	"strings"
	"testing"
	"time"

	"graphquota/internal/testbed"
)

// The figures of `make flood` mean something only if the sidecar takes each shape for what it is.
func TestEveryShapeGetsValidReplies(t *testing.T) {
	deployment := newDeployment(t)
	for _, shape := range shapes {
		if shape.calls == nil {
			continue
		}
		sidecar := deployment.start(shape.policy, 1)
		c := newClient(sidecar.URL, shape.h2c, testbed.Patience)
		flood := newFlood(shape, withRoom, c)
		flood.sendRequest()

		got := flood.tally.Outcomes
		if got[invalid]+got[late] > 0 || len(got) == 0 {
			t.Errorf("%s: the calls ended as %v: %s", shape.name, got, flood.tally.Problem)
		}
		if malformed, panics := sidecar.Metric("bad_calls_total", `reason="malformed"`), sidecar.Metric("panics_total"); malformed+panics > 0 {
			t.Errorf("%s: %v calls were malformed, and %v caused a panic", shape.name, malformed, panics)
		}
		if after := c.call(cachedCall, 0, claims("other", "pro"), whole); after.outcome != passed {
			t.Errorf("%s: another caller's request then ended as %+v", shape.name, after)
		}
		sidecar.Kill()
	}
}

func TestAPayloadHasTheRoutersOrderAndItsOwnNumber(t *testing.T) {
	payload := post(request("{n"+numberMark+":id}", "")).payload(42, claims("acme", "pro"))
	text, err := io.ReadAll(&payload)
	testbed.Must(t, err)
	rest := string(text)
	for _, part := range []string{`"stage"`, `"control"`, `00000042"`, `"headers"`, `"body"`, `n00000042:id`, `"context"`, `"acme"`, `"method"`, `"path"`} {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found || !json.Valid(text) {
			t.Fatalf("want JSON that has %s in its place, got %s", part, text)
		}
	}
}

func TestRepliesThatTheRouterWouldRejectAreNoticed(t *testing.T) {
	const envelope = `{"version":1,"stage":"RouterRequest"`
	for text, want := range map[string]outcome{
		envelope + `,"control":"continue"}`: passed,
		envelope + `,"control":{"break":429},"body":"{\"extensions\":{\"code\":\"LIMITER_BUSY\"}}"}`: limiterBusy,
		envelope + `}`:                                                 "",
		envelope + `,"control":"continue"`:                             "",
		envelope + `,"control":{"break":0}}`:                           "",
		`{"version":1,"stage":"SubgraphRequest","control":"continue"}`: "",
	} {
		if got, err := readReply([]byte(text), cachedCall); got.outcome != want || (err != nil) != (want == "") {
			t.Errorf("readReply(%s) = %q, %v; want %q", text, got.outcome, err, want)
		}
	}
}

func TestEachTargetCanBeMissed(t *testing.T) {
	for want, spoil := range map[string]func(*row){
		"":                              func(r *row) { r.sender, r.samples[3].outcome = thousand, limiterBusy },
		"p99":                           func(r *row) { r.samples[0].took = targetP99 },
		"slowest":                       func(r *row) { r.samples[3].took = 2 * time.Second },
		"refused":                       func(r *row) { r.samples[2].outcome = limiterBusy },
		"not exact":                     func(r *row) { r.samples[2].outcome = passed },
		"heavy refused":                 func(r *row) { r.samples[3].outcome = limiterBusy },
		"memory":                        func(r *row) { r.peakBytes = targetBytes },
		"2 failed open":                 func(r *row) { r.failedOpen = 2 },
		"1 unpriced":                    func(r *row) { r.unpriced = 1 },
		"1 probes failed":               func(r *row) { r.failedProbes = 1 },
		"a blocked caller was admitted": func(r *row) { r.sender, r.flood.Outcomes = blocked, map[outcome]int{passed: 1} },
		"the sidecar died":              func(r *row) { r.died = true },
	} {
		r := row{sender: spent, limit: 1, samples: []sample{{light, passed, 0}, {limited, passed, 0}, {limited, rateLimited, 0}, {heavy, passed, 0}}}
		spoil(&r)
		if got := strings.Join(r.misses(), ", "); got != want {
			t.Errorf("the row misses %q, want %q", got, want)
		}
	}
}
