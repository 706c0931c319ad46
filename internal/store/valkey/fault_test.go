package valkey

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"graphquota/internal/store/counter"
	"graphquota/internal/store/countertest"
	"graphquota/internal/store/settings"
	"graphquota/internal/store/valkey/transport"
	"graphquota/internal/testbed"
)

func wantReason(t *testing.T, s *Store, want string) {
	t.Helper()
	if _, err := try(t, s, one(hourly("probe", 1e9), "a"), one(hourly("probe2", 1e9), "a")); err == nil || transport.Reason(err) != want {
		t.Errorf("got %v, which is %q; want %q", err, transport.Reason(err), want)
	}
}

var probes atomic.Int64

// awaitEnforcement waits until a limit of one admits a call and refuses the next.
func awaitEnforcement(t *testing.T, s *Store) {
	t.Helper()
	testbed.Eventually(t, "the limit is enforced", func() bool {
		c := one(hourly("once", 1), fmt.Sprint(probes.Add(1)))
		first, firstErr := try(t, s, c)
		second, secondErr := try(t, s, c)
		return firstErr == nil && secondErr == nil && first[0].Spent && !second[0].Fits
	})
}

func used(t *testing.T, o transport.Options, c counter.Charge) int64 {
	t.Helper()
	c.Amount = 0
	return c.Rule.Limit - mustTake(t, open(t, o), c).Remaining
}

func withShortTimeout(o transport.Options) transport.Options {
	o.Timeout = 300 * time.Millisecond
	return o
}

func TestTwoReplicasAdmitExactlyTheLimit(t *testing.T) {
	o := standalone(testbed.StartValkey(t).Address)
	replicas, r := []*Store{open(t, o), open(t, o)}, hourly("r", 50)
	var admitted atomic.Int64
	var callers sync.WaitGroup
	for i := range 500 {
		callers.Go(func() {
			if got, err := try(t, replicas[i%2], one(r, "a")); err == nil && got[0].Spent {
				admitted.Add(1)
			}
		})
	}
	if callers.Wait(); admitted.Load() != 50 {
		t.Errorf("admitted %d, want 50", admitted.Load())
	}
}

func TestALostReplyIsChargedOnce(t *testing.T) {
	t.Parallel()
	server := testbed.StartValkey(t)
	proxy := testbed.StartProxy(t, server.Address)
	o := standalone(proxy.Address)
	s, c := open(t, o), one(hourly("r", 10), "a")
	mustTake(t, s, c)
	proxy.LoseReplies()
	outcome := make(chan error)
	go func() {
		_, err := try(t, s, c)
		outcome <- err
	}()
	testbed.Eventually(t, "the script has run", func() bool { return used(t, standalone(server.Address), c) == 2 })
	proxy.Heal()
	if err := <-outcome; err == nil || transport.Reason(err) != "connection" || used(t, o, c) != 2 {
		t.Errorf("got %v and %d used; want a connection error and 2", err, used(t, o, c))
	}
}

func TestAnAbsentFrozenOrRestartedServer(t *testing.T) {
	t.Parallel()
	server := testbed.StartValkey(t)
	server.Kill()
	s := open(t, withShortTimeout(standalone(server.Address)))
	if _, err := try(t, s, one(hourly("r", 1), "a")); err == nil {
		t.Error("no error without a server")
	}
	wantReason(t, open(t, standalone(server.Address)), "connection")
	server.Restart()
	awaitEnforcement(t, s)

	// The server is thawed only once every call has returned.
	server.Freeze()
	var callers sync.WaitGroup
	for range 200 {
		callers.Go(func() {
			// A call that this machine was too busy to send in time is not the server's fault.
			if _, err := try(t, s, one(hourly("r", 1), "a")); err == nil || transport.Reason(err) != "timeout" && !errors.Is(err, counter.ErrBusy) {
				t.Errorf("a frozen server gave %v, want a timeout", err)
			}
		})
		time.Sleep(2 * time.Millisecond)
	}
	callers.Wait()
	server.Thaw()
	awaitEnforcement(t, s)

	server.Restart()
	awaitEnforcement(t, s)
}

func TestOutOfMemorySpendsNothing(t *testing.T) {
	server := testbed.StartValkey(t)
	o := standalone(server.Address)
	s := open(t, o)
	lease := mustTake(t, s, one(&counter.Rule{ID: "l", Algorithm: counter.Lease, Limit: 1, Per: time.Hour}, "a"))
	server.Do("config", "set", "maxmemory", "1")
	wantReason(t, s, "oom")
	testbed.Must(t, s.Return(t.Context(), time.Time{}, "holder", []counter.Charge{lease}))
	if keys := server.Keys(); len(keys) != 0 {
		t.Errorf("the server holds %q, want nothing", keys)
	}
	server.Do("config", "set", "maxmemory", "0")
	server.Do("script", "flush")
	awaitEnforcement(t, s)
}

func TestADemotedPrimaryIsDialledAfresh(t *testing.T) {
	old, promoted := testbed.StartValkey(t), testbed.StartValkey(t)
	name := testbed.StartAlias(t, old.Address)
	s := open(t, standalone(name.Address))
	s.Connect(t.Context())
	awaitEnforcement(t, s)
	old.Do("replicaof", "127.0.0.1", testbed.Port(testbed.FreeAddress(t)))
	name.Move(promoted.Address)
	wantReason(t, s, "readonly")
	mustTake(t, s, one(hourly("r", 1), "a"))
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	group := testbed.StartSentinelGroup(t)
	s := open(t, withShortTimeout(transport.Options{Store: settings.Store{Topology: settings.Sentinel, Addresses: group.Addresses(), MasterName: testbed.MasterName}}))
	awaitEnforcement(t, s)
	group.Primary.Freeze()
	awaitEnforcement(t, s)
	if group.Replica.Info("role") != "master" {
		t.Error("the replica has not taken over")
	}
}

// aclCommands are those that docs/reference/store.md tells operators to allow.
const aclCommands = "+eval +evalsha +time +mget +set +setrange +del +pexpireat +zadd +zrem +zrangebylex +select +asking +cluster|slots"

func TestTLSAndARestrictedUser(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	certificates := testbed.MakeCertificates(t)
	server := testbed.StartValkeyWithTLS(t, certificates, "admin", "secret")
	command := []any{"acl", "setuser", "graphquota", "on", ">sesame", "~test*"}
	for word := range strings.FieldsSeq(aclCommands) {
		command = append(command, word)
	}
	server.Do(command...)
	o := withTLS(standalone(server.Address), certificates, "")
	o.Username, o.Password, o.Database = "graphquota", "sesame", 3
	countertest.Run(t, backends(o))

	if docs, err := os.ReadFile("../../../docs/reference/store.md"); err != nil || !strings.Contains(string(docs), aclCommands) {
		t.Errorf("docs/reference/store.md does not list the commands (%v)", err)
	}
	server.Do("acl", "setuser", "graphquota", "-mget")
	wantReason(t, open(t, o), "auth")
	o.Password = "wrong"
	wantReason(t, open(t, o), "auth")
	o.Username, o.Password = "", ""
	wantReason(t, open(t, o), "auth")
}

func TestReplicasCountThemselves(t *testing.T) {
	s, now := open(t, standalone(testbed.StartValkey(t).Address)), countertest.Epoch.UnixMicro()
	s.clock = func() int64 { return now }
	var got []int
	beat := func(self string) {
		n, err := s.Replicas(t.Context(), self, 3*time.Second)
		testbed.Must(t, err)
		got, now = append(got, n), now+1e6
	}
	for _, self := range []string{"a", "a", "b", "c", "b", "c"} {
		beat(self)
	}
	testbed.Must(t, s.Leave(t.Context(), "b"))
	beat("c")
	if want := []int{1, 1, 2, 3, 2, 2, 1}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
