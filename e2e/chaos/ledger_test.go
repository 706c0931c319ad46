//go:build chaos

package chaos

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"graphquota/internal/store/ledger"
	"graphquota/internal/testbed"
)

const (
	adminToken = "chaos"
	// Each account has one sender, so no more requests than this are in flight.
	billedAccounts = 12
	// A query is priced at its page, and the response to every second one has two rows.
	largestPage, rowsReturned = 9, 2
)

// short is the form for CI. It is not -short, which would leave out Cluster and Sentinel.
var short = os.Getenv("SHORT_CHAOS") != ""

// durably has each write on the disk before its reply is sent.
var durably = []string{"--appendonly", "yes", "--appendfsync", "always"}

// billingPolicy leaves the store's timeout and breaker at their defaults. A third of the accounts meet a
// quota of each on_failure, and one runs out of its allowance.
func billingPolicy(t *testing.T, store string) string {
	return fmt.Sprintf(`version: 1
store: {%s}
callers: {account: azp}
graph: {schema: %s, trust_operation_names: true}
cost: {refund: true}
accounts: {history: 400d}
for_environment:
  allowance:
    by: [account]
    calendar: {day: %d}
    rules: [{cost: 1000000000, per: 1mo}]
    overrides: [{when: {account: account-0}, rules: [{cost: 300, per: 1mo}]}]
  local: {when: {operation: local}, on_failure: local, rules: [{requests: 1000000, per: 1h}]}
  closed: {when: {operation: closed}, on_failure: closed, rules: [{requests: 1000000, per: 1h}]}
`, store, testbed.Quote(filepath.Join(testbed.Root(t), "e2e", "graph", "supergraph.graphql")), time.Now().UTC().AddDate(0, 0, 14).Day())
}

// billing is traffic whose senders add up what they were admitted.
type billing struct {
	t      *testing.T
	policy string
	sent   atomic.Int64
	// stop ends the traffic, and waits for the requests in flight.
	stop func()

	// routing is held for reading during a request, so that a replica leaves between requests.
	routing sync.RWMutex
	fleet   testbed.Fleet

	mu    sync.Mutex
	tally map[string]ledger.Counts
	// unanswered counts the requests of each account that met a killed replica.
	unanswered map[string]int64
}

func startBilling(t *testing.T, store string) *billing {
	b := &billing{t: t, policy: billingPolicy(t, store), tally: map[string]ledger.Counts{}, unanswered: map[string]int64{}}
	b.fleet = testbed.StartFleet(t, replicas, b.policy, "--admin-token", adminToken)
	var (
		senders sync.WaitGroup
		stopped atomic.Bool
	)
	for i := range billedAccounts {
		senders.Go(func() {
			for turn := i; !stopped.Load(); turn++ {
				b.send(fmt.Sprint("account-", i), modes[i%len(modes)], turn)
				time.Sleep(3 * pace)
			}
		})
	}
	b.stop = func() {
		stopped.Store(true)
		senders.Wait()
	}
	t.Cleanup(b.stop)
	testbed.Eventually(t, "a request of each account", func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		return len(b.tally) == billedAccounts
	})
	return b
}

// send makes one request. Its response goes to another replica than the one that admitted it.
func (b *billing) send(account, name string, turn int) {
	b.routing.RLock()
	defer b.routing.RUnlock()
	defer b.sent.Add(1)
	id, cost := `"id":"`+rand.Text()+`"`, int64(rowsReturned+1+turn%(largestPage-rowsReturned))
	request := testbed.RouterRequest(account, fmt.Sprintf("query %s { orders(first: %d) { id } }", name, cost))
	reply, err := b.fleet[turn%len(b.fleet)].Call(strings.Replace(request, `"id":"testbed"`, id, 1))
	admitted := reply.Status == http.StatusOK
	if admitted && turn%2 == 0 {
		var envelope struct{ Context json.RawMessage }
		_ = json.Unmarshal([]byte(reply.Body), &envelope) // Call has read it.
		err = respond(b.fleet[(turn+1)%len(b.fleet)], `{"version":1,"stage":"SupergraphResponse","control":"continue",`+id+
			`,"body":{"data":{"orders":[{"id":"1"},{"id":"2"}]}},"context":`+string(envelope.Context)+`}`)
		cost = rowsReturned
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if err != nil {
		b.unanswered[account]++
	} else if admitted {
		b.tally[account] = b.tally[account].Plus(ledger.Counts{Requests: 1, Cost: cost})
	}
}

func respond(replica *testbed.Sidecar, payload string) error {
	response, err := http.Post(replica.URL, "application/json", strings.NewReader(payload))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

// goOn lets the traffic run for a time, and for at least some requests.
func (b *billing) goOn(d time.Duration) {
	target := b.sent.Load() + 3*billedAccounts
	time.Sleep(d)
	testbed.Eventually(b.t, "more traffic", func() bool { return b.sent.Load() >= target })
}

// retire takes the oldest replica out of the traffic.
func (b *billing) retire() *testbed.Sidecar {
	b.routing.Lock()
	defer b.routing.Unlock()
	oldest := b.fleet[0]
	b.fleet = b.fleet[1:]
	return oldest
}

func (b *billing) addReplica() {
	replica := testbed.StartSidecar(b.t, b.policy, "--admin-token", adminToken)
	b.routing.Lock()
	defer b.routing.Unlock()
	b.fleet = append(b.fleet, replica)
}

// usage runs `coprocessor usage` against a replica.
func usage(t *testing.T, replica *testbed.Sidecar, args ...string) ([]byte, error) {
	cmd := exec.Command(testbed.Binary(t), append([]string{"usage"}, append(args, "--url", replica.OpsURL, "--admin-token", adminToken)...)...)
	var problem bytes.Buffer
	cmd.Stderr = &problem
	output, err := cmd.Output()
	if err != nil {
		return output, fmt.Errorf("%w: %s", err, &problem)
	}
	return output, nil
}

type books struct {
	Statements []ledger.Statement
	Days       []ledger.Row
}

// settle stops the traffic, compares the books with the tally, and returns the row of the table.
func (b *billing) settle() string {
	t := b.t
	b.stop()
	testbed.Eventually(t, "all use to be written", func() bool { return b.fleet.Metric("history_pending") == 0 })
	var read books
	for _, command := range []string{"statements", "export"} {
		output, err := usage(t, b.fleet[0], command, "--format", "json")
		testbed.Must(t, err)
		testbed.Must(t, json.Unmarshal(output, &read))
	}
	used, history := map[string]int64{}, map[string]ledger.Counts{}
	for _, s := range read.Statements {
		used[s.Account] += s.Used
	}
	for _, row := range read.Days {
		history[row.Account] = history[row.Account].Plus(row.Counts)
	}
	var sent, onStatements, inHistory, unanswered int64
	for i := range billedAccounts {
		account := fmt.Sprint("account-", i)
		want, got, doubtful := b.tally[account], history[account], b.unanswered[account]
		within := func(got, want, margin int64) bool { return want <= got && got <= want+margin }
		if !within(got.Requests, want.Requests, doubtful) ||
			!within(got.Cost, want.Cost, doubtful*largestPage) || !within(used[account], want.Cost, doubtful*largestPage) {
			t.Errorf("%s was admitted %+v, with %d unanswered; its statement has %d, and its history %+v", account, want, doubtful, used[account], got)
		}
		sent, onStatements, inHistory, unanswered = sent+want.Cost, onStatements+used[account], inHistory+got.Cost, unanswered+doubtful
	}
	return fmt.Sprintf("%8d | %10d | %8d | %10d | %11.0f |", sent, onStatements, inHistory, unanswered, b.fleet.Metric("unenforced_total", `reason="store_unavailable"`))
}

// failFor keeps a fault up until the replicas have admitted requests without the store, and for a time more.
func (b *billing) failFor(d time.Duration) {
	before := b.fleet.Metric("unenforced_total", `reason="store_unavailable"`)
	testbed.Eventually(b.t, "requests to be admitted without the store", func() bool {
		return b.fleet.Metric("unenforced_total", `reason="store_unavailable"`) > before
	})
	b.goOn(d)
}

// awaitStore returns once each replica has charged in the store again.
func (b *billing) awaitStore() {
	for _, replica := range b.fleet {
		replica.Await("the breaker to close", func() bool { return replica.Metric("breaker_state") == 0 })
	}
	b.goOn(pace)
}

func behindProxy(t *testing.T) (*billing, *testbed.Proxy) {
	wire := testbed.StartProxy(t, testbed.StartValkey(t, durably...).Address)
	return startBilling(t, "url: "+wire.URL()), wire
}

func onOneServer(t *testing.T) (*billing, *testbed.Valkey) {
	server := testbed.StartValkey(t, durably...)
	return startBilling(t, "url: "+server.URL()), server
}

// rounds is how often a fault is repeated.
func rounds() int {
	if short {
		return 1
	}
	return 3
}

var ledgerFaults = []struct {
	name string
	play func(t *testing.T) *billing
}{
	{"Store frozen", func(t *testing.T) *billing {
		b, server := onOneServer(t)
		for range rounds() {
			server.Freeze()
			b.failFor(700 * time.Millisecond)
			server.Thaw()
			b.awaitStore()
		}
		return b
	}},
	{"Store killed, and back from its AOF", func(t *testing.T) *billing {
		b, server := onOneServer(t)
		for range rounds() {
			server.Kill()
			b.failFor(300 * time.Millisecond)
			server.Restart()
			b.awaitStore()
		}
		return b
	}},
	{"Replies lost", func(t *testing.T) *billing {
		b, wire := behindProxy(t)
		for range rounds() {
			wire.LoseReplies()
			b.failFor(time.Second)
			wire.Heal()
			b.awaitStore()
		}
		return b
	}},
	{"Store 120 ms away", func(t *testing.T) *billing {
		b, wire := behindProxy(t)
		wire.DelayReplies(120 * time.Millisecond)
		b.failFor(time.Duration(rounds()) * 2 * time.Second)
		b.fleet[0].AwaitLog("later than store.timeout")
		if b.fleet.Metric("store_errors_total", `reason="distant"`) == 0 {
			t.Error("no metric says that the store is too far away")
		}
		b.stop()
		testbed.Eventually(t, "all use to reach the distant store", func() bool { return b.fleet.Metric("history_pending") == 0 })
		wire.Heal()
		return b
	}},
	{"Cluster resharded", func(t *testing.T) *billing {
		cluster := testbed.StartCluster(t, durably...)
		b := startBilling(t, cluster.Settings())
		for i := range 3 * rounds() {
			b.goOn(pace)
			tag := fmt.Sprintf("{account-%d}", i+1)
			from := slices.Index(cluster.Nodes, cluster.Owner(tag))
			if cluster.ReshardKeys(cluster.Nodes[from], cluster.Nodes[(from+1)%len(cluster.Nodes)], "*"+tag+"*") == 0 {
				t.Errorf("the slot of %s did not move", tag)
			}
		}
		return b
	}},
	{"Cluster node frozen", func(t *testing.T) *billing {
		cluster := testbed.StartCluster(t, append(durably, "--cluster-require-full-coverage", "no")...)
		b := startBilling(t, cluster.Settings())
		for _, key := range []string{"{account-3}", "{%}"}[:min(rounds(), 2)] {
			b.goOn(pace)
			node := cluster.Owner(key)
			node.Freeze()
			b.goOn(700 * time.Millisecond)
			node.Thaw()
			cluster.AwaitHealth()
		}
		return b
	}},
	{"Sidecars restarted in turn", func(t *testing.T) *billing {
		b, _ := onOneServer(t)
		for range replicas * rounds() {
			b.addReplica()
			if old := b.retire(); old.Stop() != 0 {
				t.Errorf("a replica failed to stop:\n%s", old.Log())
			}
			b.goOn(pace)
		}
		return b
	}},
	{"Sidecar stopped in an outage, then usage import", func(t *testing.T) *billing {
		b, wire := behindProxy(t)
		wire.LoseReplies()
		b.failFor(time.Second)
		old := b.retire()
		if status := old.Stop(); status != 1 {
			t.Errorf("exit status %d, want 1:\n%s", status, old.Log())
		}
		wire.Heal()
		b.awaitStore()
		log := testbed.WriteFile(t, "sidecar.log", old.Log())
		for _, repeated := range []bool{false, true} {
			if output, err := usage(t, b.fleet[0], "import", log); err != nil || bytes.HasPrefix(output, []byte("Added 0 ")) != repeated {
				t.Errorf("%s: %v", output, err)
			}
		}
		return b
	}},
	{"Sidecar killed", func(t *testing.T) *billing {
		b, _ := onOneServer(t)
		for range rounds() {
			b.addReplica()
			// A pause of the machine is an outage, and what a replica admitted during one would be lost with it.
			victim := b.fleet[0]
			testbed.Eventually(t, "the store to answer", func() bool {
				before := victim.Metric("store_errors_total")
				b.goOn(700 * time.Millisecond)
				return victim.Metric("store_errors_total")+victim.Metric("breaker_state") == before
			})
			victim.Kill()
			b.retire()
		}
		return b
	}},
}

func TestLedger(t *testing.T) {
	var table strings.Builder
	fmt.Fprintf(&table, "\nCost that %d replicas admitted, by the senders' tally and by the books:\n\n", replicas)
	fmt.Fprintf(&table, "| %-47s | Admitted | Statements | History  | Unanswered | Failed open |\n|---|---|---|---|---|---|\n", "Fault")
	for _, fault := range ledgerFaults {
		t.Run(fault.name, func(t *testing.T) {
			b := fault.play(t)
			fmt.Fprintf(&table, "| %-47s | %s\n", fault.name, b.settle())
			if len(b.unanswered) > 0 && fault.name != "Sidecar killed" {
				t.Errorf("requests went unanswered: %v", b.unanswered)
			}
		})
	}
	fmt.Println(table.String())
}
