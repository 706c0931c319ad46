package accounts

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"graphquota/internal/accounts/events"
	"graphquota/internal/accounts/grants"
	"graphquota/internal/accounts/remote/remotetest"
	"graphquota/internal/policy"
	"graphquota/internal/store/counter"
	"graphquota/internal/store/memory"
	"graphquota/internal/store/valkey"
	"graphquota/internal/testbed"
)

const secret = "whsec_YSBrZXkgb2YgdGhpcnR5LXR3byBieXRlcywgZXhhY3Q="

func parse(t *testing.T, text string) *policy.Policy {
	t.Helper()
	if !strings.Contains(text, "store:") {
		text += "\nstore: {url: memory}"
	}
	p, err := policy.Parse("policy.yaml", []byte("version: 1\ncallers: {account: org}\ncaps: {depth: 9}\n"+text), policy.Options{})
	testbed.Must(t, err)
	return p
}

type replica struct {
	*Service
	registry *prometheus.Registry

	mu  sync.Mutex
	log strings.Builder
}

func (r *replica) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *replica) logged(text string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Contains(r.log.String(), text)
}

func startReplica(t *testing.T, text string, commands *valkey.Store) *replica {
	r := &replica{registry: prometheus.NewPedanticRegistry()}
	r.Service = New(Options{Logger: slog.New(slog.NewTextHandler(r, nil)), Registerer: r.registry, Memory: memory.New(1)})
	r.Configure(parse(t, text), commands)
	t.Cleanup(func() { _ = r.closeWithin(time.Second) })
	return r
}

func (r *replica) closeWithin(patience time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return r.Close(ctx)
}

func (r *replica) blocksAcme() bool {
	return r.Grants().Blocks(grants.Subject{Account: "acme"}, time.Now())
}

func (r *replica) raise(account string) {
	answer := counter.Charge{Rule: &counter.Rule{Limit: 1}, Result: counter.Result{Used: 1}}
	r.Events().Observe(time.Now(), &events.Reading{Key: account, Shares: []int{100}, Answer: answer}, func() map[string]string { return nil })
}

func blockAcme(t *testing.T, m *grants.Manager) {
	_, err := m.Put(t.Context(), time.Now(), parse(t, ""), grants.Grant{Account: "acme", Block: true})
	testbed.Must(t, err)
}

func TestAPolicyWithoutAccountsCostsNothing(t *testing.T) {
	server := testbed.StartValkey(t)
	commands := remotetest.Open(t, server.Address)
	r := startReplica(t, "for_environment: {all: {rules: [{requests: 1, per: 1d}]}}", commands)
	r.workers.Wait() // It would never return if a worker had been started.
	r.raise("acme")
	testbed.Must(t, r.closeWithin(testbed.Patience))
	if series, _ := testutil.GatherAndCount(r.registry); series > 0 || r.Grants() != nil || server.Calls("evalsha") > 0 {
		t.Errorf("got %d series, grants %v and %d scripts", series, r.Grants(), server.Calls("evalsha"))
	}
}

func TestGrantsArriveInTwoSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startReplica(t, "accounts: {grants: true, history: 3d}", nil)
		synctest.Wait()
		blockAcme(t, grants.NewManager(r.inMemory.mirrors))
		if time.Sleep(2 * time.Second); !r.blocksAcme() {
			t.Error("after two seconds, the block does not hold")
		}

		// What is in memory outlasts reloads, even one that turns it off.
		if r.Configure(parse(t, ""), nil); r.blocksAcme() {
			t.Error("a block holds while grants are off")
		}
		if r.Configure(parse(t, "accounts: {grants: true, history: 9d}"), nil); !r.blocksAcme() {
			t.Error("after two reloads, the block is gone")
		}
	})
}

func TestAnOutageAReloadAndAShutdownLoseNothing(t *testing.T) {
	verifier, err := standardwebhooks.NewWebhook(secret)
	testbed.Must(t, err)
	verified := make(chan error, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		verified <- verifier.Verify(body, r.Header)
	}))
	defer receiver.Close()
	all := "accounts: {grants: true, history: 3d, webhook: {url: '" + receiver.URL + "', secret: '" + secret + "'}}"
	server := testbed.StartValkey(t)
	a := startReplica(t, all, remotetest.Open(t, server.Address))
	blockAcme(t, a.GrantManager())
	testbed.Eventually(t, "a mark to have moved", func() bool { return server.Calls("pexpireat") > 1 })

	server.Kill()
	a.raise("acme")
	a.Configure(parse(t, all), remotetest.Open(t, server.Address))
	b := startReplica(t, all, remotetest.Open(t, server.Address))
	testbed.Eventually(t, "warnings", func() bool { return a.logged("cannot store events") && b.logged("cannot read the grants") })
	if !a.blocksAcme() || b.Status().Grants.Loaded {
		t.Errorf("with the store away: blocked %v, the new replica has %+v", a.blocksAcme(), b.Status().Grants)
	}

	server.Restart()
	testbed.Eventually(t, "the loss to be mended", func() bool { return a.logged("gone back in time") && a.logged("has put back 1") && b.blocksAcme() })
	if problems, err := testutil.GatherAndLint(a.registry); len(problems) > 0 || err != nil {
		t.Errorf("the metrics have problems: %v, %v", problems, err)
	}
	testbed.Must(t, a.closeWithin(testbed.Patience))
	testbed.Eventually(t, "the event", func() bool { return len(verified) > 0 })
	testbed.Must(t, <-verified)

	server.Kill()
	b.raise("globex")
	if err := b.closeWithin(10 * time.Millisecond); err == nil || !strings.Contains(err.Error(), "did not confirm 1 events") {
		t.Errorf("closing with the store away: got %v", err)
	}
}

func TestUnsafeStoreSettingsAreReported(t *testing.T) {
	const months = "for_environment: {plan: {overrides: [{when: {tier: pro}, rules: [{requests: 1, per: 1mo}]}]}}"
	for want, settings := range map[UnsafeSettings][]string{
		{Persistence: true}: {"--appendonly", "no", "--maxmemory-policy", "allkeys-lru"},
		{Eviction: true}:    {"--appendonly", "yes", "--maxmemory", "64mb", "--maxmemory-policy", "volatile-lru"},
		{}:                  {"--appendonly", "yes", "--maxmemory", "64mb", "--maxmemory-policy", "noeviction"},
	} {
		r := startReplica(t, months, remotetest.Open(t, testbed.StartValkey(t, settings...).Address))
		testbed.Eventually(t, "the settings to be read", func() bool { return r.Status().Unsafe != nil })
		testbed.Must(t, r.closeWithin(testbed.Patience))
		if got := *r.Status().Unsafe; got != want || r.logged("appendonly yes") != want.Persistence || r.logged("noeviction") != want.Eviction {
			t.Errorf("%q: got %+v, want %+v; the log:\n%s", settings, got, want, r.log.String())
		}
	}
}

func TestADurableStoreNeedsNoFileAndAFillingOneIsReported(t *testing.T) {
	server := testbed.StartValkey(t)
	server.Do("SETRANGE", "ballast", 20<<20, "x")
	server.Do("CONFIG", "SET", "maxmemory", server.Number("used_memory")*10/8)
	r := startReplica(t, "accounts: {grants: true}\nstore: {url: '"+server.URL()+"', durable: true}", remotetest.Open(t, server.Address))
	testbed.Eventually(t, "the warning", func() bool { return r.logged("memory is filling up") })
	if found := r.inspected.Load(); found.Persistence || found.memory < 0.78 || found.memory > 0.9 {
		t.Errorf("got %+v, want safe settings and about 80%% in use", found)
	}
}

func TestAnotherPrefixIsNoRollback(t *testing.T) {
	server := testbed.StartValkey(t)
	policyAt := func(prefix string) string {
		return "accounts: {grants: true}\nstore: {url: '" + server.URL() + "', prefix: " + prefix + "}"
	}
	r := startReplica(t, policyAt("old"), remotetest.Open(t, server.Address))
	blockAcme(t, r.GrantManager())
	other := testbed.StartValkey(t)
	r.Configure(parse(t, policyAt("new")), remotetest.Open(t, other.Address))
	testbed.Eventually(t, "the new store's grants to apply", func() bool { return !r.blocksAcme() && other.Calls("pexpireat") > 1 })
	if r.logged("gone back") || len(other.Keys()) != 1 {
		t.Errorf("the new store holds %q, and the log says:\n%s", other.Keys(), r.log.String())
	}
}

func TestAReplicaIsReadyWithItsGrantsOrAfterASilence(t *testing.T) {
	t.Parallel()
	server := testbed.StartValkey(t)
	first := startReplica(t, "accounts: {grants: true}", remotetest.Open(t, server.Address))
	blockAcme(t, first.GrantManager())
	if !first.Ready() {
		t.Error("a replica with its grants is not ready")
	}
	server.Freeze()
	began := time.Now()
	second := startReplica(t, "accounts: {grants: true}", remotetest.Open(t, server.Address))
	testbed.Eventually(t, "readiness", second.Ready)
	if took := time.Since(began); took < readyAfterSilence || !first.Ready() {
		t.Errorf("the new replica was ready after %v, and the first is ready: %v", took, first.Ready())
	}
	server.Thaw()
	testbed.Eventually(t, "the block", second.blocksAcme)
}
