package sidecar_test

import (
	"os/exec"
	"regexp"
	"testing"

	"graphquota/internal/testbed"
)

func usage(t *testing.T, s *testbed.Sidecar, status int, pattern string, flags ...string) {
	t.Helper()
	cmd := exec.Command(testbed.Binary(t), append([]string{"usage", "--url", s.OpsURL}, flags...)...)
	output, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status || !regexp.MustCompile(pattern).Match(output) {
		t.Errorf("usage %q exited %d, want %d and %s:\n%s", flags, cmd.ProcessState.ExitCode(), status, pattern, output)
	}
}

func TestTheAdminAPIIsOffWithoutAToken(t *testing.T) {
	usage(t, testbed.StartSidecar(t, limit(1)), 1, "the admin API is off")
}

func TestUsageBalancesAndReset(t *testing.T) {
	shared := "version: 1\nstore: {url: '" + testbed.StartValkey(t).URL() + "', timeout: 5s}\n" +
		"for_environment:\n  callers: {by: [caller], rules: [{requests: 3, per: 1h, algorithm: sliding_window}]}"
	t.Setenv("GRAPHQUOTA_ADMIN_TOKEN", "open sesame")
	s, other := testbed.StartSidecar(t, shared), testbed.StartSidecar(t, shared)
	admitted(s, "acme", 5)
	admitted(s, "odd\x1b[2J", 1)

	usage(t, s, 1, "missing or wrong", "--admin-token", "guess", "--caller", "acme", "--reset")
	usage(t, s, 0, `(?s)REQUESTS.*\n5 +"acme".*\n1 +"odd\\x1b\[2J".*REFUSALS.*\n2 +"acme"`)
	usage(t, s, 0, `"caller": "acme",(?s:.*)"count": 5`, "--format", "json", "--top", "1")
	usage(t, other, 0, `callers.requests.1h +4 +"acme" +0 of 3 +3\d{3}s +in the store`, "--caller", "acme")
	usage(t, s, 2, "say whose balances", "--reset")
	usage(t, s, 1, `"nowhere" is no address`, "--ip", "nowhere")
	usage(t, other, 0, `3 of 3`, "--caller", "acme", "--reset")
	testbed.Eventually(t, "the reset to reach the other replica", func() bool { return s.Ask("acme") == 200 })
}
