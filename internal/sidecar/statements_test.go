package sidecar_test

import (
	"os/exec"
	"strings"
	"testing"

	"graphquota/internal/testbed"
)

// quietPolicy is the policy of a store, and of the limit of the tier pro.
func quietPolicy(store, limit string) string {
	return "version: 1\nstore: {url: '" + store + `', timeout: 5s}
callers: {account: azp}
accounts: {grants: true, records: true, history: 30d}
for_environment:
  plan:
    by: [account]
    rules: [{requests: 2, per: 1mo, overage: unlimited}]
    overrides: [{when: {tier: pro}, rules: [{requests: ` + limit + `, per: 1mo}]}]
`
}

func operate(t *testing.T, s *testbed.Sidecar, command string) string {
	t.Helper()
	output, err := exec.Command(testbed.Binary(t), append(strings.Fields(command), "--url", s.OpsURL)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
	return string(output)
}

// hasLimit reports whether there is one statement, which has the limit and still has its use and its overage.
func hasLimit(t *testing.T, s *testbed.Sidecar, limit string) bool {
	t.Helper()
	rows := strings.Split(strings.TrimSpace(operate(t, s, "usage statements --format csv")), "\n")
	return len(rows) == 2 && strings.Contains(rows[1], "Z,"+limit+",3,1,0,")
}

func TestTheStatementOfAQuietAccountHasTheLimitInForce(t *testing.T) {
	t.Setenv("GRAPHQUOTA_ADMIN_TOKEN", "open sesame")
	records := testbed.WriteFile(t, "records.csv", "account,tier\nacme,pro\ninitech,pro\n")
	contracts := testbed.WriteFile(t, "contracts.csv", "id,account,quota,limits.requests/1mo\nsigned,acme,plan,900\n")
	for name, store := range map[string]string{"memory": "memory", "valkey": testbed.StartValkey(t).URL()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := testbed.StartSidecar(t, quietPolicy(store, "100"))
			admitted(s, "acme", 3)
			for _, step := range []struct{ command, limit string }{
				{"account set acme --tier pro --reason test", "100"},
				{"grant add order --account acme --quota plan --add requests/1mo=50 --reason test", "150"},
				{"grant add contract --account acme --quota plan --limit requests/1mo=700 --reason test", "750"},
				{"grant add other --account globex --quota plan --times 2 --reason test", "750"},
				{"grant remove contract --reason test", "150"},
				{"grant add other --account acme --quota plan --times 2 --reason test", "250"},
				{"grant add other --account globex --quota plan --times 2 --reason test", "150"},
				{"account set acme --tier free --reason test", "52"},
				{"account sync " + records, "150"},
				{"grant sync --set billing " + contracts, "950"},
				{"grant remove signed --reason test", "150"},
				{"grant add sale --everyone --quota plan --times 3 --reason test", "350"},
				{"grant remove sale --reason test", "150"},
			} {
				operate(t, s, step.command)
				testbed.Eventually(t, "the limit "+step.limit+" after "+step.command, func() bool { return hasLimit(t, s, step.limit) })
			}
			for _, whom := range []string{"--account acme", "--everyone"} {
				operate(t, s, "grant add gift "+whom+" --quota plan --times 5 --for 2s --reason test")
				testbed.Eventually(t, "the gift to leave the statement", func() bool { return hasLimit(t, s, "150") })
			}
			s.Reload(quietPolicy(store, "200"))
			testbed.Eventually(t, "the limit of a policy that was reloaded", func() bool { return hasLimit(t, s, "250") })
		})
	}
}

func TestANewPolicyIsRestatedAtItsStartAndOnceMoreAfterItsRollout(t *testing.T) {
	t.Setenv("GRAPHQUOTA_ADMIN_TOKEN", "open sesame")
	store := testbed.StartValkey(t)
	s := testbed.StartSidecar(t, quietPolicy(store.URL(), "200"))
	admitted(s, "acme", 3)
	operate(t, s, "account sync "+testbed.WriteFile(t, "records.csv", "account,tier\nacme,pro\n"))
	testbed.Eventually(t, "the limit of the record", func() bool { return hasLimit(t, s, "200") })

	other := testbed.StartSidecar(t, quietPolicy(store.URL(), "100"))
	testbed.Eventually(t, "the limit of the other policy", func() bool { return hasLimit(t, s, "100") })
	other.Kill()
	store.Do("PEXPIRE", "graphquota:v1:{policy}:.restated", 1)
	testbed.Eventually(t, "the limit of the policy that has stayed", func() bool { return hasLimit(t, s, "200") })
}
