//go:build scripts

package scripttest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"graphquota/e2e/live"
	"graphquota/e2e/shop"
	"graphquota/internal/offline/devtoken"
	"graphquota/internal/router/model"
	"graphquota/internal/testbed"
)

// The scripts' exit statuses.
const (
	pass = iota
	fail
	misuse
	undecided
)

// site is a deployment for a script to check, and one caller's token.
type site struct {
	t     *testing.T
	urls  []string
	token string
	// signer is nil for a site without graphquota.
	signer *devtoken.Signer
}

// deploy starts replicas on one Valkey. Their policy is a version, that store, the given text, and any further
// settings of `callers`.
func deploy(t *testing.T, replicas int, policy string, callers ...string) *site {
	signer, err := devtoken.Open(t.TempDir())
	testbed.Must(t, err)
	s := &site{t: t, signer: signer, token: live.Token(t, signer, "probe", "free")}
	callers = append(callers, "jwt: "+string(model.Encode(live.TokenSettings(signer))))
	policy = fmt.Sprintf("version: 1\nstore: {url: %q, timeout: 900ms}\ncallers: {%s}\n%s", testbed.StartValkey(t).URL(), strings.Join(callers, ", "), policy)
	for range replicas {
		s.urls = append(s.urls, shop.Start(t, signer.KeySet, func(flags ...string) *testbed.Sidecar { return testbed.StartSidecar(t, policy, flags...) }))
	}
	return s
}

// serving returns a site that has no graphquota.
func serving(t *testing.T, handler http.HandlerFunc) *site {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return &site{t: t, urls: []string{server.URL}, token: "a.secret.token"}
}

const success = `{"data":{"__typename":"Query"}}`

// command prepares a script, which gets no setting from the test's own environment.
func (s *site) command(script string, settings ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(testbed.Root(s.t), "e2e", script))
	cmd.Dir = s.t.TempDir()
	cmd.Env = append([]string{
		"PATH=" + os.Getenv("PATH"), "TMPDIR=" + cmd.Dir, "TIMEOUT=60",
		"ROUTER_URL=" + strings.Join(s.urls, " "), "TOKEN=" + s.token,
	}, settings...)
	return cmd
}

// expect runs a script, and requires its exit status and some text in its output.
func (s *site) expect(status int, text, script string, settings ...string) {
	s.t.Helper()
	s.expectOf(s.command(script, settings...), status, text)
}

func (s *site) expectOf(cmd *exec.Cmd, status int, text string) {
	s.t.Helper()
	output, err := cmd.CombinedOutput()
	s.t.Logf("%s\n%s", filepath.Base(cmd.Path), output)
	if cmd.ProcessState.ExitCode() != status || !strings.Contains(string(output), text) {
		s.t.Errorf("got %v, want the status %d and the text %q", err, status, text)
	}
	if strings.Contains(string(output), s.token) {
		s.t.Error("the output holds the token")
	}
	if left, _ := os.ReadDir(cmd.Dir); len(left) > 0 {
		s.t.Errorf("the script left %v behind", left)
	}
}
