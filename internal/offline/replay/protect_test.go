package replay

import (
	"slices"
	"testing"
	"time"

	"graphquota/internal/reply"
)

func TestYieldsAndLoweredLimitsAreListedApart(t *testing.T) {
	c := load(t, `for_environment: {pricing: {rules: [{fetches: 12, per: 1s}], adapt: {}, priorities: [{when: {tier: free}, up_to: 50%}]}}`)
	w := newWorld(t, 1, 0)
	w.factors.factors = map[string]uint16{"pricing": 7000}
	w.serve(c).run(60)
	w.factors.factors, w.start = nil, w.start.Add(time.Minute)
	report := replayStepByStep(t, c, w.run(60))
	expectNotes(t, report, "lowered just as they were")
	for _, reason := range []Reason{{}, {Yielded: true}, {Lowered: true}} {
		reason.Quota, reason.Code = "pricing", reply.RateLimited
		if !slices.ContainsFunc(report.Quotas, func(q Quota) bool { return q.Reason == reason && q.Recorded == q.Replayed }) {
			t.Errorf("%s is not among %+v", reason.describeCode(), report.Quotas)
		}
	}
}
