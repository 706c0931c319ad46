package store_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"graphquota/internal/store"
	"graphquota/internal/store/counter"
	"graphquota/internal/store/settings"
	"graphquota/internal/testbed"
)

func at(address string) *settings.Store {
	return &settings.Store{
		Addresses: []string{address}, Prefix: "test", Timeout: testbed.Patience,
		Breaker: settings.Breaker{Failures: 2, OpenFor: 50 * time.Millisecond},
	}
}

type replica struct {
	*store.Shared
	t       *testing.T
	reasons sync.Map
	logFile string
	close   func() error
}

func open(t *testing.T, p *settings.Store, name string) *replica {
	t.Helper()
	r := &replica{t: t, logFile: filepath.Join(t.TempDir(), "log")}
	log, err := os.Create(r.logFile)
	testbed.Must(t, err)
	t.Cleanup(func() { log.Close() })
	r.Shared = store.New(store.Options{
		Instance: name, Capacity: 1000, Logger: slog.New(slog.NewTextHandler(log, nil)),
		Observe: func(_ time.Duration, reason string) { r.reasons.Store(reason, true) },
	})
	change, err := r.Prepare(p)
	testbed.Must(t, err)
	change.Apply()
	r.close = sync.OnceValue(r.Close)
	t.Cleanup(func() { testbed.Must(t, r.close()) })
	return r
}

func (r *replica) take(rule *counter.Rule, amount int64) counter.Result {
	r.t.Helper()
	charges := []counter.Charge{{Rule: rule, Subject: "acme", Amount: amount}}
	testbed.Must(r.t, r.Take(r.t.Context(), time.Now(), "holder", charges))
	return charges[0].Result
}

func (r *replica) awaitSource(want counter.Source) {
	r.t.Helper()
	rule := &counter.Rule{ID: "probe", Limit: 1000, Per: time.Second}
	testbed.Eventually(r.t, "the answer's source to change", func() bool { return r.take(rule, 1).Source == want })
}

func TestReplicasCountEachOther(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	p := at(testbed.StartValkey(t).Address)
	first, second := open(t, p, "first"), open(t, p, "second")
	testbed.Eventually(t, "two replicas", func() bool { return first.Status().Replicas == 2 })
	testbed.Must(t, second.close())
	testbed.Eventually(t, "one replica", func() bool { return first.Status().Replicas == 1 })
}

func TestFailuresAreObservedByReason(t *testing.T) {
	t.Parallel()
	server := testbed.StartValkeyWithPassword(t, "", "right")
	p := at(server.Address)
	p.Password = "wrong"
	r := open(t, p, "self")
	r.awaitSource(counter.FailedOpen)
	server.Do("CONFIG", "SET", "requirepass", "wrong")
	r.awaitSource(counter.Counted)
	server.Kill()
	r.awaitSource(counter.FailedOpen)
	for _, reason := range []string{"auth", "", "connection"} {
		if _, seen := r.reasons.Load(reason); !seen {
			t.Errorf("no round trip was observed with the reason %q", reason)
		}
	}
}

func (r *replica) awaitLog(pattern string) {
	r.t.Helper()
	testbed.Eventually(r.t, "the log to match "+pattern, func() bool {
		log, _ := os.ReadFile(r.logFile)
		return regexp.MustCompile(pattern).Match(log)
	})
}

func TestAServerThatCannotRunTheScriptsIsNotSupported(t *testing.T) {
	t.Parallel()
	for _, missing := range []string{"eval", "mget"} {
		r := open(t, at(testbed.StartValkey(t, "--rename-command", missing, "").Address), "self")
		r.awaitSource(counter.FailedOpen)
		r.awaitLog("this server is not supported.*Redis 7.0")
		if _, seen := r.reasons.Load("unsupported"); !seen {
			t.Errorf("without %s, no round trip had the reason for the alert", missing)
		}
	}
}

func TestACommandThatTheUserLacksIsNamedThoughMostCallsWork(t *testing.T) {
	t.Parallel()
	server := testbed.StartValkey(t)
	server.Do("acl", "setuser", "default", "-setrange")
	r, rule := open(t, at(server.Address), "self"), &counter.Rule{ID: "r", Algorithm: counter.FixedWindow, Limit: 9, Per: counter.MaxPer}
	r.take(rule, 1)
	r.take(rule, 1)
	r.awaitLog("forbids a command.*'setrange'")
}

func TestGatedCountsReachTheStoreWhateverItHolds(t *testing.T) {
	t.Parallel()
	p := at(testbed.StartValkey(t).Address)
	plain := open(t, p, "plain")
	p.Gate = &settings.Gate{Requests: 100, Per: time.Hour}
	gated := open(t, p, "gated")

	var rules []counter.Rule
	for i, algorithm := range []counter.Algorithm{counter.SlidingWindow, counter.FixedWindow, counter.TokenBucket, counter.Lease} {
		rule := counter.Rule{ID: "rule" + strconv.Itoa(i), Algorithm: algorithm, Limit: 10, Burst: 10, Per: counter.MaxPer}
		if !plain.take(&rule, 8).Spent || !gated.take(&rule, 7).Spent {
			t.Errorf("algorithm %d: a charge that fits was refused", algorithm)
		}
		rules = append(rules, rule)
	}
	testbed.Must(t, gated.close())
	for _, raised := range rules {
		raised.Limit, raised.Burst = 20, 20
		if got := plain.take(&raised, 0).Remaining; got != 5 {
			t.Errorf("algorithm %d: %d of 20 remain after 8 and 7, want 5", raised.Algorithm, got)
		}
	}
}

func TestARenewedCertificateNeedsNoRestart(t *testing.T) {
	t.Parallel()
	good, stale := testbed.MakeCertificates(t), testbed.MakeCertificates(t)
	p := at(testbed.StartValkeyWithTLS(t, good, "", "").Address)
	p.TLS = &settings.TLS{CA: good.CA, Cert: stale.Cert, Key: stale.Key}
	r := open(t, p, "self")
	r.awaitSource(counter.FailedOpen)
	testbed.Must(t, os.Rename(good.Cert, stale.Cert))
	testbed.Must(t, os.Rename(good.Key, stale.Key))
	r.awaitSource(counter.Counted)
}

func TestUnusableTLSFilesAreNamed(t *testing.T) {
	good, other := testbed.MakeCertificates(t), testbed.MakeCertificates(t)
	for want, files := range map[string]settings.TLS{
		"store.tls.ca: open absent.pem":           {CA: "absent.pem"},
		good.Key + " holds no PEM certificate":    {CA: good.Key},
		other.Key + ": tls: private key does not": {Cert: good.Cert, Key: other.Key},
	} {
		p := at(testbed.FreeAddress(t))
		p.TLS = &files
		shared := store.New(store.Options{})
		t.Cleanup(shared.Store.Close)
		if _, err := shared.Prepare(p); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Prepare with %+v: %v, want %q", files, err, want)
		}
	}
}

func TestARotatedPasswordAndAuthorityNeedNoRestart(t *testing.T) {
	t.Parallel()
	old, next := testbed.MakeCertificates(t), testbed.MakeCertificates(t)
	server := testbed.StartValkeyWithTLS(t, old, "", "old")
	p := at(server.Address)
	p.TLS, p.PasswordFile = &settings.TLS{CA: old.CA, Cert: old.Cert, Key: old.Key}, testbed.WriteFile(t, "password", "\uFEFFold\r\n")
	r := open(t, p, "self")
	r.awaitSource(counter.Counted)
	server.SetPassword("new")
	server.SetCertificates(next)
	r.awaitSource(counter.FailedOpen)
	old.Replace(t, next)
	testbed.Must(t, os.WriteFile(p.PasswordFile, []byte("new"), 0o600))
	r.awaitSource(counter.Counted)
}

func TestAFailedReloadChangesNothingAndATimeoutNeedsNoNewConnections(t *testing.T) {
	t.Parallel()
	p := at(testbed.StartValkey(t).Address)
	r := open(t, p, "self")
	before, broken, edited := r.Commands(), *p, *p
	broken.PasswordFile, edited.Timeout = testbed.WriteFile(t, "password", "\n"), 2*p.Timeout
	if _, err := r.Prepare(&broken); err == nil || !strings.Contains(err.Error(), "is empty") {
		t.Errorf("an empty password file gave %v", err)
	}
	change, err := r.Prepare(&edited)
	testbed.Must(t, err)
	change.Apply()
	if r.awaitSource(counter.Counted); r.Commands() != before {
		t.Error("the connections were replaced")
	}
}
