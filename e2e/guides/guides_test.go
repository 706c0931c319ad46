// Package guides runs the commands of the guides as they are written.
//
// The `sh` blocks of a page run in order, in one shell. A `text` block holds lines that the block before it
// must print, in that order. In such a line, ... stands for any text, and the number of spaces does not matter.
package guides

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"graphquota/internal/reply"
	"graphquota/internal/testbed"
)

// endOfBlock is printed after each block's output.
const endOfBlock = "-- end of block --"

var fencedBlock = regexp.MustCompile("(?ms)^```(sh|text)\n(.*?)^```$")

// block is some commands, and lines that they must print.
type block struct {
	commands, wanted string
}

func readGuide(t *testing.T, name string) (blocks []block) {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(testbed.Root(t), "docs", "guides", name))
	testbed.Must(t, err)
	for _, match := range fencedBlock.FindAllStringSubmatch(string(page), -1) {
		if match[1] == "sh" {
			blocks = append(blocks, block{commands: match[2]})
		} else {
			blocks[len(blocks)-1].wanted += match[2]
		}
	}
	if len(blocks) == 0 {
		t.Fatalf("%s has no commands", name)
	}
	return blocks
}

// run returns what the blocks print. The addresses that the guides name are replaced with the test's own.
func run(t *testing.T, blocks []block, server string) (string, error) {
	t.Helper()
	stages, ops := testbed.FreeAddress(t), testbed.FreeAddress(t)
	var script strings.Builder
	for _, b := range blocks {
		script.WriteString(b.commands + "echo '" + endOfBlock + "'\n")
	}
	addresses := strings.NewReplacer("127.0.0.1:8080", testbed.FreeAddress(t), "127.0.0.1:8081", stages, "127.0.0.1:8082", ops, "http://127.0.0.1:9000", server)
	bin := t.TempDir()
	testbed.Must(t, os.Symlink(testbed.Binary(t), filepath.Join(bin, "coprocessor")))

	ctx, cancel := context.WithTimeout(t.Context(), 2*testbed.Patience)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-e", "-c", "trap 'jobs -p | xargs kill 2> /dev/null || true' EXIT\n"+addresses.Replace(script.String()))
	shell.Cancel = func() error { return shell.Process.Signal(syscall.SIGTERM) }
	shell.Dir, shell.WaitDelay = t.TempDir(), testbed.Patience
	shell.Env = []string{
		"PATH=" + bin + string(os.PathListSeparator) + os.Getenv("PATH"),
		"GRAPHQUOTA_LISTEN=" + stages, "GRAPHQUOTA_OPS_LISTEN=" + ops, "GRAPHQUOTA_OPS_URL=http://" + ops,
	}
	output, err := shell.CombinedOutput()
	return string(output), err
}

// follow runs a guide. It starts again if the sidecar was busy or a day ended, as the output then differs.
func follow(t *testing.T, name, server string) {
	t.Helper()
	blocks := readGuide(t, name)
	var output string
	var err error
	testbed.Eventually(t, "an undisturbed run of "+name, func() bool {
		day := time.Now().UTC().Day()
		output, err = run(t, blocks, server)
		return !strings.Contains(output, string(reply.LimiterBusy)) && day == time.Now().UTC().Day()
	})
	t.Log(output)
	testbed.Must(t, err)
	for i, printed := range strings.Split(output, endOfBlock)[:len(blocks)] {
		if line, missing := firstMissing(blocks[i].wanted, printed); missing {
			t.Errorf("these commands did not print %q:\n%s", line, blocks[i].commands)
		}
	}
}

// firstMissing returns the first wanted line that does not follow the ones before it.
func firstMissing(wanted, printed string) (line string, missing bool) {
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	rest := strings.Split(printed, "\n")
	for line := range strings.Lines(wanted) {
		if line = squeeze(line); line == "..." {
			continue
		}
		pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(line), `\.\.\.`, ".*") + "$")
		i := slices.IndexFunc(rest, func(candidate string) bool { return pattern.MatchString(squeeze(candidate)) })
		if i < 0 {
			return line, true
		}
		rest = rest[i+1:]
	}
	return "", false
}

func TestPlans(t *testing.T) {
	t.Parallel()
	var shares sync.Map
	billing := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var event struct{ Data struct{ Share int } }
		if err := json.NewDecoder(r.Body).Decode(&event); err != nil {
			t.Error(err)
		}
		shares.Store(event.Data.Share, true)
	}))
	defer billing.Close()
	follow(t, "plans.md", billing.URL)
	for _, share := range []int{80, 100} {
		if _, sent := shares.Load(share); !sent {
			t.Errorf("no event came for %d%%", share)
		}
	}
}

func TestProtectingASubgraph(t *testing.T) {
	t.Parallel()
	follow(t, "protect.md", "")
}

func TestMetering(t *testing.T) {
	t.Parallel()
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Tokens-Used", "120")
		_, _ = io.WriteString(w, `{"data":{"ask":"Hello."}}`)
	}))
	defer backend.Close()
	follow(t, "metering.md", backend.URL)
}

func TestWrongOutputIsNoticed(t *testing.T) {
	for wanted, want := range map[string]bool{"a  1\n...\nc ...\n": false, "c 3\na 1\n": true, "a 1\na 1\n": true, "a\n": true} {
		if _, missing := firstMissing(wanted, "a 1\nb 2\nc 3\n"); missing != want {
			t.Errorf("%q: missing = %t", wanted, missing)
		}
	}
}
