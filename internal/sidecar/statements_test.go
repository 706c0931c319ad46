package sidecar_test

import (
	"os/exec"
	"strings"
	"testing"

	"graphquota/internal/testbed"
)

func TestTheStatementOfAQuietAccountHasTheLimitInForce(t *testing.T) {
	policy := "version: 1\nstore: {url: '" + testbed.StartValkey(t).URL() + `', timeout: 5s}
callers: {account: azp}
accounts: {grants: true, records: true, history: 30d}
for_environment:
  plan:
    by: [account]
    rules: [{requests: 2, per: 1mo, overage: unlimited}]
    overrides: [{when: {tier: pro}, rules: [{requests: 100, per: 1mo}]}]
`
	t.Setenv("GRAPHQUOTA_ADMIN_TOKEN", "open sesame")
	s := testbed.StartSidecar(t, policy)
	run := func(command string) string {
		t.Helper()
		output, err := exec.Command(testbed.Binary(t), append(strings.Fields(command), "--url", s.OpsURL)...).CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", command, err, output)
		}
		return string(output)
	}
	// There is one row, and none of the changes moves its use or its overage.
	hasLimit := func(limit string) bool {
		rows := strings.Split(strings.TrimSpace(run("usage statements --format csv")), "\n")
		return len(rows) == 2 && strings.Contains(rows[1], "Z,"+limit+",3,1,0,")
	}
	admitted(s, "acme", 3)
	for _, step := range []struct{ command, limit string }{
		{"account set acme --tier pro", "100"},
		{"grant add order --account acme --quota plan --add requests/1mo=50", "150"},
		{"grant add contract --account acme --quota plan --limit requests/1mo=700", "750"},
		{"grant add other --account globex --quota plan --times 2", "750"},
		{"grant remove contract", "150"},
	} {
		if run(step.command + " --reason test"); !hasLimit(step.limit) {
			t.Fatalf("after %s, want the limit %s:\n%s", step.command, step.limit, run("usage statements --format csv"))
		}
	}
	run("grant add gift --account acme --quota plan --times 5 --for 3s --reason test")
	testbed.Eventually(t, "the gift to leave the statement", func() bool { return hasLimit("150") })
}
