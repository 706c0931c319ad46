package grants

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"graphquota/internal/accounts/mirror"
	"graphquota/internal/accounts/remote/remotetest"
	"graphquota/internal/testbed"
)

// timeMachine is a store whose grants can be saved and restored.
type timeMachine struct {
	*testbed.Valkey
	*mirror.Shared
}

func startTimeMachine(t *testing.T) timeMachine {
	server := testbed.StartValkey(t)
	return timeMachine{server, mirror.NewShared(remotetest.Open(t, server.Address))}
}

func (s timeMachine) copyKeys(from, to string) {
	const script = `for _, key in ipairs(KEYS) do redis.call('DEL', key .. ARGV[2]) redis.call('COPY', key .. ARGV[1], key .. ARGV[2]) end`
	command := []any{"EVAL", script, len(s.Shared.Keys(""))}
	for _, key := range s.Shared.Keys("") {
		command = append(command, key)
	}
	s.Do(append(command, from, to)...)
}

func (s timeMachine) save()    { s.copyKeys("", ":saved") }
func (s timeMachine) restore() { s.copyKeys(":saved", "") }

func contract(id string, limit int) string {
	return fmt.Sprintf(`{"id": %q, "account": "acme", "quota": "allowance", "limits": {"cost/1mo": %d}}`, id, limit)
}

func TestAStoreThatRestartsEmptyGetsItsGrantsBack(t *testing.T) {
	s := startTimeMachine(t)
	old := NewManager(s)
	put(t, old, block("one"), contract("z-older", 5), contract("a-newer", 7))

	s.Kill()
	if old.Refresh(t.Context(), start) == nil || tryPut(t, old, block("three")) == nil || !old.Set().Blocks(Subject{Account: "one"}, start) {
		t.Fatal("with the store away, want errors and the block in force")
	}
	s.Restart()
	testbed.Eventually(t, "the store to answer", func() bool { return old.Refresh(t.Context(), start) == nil })
	fresh := NewManager(s)
	holds(t, fresh, "a-newer", "one", "z-older")
	if got := fresh.Set().Limit(target(0, 0), Subject{Account: "acme"}, 1, 0, start).Limit; got != 7 || old.Status().PutBack != 3 {
		t.Errorf("the limit is %d after %d were put back, want the newer grant's 7 after 3", got, old.Status().PutBack)
	}
	remove(t, fresh, "one")
	holds(t, old, "a-newer", "z-older")
	if entries := logged(t, s); len(entries) != 4 || !strings.Contains(entries[1].JSON, "a-newer") {
		t.Errorf("the audit log has %+v, want the three grants in their order, and the removal", entries)
	}
}

func TestAfterARestoreTheNewestChangeWins(t *testing.T) {
	s := startTimeMachine(t)
	old := NewManager(s)
	put(t, old, block("lifted"), block("blocked-again"), contract("raised", 1), contract("edited", 1),
		`{"id": "renewed", "account": "b", "block": true, "until": "2027-01-02T00:00:00Z"}`)
	s.save()
	remove(t, old, "lifted")
	remove(t, old, "blocked-again")
	put(t, old, contract("raised", 2), contract("edited", 2), block("renewed"))
	s.restore()

	// A new replica writes before the old one has noticed.
	fresh := NewManager(s)
	put(t, fresh, contract("edited", 3), contract("blocked-again", 4))
	testbed.Must(t, fresh.Sweep(t.Context(), start.AddDate(0, 0, 2)))
	for _, m := range []*Manager{old, fresh, NewManager(s)} {
		holds(t, m, "blocked-again", "edited", "raised", "renewed")
		if raised, edited := m.Set().Get("raised").Limits[0].Limit, m.Set().Get("edited").Limits[0].Limit; raised != 2 || edited != 3 {
			t.Errorf("the limits are %d and %d, want 2 and 3", raised, edited)
		}
	}
}

func TestReplicasAgreeOnTheNewestChangesWhateverTheStoreForgets(t *testing.T) {
	s := startTimeMachine(t)
	for seed := range uint64(5) {
		s.Do("FLUSHALL")
		random, want := rand.New(rand.NewPCG(seed, 1)), map[string]int64{}
		replicas := []*Manager{NewManager(s), NewManager(s), NewManager(s)}
		for step := 1; step <= 80; step++ {
			m, id := replicas[random.IntN(len(replicas))], fmt.Sprint("g", random.IntN(5))
			switch random.IntN(8) {
			case 0:
				s.save()
			case 1:
				s.restore()
			case 2:
				testbed.Must(t, m.Refresh(t.Context(), start))
			case 3, 4:
				if _, err := m.Remove(t.Context(), start, id, ""); err == nil {
					delete(want, id)
				}
			default:
				put(t, m, contract(id, step))
				want[id] = int64(step)
			}
		}
		for i, m := range slices.Concat(replicas, replicas, []*Manager{NewManager(s)}) {
			testbed.Must(t, m.Refresh(t.Context(), start))
			got := map[string]int64{}
			for g := range m.Set().all() {
				got[g.ID] = g.Limits[0].Limit
			}
			if i >= len(replicas) && fmt.Sprint(got) != fmt.Sprint(want) {
				t.Fatalf("seed %d: a replica holds %v, want %v", seed, got, want)
			}
		}
	}
}

func TestNothingIsPutBackInAnotherStoreOrAfterALongSilence(t *testing.T) {
	s, other := startTimeMachine(t), startTimeMachine(t)
	moved, cutOff := NewManager(s), NewManager(s)
	put(t, moved, block("one"))
	holds(t, cutOff, "one")
	put(t, NewManager(other), block("two"))
	moved.Use(other, true)
	holds(t, moved, "two")

	s.Do("FLUSHALL")
	testbed.Must(t, cutOff.Refresh(t.Context(), start.Add(mirror.RemovalsKeptFor)))
	if cutOff.Set().Len() > 0 || len(s.Valkey.Keys()) > 0 {
		t.Errorf("the replica holds %d grants, and the store %q", cutOff.Set().Len(), s.Valkey.Keys())
	}
}

func TestLosingAnyOneKeyLosesNoGrant(t *testing.T) {
	s := startTimeMachine(t)
	for _, key := range s.Shared.Keys("") {
		s.Do("FLUSHALL")
		m := NewManager(s)
		put(t, m, block("one"))
		s.Do("DEL", key)
		put(t, m, block("two"))
		holds(t, m, "one", "two")
		holds(t, NewManager(s), "one", "two")
		calls := s.Calls("evalsha")
		if testbed.Must(t, m.Refresh(t.Context(), start)); s.Calls("evalsha") != calls+1 {
			t.Errorf("without %s, every refresh reads all the grants", key)
		}
	}
}

func TestTheStoreForgetsOldRemovalsAndAuditEntries(t *testing.T) {
	s := startTimeMachine(t)
	s.MaxAudit, s.RemovalsKeptFor = 3, -time.Second
	m, cutOff := NewManager(s), NewManager(s)
	put(t, m, block("one"), block("two"))
	holds(t, cutOff, "one", "two")
	remove(t, m, "one")
	put(t, m, block("three"))
	holds(t, cutOff, "three", "two")
	if entries := logged(t, s); len(entries) != 3 || s.Do("ZCARD", s.Shared.Keys("")[2]) != int64(2) {
		t.Errorf("the store keeps %d audit entries and %v positions, want 3 and 2", len(entries), s.Do("ZCARD", s.Shared.Keys("")[2]))
	}
}

func TestWhatAFullStoreDoesNotTakeBackStaysInForce(t *testing.T) {
	s := startTimeMachine(t)
	m := NewManager(s)
	put(t, m, block("one"))
	s.Do("FLUSHALL")
	s.Do("CONFIG", "SET", "maxmemory", "1")
	if err := m.Refresh(t.Context(), start); err == nil || m.Status().Lost != 1 || m.Set().Get("one") == nil {
		t.Errorf("got %v and %+v, want an error, and the grant held as lost", err, m.Status())
	}
	s.Do("CONFIG", "SET", "maxmemory", "0")
	holds(t, m, "one")
	holds(t, NewManager(s), "one")
}

func TestAFullStoreRefusesGrantsAndRemovalsFreeItsMemory(t *testing.T) {
	s := startTimeMachine(t)
	syncSet(t, NewManager(s), "billing", contracts(2000))
	size := func() (bytes int64) {
		for _, key := range s.Valkey.Keys() {
			bytes += s.Do("MEMORY", "USAGE", key, "SAMPLES", 0).(int64)
		}
		return bytes
	}
	before, m := size(), NewManager(s)
	s.Do("CONFIG", "SET", "maxmemory", "1")
	if tryPut(t, m, block("two")) == nil {
		t.Error("a full store took a grant")
	}
	syncSet(t, m, "billing", nil)
	holds(t, m)
	made := s.Do("ZCARD", s.Shared.Keys("")[6]).(int64) - 2000
	if after, last := size(), logged(t, s)[0].JSON; after >= before || made != 0 || !strings.Contains(last, `"remove"`) || !strings.Contains(last, `"limits"`) {
		t.Errorf("%d bytes became %d, and the log has %d more entries and ends with %s; want fewer, and only the removals with their grants", before, after, made, last)
	}
}
