package scenario

import (
	"strings"
	"testing"

	"graphquota/internal/router/apollo/pipeline"
	"graphquota/internal/testbed"
)

func TestAScenarioDoesNotPretendToCountSubscriptions(t *testing.T) {
	for _, rule := range []string{"{subscriptions: 1}", "{events: 1, per: 1m}"} {
		policyFile := testbed.WriteFile(t, "policy.yaml", "version: 1\nfor_instance: {q: {rules: ["+rule+"]}}\n")
		for query, want := range map[string]Verdict{"subscription { a }": Skipped, "{ a }": Passed} {
			file := testbed.WriteFile(t, "scenario.yaml", "policy: "+policyFile+"\nsteps:\n  - {query: '"+query+"', repeat: 3, expect: {status: 200}}\n")
			for _, way := range []Way{BehindApollo, AsProxy} {
				if got := Test(t.Context(), file, pipeline.Build, way); got.Verdict != want || strings.Contains(got.Reason, "cannot count") != (want == Skipped) {
					t.Errorf("%s, %s, %s: got %+v", rule, query, way, got)
				}
			}
		}
	}
}
