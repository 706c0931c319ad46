package release

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"graphquota/internal/testbed"
)

// command runs in testdata/inputs, without any GRAPHQUOTA_ variable that the developer has set.
func command(t *testing.T, env []string, args ...string) *exec.Cmd {
	cmd := exec.Command(testbed.Binary(t), args...)
	cmd.Dir = inputs
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "GRAPHQUOTA_") {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	cmd.Env = append(cmd.Env, "BILLING_URL=http://127.0.0.1:9/unused", "BILLING_SECRET="+webhookSecret)
	cmd.Env = append(cmd.Env, env...)
	return cmd
}

type result struct {
	status         int
	stdout, stderr string
}

func run(t *testing.T, env []string, args ...string) result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := command(t, env, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		testbed.Must(t, err)
	}
	return result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// output returns what a command prints, which must succeed.
func output(t *testing.T, args ...string) string {
	t.Helper()
	r := run(t, nil, args...)
	if r.status != 0 {
		t.Fatalf("coprocessor %q ended with status %d:\n%s%s", args, r.status, r.stdout, r.stderr)
	}
	return r.stdout
}
