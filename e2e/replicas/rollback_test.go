package replicas

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"graphquota/internal/reply"
	"graphquota/internal/testbed"
)

// runBackupGuide runs one of the guide's blocks of commands in a folder.
func runBackupGuide(t *testing.T, block int, folder string, server *testbed.Valkey) {
	t.Helper()
	guide, err := os.ReadFile(filepath.Join(testbed.Root(t), "docs", "guides", "backup.md"))
	testbed.Must(t, err)
	script := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(guide, -1)[block][1]
	client := testbed.Tool(t, "valkey-cli", "redis-cli")
	command := exec.Command("sh", "-ec", strings.ReplaceAll(string(script), "valkey-cli", client))
	command.Dir, command.Env = folder, append(os.Environ(), "VALKEY_URL="+server.URL(), "DATA="+server.Dir())
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
}

func wantOneIncompleteStatement(t *testing.T, s *testbed.Sidecar, account string, used int64) {
	t.Helper()
	testbed.Eventually(t, "the statement to be marked", func() bool {
		var list struct {
			Statements []struct {
				Used       int64
				Incomplete bool
			}
		}
		testbed.Must(t, json.Unmarshal(callAdmin(t, s, http.MethodGet, "statements?account="+account, ""), &list))
		if len(list.Statements) != 1 || list.Statements[0].Used != used {
			t.Fatalf("got %+v, want one statement with %d used", list.Statements, used)
		}
		return list.Statements[0].Incomplete
	})
}

func TestABackupIsRestoredUnderRunningReplicas(t *testing.T) {
	t.Parallel()
	server, folder := testbed.StartValkey(t, "--appendonly", "yes"), t.TempDir()
	p := plan{store: "url: " + server.URL(), accounts: "grants: true, history: 30d", requests: 1_000_000}
	fleet := p.start(t, 2)
	putGrant(t, fleet[0], `{"id": "lifted", "account": "forgiven", "block": true}`)
	ask(t, fleet[0], "acme")
	runBackupGuide(t, 0, folder, server)

	ask(t, fleet[1], "acme")
	callAdmin(t, fleet[0], http.MethodDelete, "grants/lifted", "")
	putGrant(t, fleet[1], `{"account": "scraper", "block": true}`)
	awaitCode(t, fleet, "scraper", reply.CallerBlocked)
	awaitCode(t, fleet, "forgiven", admitted)

	traffic := startLoad(t, fleet, "forgiven", "scraper")
	server.Kill()
	runBackupGuide(t, 1, folder, server)
	server.Restart()
	fresh := p.start(t, 1)
	awaitCode(t, fresh, "scraper", reply.CallerBlocked)
	awaitCode(t, fresh, "forgiven", admitted)
	for _, s := range fleet {
		s.AwaitLog("the store has gone back in time")
	}
	traffic.stop()
	if blocked, let := traffic.count("forgiven", reply.CallerBlocked), traffic.count("scraper", admitted); blocked+let > 0 {
		t.Errorf("a lifted block refused %d requests, and a lost one admitted %d", blocked, let)
	}
	wantOneIncompleteStatement(t, fresh[0], "acme", 1)
}

func TestAFailoverToAReplicaThatIsBehindIsNoticed(t *testing.T) {
	t.Parallel()
	group := testbed.StartSentinelGroup(t)
	p := plan{store: group.Settings() + ", timeout: 2s", accounts: "grants: true, history: 30d", requests: 1_000_000}
	fleet := p.start(t, 2)
	putGrant(t, fleet[0], `{"id": "lifted", "account": "forgiven", "block": true}`)
	ask(t, fleet[0], "acme")
	testbed.Eventually(t, "the replica to catch up", func() bool {
		offset := group.Primary.Number("master_repl_offset")
		time.Sleep(50 * time.Millisecond)
		return group.Replica.Number("master_repl_offset") >= offset
	})

	// The replica cannot log in again, and so misses what follows.
	group.Replica.Do("CONFIG", "SET", "masterauth", "wrong", "masteruser", "nobody")
	group.Primary.Do("CLIENT", "KILL", "TYPE", "replica")
	callAdmin(t, fleet[0], http.MethodDelete, "grants/lifted", "")
	ask(t, fleet[0], "acme")
	// After a second move, each sidecar has had the first one confirmed.
	key := group.Primary.Strings("KEYS", "*.marks")[0]
	for range 2 {
		before := group.Primary.Strings("ZRANGE", key, "0", "-1")
		testbed.Eventually(t, "both marks to move", func() bool {
			marks := group.Primary.Strings("ZRANGE", key, "0", "-1")
			return len(marks) == len(fleet) && !slices.ContainsFunc(marks, func(mark string) bool { return slices.Contains(before, mark) })
		})
	}
	group.Primary.Kill()
	group.Sentinels[0].Await("the failover", func() bool { return group.Current() == group.Replica })

	for _, s := range fleet {
		s.Await("the loss to be noticed", func() bool { return s.Metric("store_rollbacks_total") > 0 })
	}
	fresh := p.start(t, 1)
	awaitCode(t, append(fresh, fleet...), "forgiven", admitted)
	wantOneIncompleteStatement(t, fresh[0], "acme", 1)
}
