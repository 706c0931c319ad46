package grants

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"graphquota/internal/accounts/mirror"
	"graphquota/internal/accounts/remote/remotetest"
	"graphquota/internal/store/valkey"
	"graphquota/internal/testbed"
)

func TestContract(t *testing.T) {
	remotetest.Contract(t, mirror.NewMemory, func(s *valkey.Store) mirror.Backend { return mirror.NewShared(s) }, map[string]func(*testing.T, mirror.Backend){
		"changes reach another replica":       changesReachAnotherReplica,
		"sync makes one set equal to a list":  syncMakesOneSetEqualToAList,
		"ended grants are swept":              endedGrantsAreSwept,
		"concurrent writers agree in the end": concurrentWritersAgree,
	})
}

func changesReachAnotherReplica(t *testing.T, backend mirror.Backend) {
	a, b := NewManager(backend), NewManager(backend)
	if b.Status().Loaded {
		t.Error("the grants count as loaded before any were read")
	}
	holds(t, b)
	put(t, a, block("one"), block("two"))
	holds(t, b, "one", "two")
	put(t, b, `{"id": "one", "account": "Ünï {x} \u0000", "quota": "allowance", "times": 3}`)
	remove(t, b, "two")
	holds(t, a, "one")
	holds(t, NewManager(backend), "one")
	if a.Set().Blocked(Subject{Account: "one"}, start) != nil || a.Set().Limit(target(0, 0), Subject{Account: "Ünï {x} \x00"}, 10, 0, start).Limit != 30 {
		t.Error("a grant that was replaced still has its old effect, or lacks its new one")
	}
	if _, err := a.Remove(t.Context(), start, "two", ""); !errors.Is(err, ErrNotFound) {
		t.Errorf("removing it again: got %v", err)
	}
}

func syncMakesOneSetEqualToAList(t *testing.T, backend mirror.Backend) {
	m, list := NewManager(backend), contracts(mirror.ReadSize+10)
	put(t, m, block("manual"))
	syncSet(t, m, "other", []Grant{{Account: "x", Block: true}})
	if got := syncSet(t, m, "billing", list); got != (mirror.Summary{Added: len(list)}) {
		t.Errorf("the first sync: %+v", got)
	}
	kept := m.Set().Get(list[5].ID)
	list[0].Reason, list[1].Until = "renewed", start
	if got := syncSet(t, m, "billing", list[:len(list)-3]); got != (mirror.Summary{Changed: 1, Removed: 4, Unchanged: len(list) - 5, Ended: 1}) {
		t.Errorf("the second sync: %+v", got)
	}
	if m.Set().Get(kept.ID).version != kept.version {
		t.Error("an unchanged grant did not keep its age")
	}

	before := m.Set()
	for want, bad := range map[string]Grant{
		`grants[1].id: "manual" belongs to a grant outside`: {ID: "manual", Account: "x", Block: true},
		`grants[1].id: "new" is also the id of grants[0]`:   {ID: "new", Account: "x", Block: true},
		`grants[1].set: is "other"`:                         {Set: "other", Account: "x", Block: true},
		`grants[1].quota: "nope"`:                           {Account: "x", Quota: "nope", Times: 2},
	} {
		_, err := m.Sync(t.Context(), start, plans, Batch{Set: "billing", Grants: Form.Of([]Grant{{ID: "new", Account: "new", Block: true}, bad})})
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if got, err := m.Sync(t.Context(), start, plans, Batch{Set: "billing", Grants: Form.Of(nil), SyncOptions: mirror.SyncOptions{DryRun: true}}); err != nil || !got.NeedsForce || got.Removed != len(list)-4 {
		t.Errorf("the dry run: %+v, %v", got, err)
	}
	if _, err := m.Sync(t.Context(), start, plans, Batch{Set: "billing", Grants: Form.Of(list[:len(list)/3])}); err == nil || !strings.Contains(err.Error(), "--force") {
		t.Errorf("a list that was cut short: got %v", err)
	}
	if testbed.Must(t, m.Refresh(t.Context(), start)); m.Set() != before {
		t.Error("a bad list or a dry run changed the grants")
	}
	// A grant without an id gets a new one when it changes, and that is no loss.
	if _, err := m.Sync(t.Context(), start, plans, Batch{Set: "other", Grants: Form.Of([]Grant{{Account: "x", Block: true, Reason: "new"}})}); err != nil {
		t.Error(err)
	}
	syncSet(t, m, "billing", nil)
	syncSet(t, m, "other", nil)
	holds(t, NewManager(backend), "manual")
}

func endedGrantsAreSwept(t *testing.T, backend mirror.Backend) {
	a, b := NewManager(backend), NewManager(backend)
	put(t, a, block("lasting"), `{"id": "ends", "account": "a", "block": true, "until": "2027-01-02T00:00:00Z"}`,
		`{"id": "renewed", "account": "b", "block": true, "until": "2027-01-02T00:00:00Z"}`)
	put(t, b, block("renewed"))
	// The sweeping replica has not yet seen the renewal.
	testbed.Must(t, a.Sweep(t.Context(), start.AddDate(0, 0, 2)))
	holds(t, b, "lasting", "renewed")
}

func concurrentWritersAgree(t *testing.T, backend mirror.Backend) {
	replicas := []*Manager{NewManager(backend), NewManager(backend)}
	var writers sync.WaitGroup
	for seed := range uint64(4) {
		writers.Go(func() {
			random, m := rand.New(rand.NewPCG(seed, 0)), replicas[seed%2]
			for range 40 {
				id := fmt.Sprint("g", random.IntN(8))
				_, err := m.Put(t.Context(), start, plans, Grant{ID: id, Account: "acme", Quota: "allowance", Times: float64(1 + random.IntN(50))})
				if err == nil && random.IntN(3) == 0 {
					_, err = m.Remove(t.Context(), start, id, "")
				}
				if err != nil && !errors.Is(err, ErrNotFound) {
					t.Error(err)
				}
				m.Set().Limit(target(0, 0), Subject{Account: "acme"}, 1, 0, start)
			}
		})
	}
	writers.Wait()
	var views []string
	for _, m := range append(replicas, NewManager(backend)) {
		testbed.Must(t, m.Refresh(t.Context(), start))
		view := fmt.Append(nil, m.Status())
		for _, g := range m.Set().For(Subject{Account: "acme"}, start) {
			view = append(view, encode(g)...)
		}
		views = append(views, string(view))
	}
	if len(slices.Compact(slices.Clone(views))) != 1 {
		t.Errorf("the replicas disagree:\n%s", strings.Join(views, "\n"))
	}
}
