//go:build dist

package dist

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"graphquota/internal/testbed"
)

// fromSource is how the README starts the program.
const fromSource = "go run ./cmd/coprocessor"

var shellBlock = regexp.MustCompile("(?ms)^```sh\n(.*?)^```$")

// testReadme runs from dir the first two commands of the README there, which start the proxy and call it until it
// refuses. The program is started as given, and the addresses are the test's own.
func testReadme(t *testing.T, dir, program string) {
	page, err := os.ReadFile(filepath.Join(dir, "README.md"))
	testbed.Must(t, err)
	blocks := shellBlock.FindAllStringSubmatch(string(page), 2)
	if len(blocks) < 2 || !strings.HasPrefix(blocks[0][1], fromSource+" serve --upstream") {
		t.Fatalf("the README does not begin by starting the proxy: %q", blocks)
	}
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"data":{"__typename":"Query"}}`)
	}))
	defer upstream.Close()
	address := testbed.FreeAddress(t)
	local := strings.NewReplacer(fromSource, program, "http://127.0.0.1:4000", upstream.URL, "127.0.0.1:8080", address)

	serve := exec.Command("sh", "-c", local.Replace(blocks[0][1]))
	serve.Env = append(os.Environ(), "GRAPHQUOTA_PROXY_LISTEN="+address, "GRAPHQUOTA_LISTEN=127.0.0.1:0", "GRAPHQUOTA_OPS_LISTEN=127.0.0.1:0")
	// `go run` starts the program as its child, so the whole group is stopped.
	serve.Dir, serve.Stderr, serve.SysProcAttr = dir, t.Output(), &syscall.SysProcAttr{Setpgid: true}
	testbed.Must(t, serve.Start())
	defer func() {
		_ = syscall.Kill(-serve.Process.Pid, syscall.SIGKILL)
		_ = serve.Wait() // It has been killed.
	}()
	testbed.Eventually(t, "the proxy to listen", func() bool {
		return exec.Command("curl", "-s", "-o", os.DevNull, "-X", "OPTIONS", "-H", "Access-Control-Request-Method: POST", address).Run() == nil
	})
	call := local.Replace(blocks[1][1])
	got := run(t, dir, "sh", "-c", call)
	if !strings.Contains(got, "429") {
		got += run(t, dir, "sh", "-c", call) // A window ended between two of the requests.
	}
	if !strings.HasPrefix(got, strings.Repeat("200\n", 20)) || !strings.HasSuffix(got, "429\n") {
		t.Errorf("the statuses were %q, want twenty of 200 and then 429", strings.Fields(got))
	}
}
