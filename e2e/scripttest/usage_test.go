//go:build scripts

package scripttest

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"graphquota/internal/testbed"
)

func TestEveryScriptHasHelpAndNoDefaultTarget(t *testing.T) {
	t.Parallel()
	scripts, err := filepath.Glob(filepath.Join(testbed.Root(t), "e2e", "*.sh"))
	if err != nil || len(scripts) != 8 {
		t.Fatalf("found the scripts %v, %v; want eight", scripts, err)
	}
	s := answering(t, http.StatusOK, "", "")
	for _, path := range scripts {
		script := filepath.Base(path)
		help := s.command(script)
		help.Args = append(help.Args, "--help")
		s.expectOf(help, pass, "Exit status")
		s.expect(misuse, "set ROUTER_URL", script, "ROUTER_URL=")
		s.expect(misuse, "set TOKEN", script, "TOKEN=")
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	t.Parallel()
	s := answering(t, http.StatusOK, "", "")
	s.expect(misuse, "must start with http", "limit-engages.sh", "ROUTER_URL="+strings.TrimPrefix(s.urls[0], "http://"))
	s.expect(misuse, "set TOKEN", "limit-engages.sh", "TOKEN=two\nlines")
	s.expect(misuse, "REQUESTS must be a whole number from 1 to 100000", "limit-engages.sh", "REQUESTS=1e9")
	s.expect(misuse, "set LIMIT", "subgraph-plateau.sh", "WINDOW=1m")
	s.expect(misuse, "set WINDOW", "subgraph-plateau.sh", "LIMIT=5", "WINDOW=500ms")
	s.expect(misuse, "set REPLICAS", "shared-limit.sh", "LIMIT=5", "WINDOW=1m")
	s.expect(misuse, "set LIGHT_TOKEN", "fair-share.sh", "LIMIT=5", "WINDOW=1m")
	s.expect(misuse, "must differ", "fair-share.sh", "LIGHT_TOKEN="+s.token)
	s.expect(misuse, "RESERVE must be a whole number", "fair-share.sh", "LIGHT_TOKEN=none", "LIMIT=5", "WINDOW=1m", "RESERVE=0.2")
	s.expect(misuse, "NAME: VALUE", "forged-header.sh", "HEADERS=x-client-id")
	s.expect(misuse, "raise RATE or DURATION", "load.sh", "LIMIT=5000", "WINDOW=1m")
}

func TestAWrongSetUpIsNoVerdict(t *testing.T) {
	t.Parallel()
	const script = "limit-engages.sh"
	s := deploy(t, 1, shared)
	s.expect(undecided, "status 401 (AUTH_ERROR)", script, "TOKEN=stale")
	s.expect(undecided, "status 200 with errors", script, "QUERY={ nothing }")
	answering(t, http.StatusTooManyRequests, "1", "slow down").expect(undecided, "status 429;", script)
	answering(t, http.StatusTooManyRequests, "", refusal).expect(undecided, "with no Retry-After", script)
	answering(t, http.StatusBadRequest, "", `{"errors":[{"message":"no","extensions":{"code":"GRAPHQL_VALIDATION_FAILED"}}]}`).
		expect(undecided, "status 400 (GRAPHQL_VALIDATION_FAILED)", script)
}

func TestOperationsArriveAsWritten(t *testing.T) {
	t.Parallel()
	var last atomic.Pointer[[]byte]
	s := serving(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // One that is cut short fails the comparison.
		last.Store(&body)
		fmt.Fprint(w, success)
	})
	for query, want := range map[string]string{
		"# \"a\" & \\\r\n{\trate(currency: \"é $HOME %N%\") }":        `{"query":"# \"a\" & \\\r\n{\trate(currency: \"é $HOME 3\") }"}`,
		`{"query": "{ __typename }", "variables": {"unused": "%N%"}}`: `{"query": "{ __typename }", "variables": {"unused": "3"}}`,
	} {
		s.expect(fail, "none of 2 requests was refused", "limit-engages.sh", "REQUESTS=2", "CONCURRENCY=1", "QUERY="+query)
		if got := string(*last.Load()); got != want {
			t.Errorf("the third request was\n%s, want\n%s", got, want)
		}
	}
}

func TestTokenIsInNoArgumentsAndASignalEndsTheLoad(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	var client atomic.Pointer[http.Request]
	release := make(chan struct{})
	s := serving(t, func(w http.ResponseWriter, r *http.Request) {
		// The server notices a client's hanging up only once its request has been read.
		if _, _ = io.Copy(io.Discard, r.Body); requests.Add(1) > 1 {
			client.Store(r)
			<-release
		}
		fmt.Fprint(w, success)
	})
	defer close(release)
	cmd := s.command("limit-engages.sh", "TIMEOUT=300")
	script := testbed.Start(t, cmd)
	script.Await("a request in flight", func() bool { return client.Load() != nil })

	arguments, err := exec.Command("ps", "-A", "-ww", "-o", "args").Output()
	testbed.Must(t, err)
	if !strings.Contains(string(arguments), "curl -q") || strings.Contains(string(arguments), s.token) {
		t.Error("want curl to be running, with the token in no process's arguments")
	}

	script.Signal(syscall.SIGTERM)
	script.Wait()
	testbed.Eventually(t, "curl to hang up", func() bool { return client.Load().Context().Err() != nil })
	if left, _ := os.ReadDir(cmd.Dir); len(left) > 0 {
		t.Errorf("the script left %v behind", left)
	}
}
