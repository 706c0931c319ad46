package grants

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"graphquota/internal/accounts/mirror"
	"graphquota/internal/store/counter"
	"graphquota/internal/testbed"
)

// addedSince is what acme's top-ups add to a month that began at a time.
func addedSince(m *Manager, began, now time.Time) int64 {
	rule := counter.Rule{TopUps: m.Set().Limit(target(0, 0), Subject{Account: "acme"}, 0, 0, now).TopUps()}
	return rule.From(began.UnixMicro()).Limit
}

func TestATopUpIsGivenOnceAndToOneMonth(t *testing.T) {
	m, february, april := NewManager(mirror.NewMemory()), start.AddDate(0, 1, 0), start.AddDate(0, 3, 0)
	topUp := func(id, reason string, amount int64) Grant {
		return Grant{ID: id, Account: "acme", Quota: "allowance", Add: Limits{{"cost/month", amount}}, Reason: reason}
	}
	give := func(now time.Time, g Grant) {
		_, err := m.Put(t.Context(), now, plans, g)
		testbed.Must(t, err)
	}
	sync := func(to *Manager, now time.Time, batch Batch) {
		_, err := to.Sync(t.Context(), now, plans, batch)
		testbed.Must(t, err)
	}
	expect := func(what string, m *Manager, began time.Time, want int64) {
		t.Helper()
		if got := addedSince(m, began, began.Add(time.Hour)); got != want {
			t.Errorf("%s: %d is added, want %d", what, got, want)
		}
	}
	file := Batch{Set: "billing", Grants: Form.Of([]Grant{topUp("", "", 1000)})}
	for _, now := range []time.Time{start, start.Add(time.Second)} {
		give(now, topUp("", "", 1))
		give(now, topUp("order", "", 10))
		sync(m, now, file)
	}
	expect("only those without an id or a set count twice", m, start, 1012)

	give(february, topUp("order", "another reason", 10))
	sync(m, february, file)
	expect("the next month", m, february, 0)

	restored := NewManager(mirror.NewMemory())
	var exported []Grant
	for g := range m.Set().Export(february, "") {
		read, err := Decode([]byte(encode(g)))
		testbed.Must(t, err)
		exported = append(exported, read)
	}
	sync(restored, february, Batch{Grants: Form.Of(exported)})
	expect("an import, in their month", restored, start, 1012)
	expect("an import, in the next month", restored, february, 0)

	give(february, topUp("order", "", 20))
	expect("another amount", m, february, 20)
	sync(m, april.AddDate(0, 1, 0), file)
	if left := slices.Collect(m.Set().Export(april.AddDate(0, 1, 0), "")); len(left) != 1 || !left[0].Given.Equal(start) {
		t.Errorf("months later the grants are %+v; want only that of the set, as it was given", left)
	}
}

func TestATopUpWhoseReplyIsLostNamesTheIDThatGivesItOnce(t *testing.T) {
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	m, g := NewManager(mirror.NewMemory()), Grant{Account: "acme", Quota: "allowance", Add: Limits{{"cost/1mo", 5}}}
	stored, err := m.Put(t.Context(), start, plans, g)
	testbed.Must(t, err)
	if _, err := m.Put(gone, start, plans, g); err == nil || !strings.Contains(err.Error(), "only with the id "+stored.ID) {
		t.Fatalf("got %v, want the id %s", err, stored.ID)
	}
	g.ID = stored.ID
	if again, err := m.Put(t.Context(), start.Add(time.Minute), plans, g); err != nil || m.Set().Len() != 1 || !again.Given.Equal(stored.Given) {
		t.Errorf("sending it again gave %+v and %v, and there are %d", again, err, m.Set().Len())
	}
}

func TestFaultyTopUps(t *testing.T) {
	for members, want := range map[string]string{
		`"add": {"requests/1m": 5}`:                               "add.requests/1m: is not a 1mo rule",
		`"add": {"fields/1mo": 5}`:                                "add.fields/1mo: is not a rule",
		`"add": {"cost/1mo": -5}`:                                 "cannot be negative",
		`"add": 5`:                                                "must be an object",
		`"add": {"cost/1mo": 5}, "block": true`:                   "add: cannot stand beside block",
		`"add": {"cost/1mo": 5}, "given": "2027-02-01T00:00:00Z"`: "given: is in the future",
		`"times": 2, "given": "2026-12-31T00:00:00Z"`:             "given: is only for a top-up",
	} {
		err := tryPut(t, NewManager(mirror.NewMemory()), `{"account": "acme", "quota": "allowance", `+members+`}`)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", members, err, want)
		}
	}
}
