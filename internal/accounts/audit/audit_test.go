package audit

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/accounts/input"
	"graphquota/internal/accounts/mirror"
	"graphquota/internal/accounts/records"
	"graphquota/internal/accounts/remote/remotetest"
	"graphquota/internal/policy"
	"graphquota/internal/store/valkey"
	"graphquota/internal/testbed"
)

var start = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

// desk makes changes under one operator's name.
type desk struct {
	*testing.T
	policy  *policy.Policy
	grants  *grants.Manager
	records *records.Manager
	log     *Log
}

func newDesk(t *testing.T, backend mirror.Backend) *desk {
	p, err := policy.Parse("policy.yaml", []byte(`version: 1
callers: {account: org, trusted_proxies: 1}
store: {url: memory}
accounts: {grants: true, records: true}
for_environment: {q: {by: [account], rules: [{requests: 1, per: 1m}]}}
`), policy.Options{})
	testbed.Must(t, err)
	return &desk{t, p, grants.NewManager(backend), records.NewManager(backend), NewLog(backend)}
}

func (d *desk) grant(g grants.Grant) {
	_, err := d.grants.Put(mirror.WithOperator(d.Context(), "support"), start, d.policy, g)
	testbed.Must(d, err)
}

func (d *desk) record(now time.Time, r records.Record) {
	_, err := d.records.Put(mirror.WithOperator(d.Context(), "billing"), now, d.policy, r)
	testbed.Must(d, err)
}

func (d *desk) sync(count int) {
	list := make([]records.Record, count)
	for i := range list {
		list[i] = records.Record{Account: fmt.Sprint("org-", i), Reason: "synced"}
	}
	_, err := d.records.Sync(d.Context(), start, d.policy, records.Form.Of(list), mirror.SyncOptions{})
	testbed.Must(d, err)
}

func (d *desk) read(query Query) (entries []Entry) {
	for {
		page, err := d.log.Read(d.Context(), query)
		testbed.Must(d, err)
		if entries, query.After = append(entries, page.Entries...), page.Next; page.Next == "" {
			return entries
		}
	}
}

func (d *desk) wantReasons(query Query, want ...string) {
	d.Helper()
	var got []string
	for _, entry := range d.read(query) {
		got = append(got, entry.Reason)
	}
	if !slices.Equal(got, want) {
		d.Errorf("%+v finds %q, want %q", query, got, want)
	}
}

func TestContract(t *testing.T) {
	remotetest.Contract(t, mirror.NewMemory, func(s *valkey.Store) mirror.Backend { return mirror.NewShared(s) }, map[string]func(*testing.T, mirror.Backend){
		"the log is paged and searchable": logIsPagedAndSearchable,
	})
}

func logIsPagedAndSearchable(t *testing.T, backend mirror.Backend) {
	const name, fraud, synced = `A&"Co`, "Fraud <case> É1", mirror.BatchSize + 50
	d, later := newDesk(t, backend), start.Add(time.Hour)
	d.grant(grants.Grant{ID: "first", Account: name, Block: true, Reason: fraud})
	d.sync(synced)
	d.grant(grants.Grant{IP: "203.0.113.0/24", Block: true, Reason: "scraping"})
	d.grant(grants.Grant{Account: "acme", Quota: "q", Times: 2, Reason: "launch"})
	d.record(start, records.Record{Account: name, Tier: "free", Reason: "signup"})
	for range 2 {
		d.record(later, records.Record{Account: name, Tier: "pro", Reason: "upgrade"})
	}
	_, err := d.grants.Remove(t.Context(), start, "first", "done")
	testbed.Must(t, err)
	testbed.Must(t, d.log.NoteReset(t.Context(), start, Reset{Account: name, Quotas: []string{"q"}}, "goodwill"))

	all := d.read(Query{})
	if distinct := slices.CompactFunc(slices.Clone(all), func(a, b Entry) bool { return a.ID == b.ID }); len(distinct) != synced+7 || len(all) != synced+7 {
		t.Errorf("the log has %d entries with %d ids, want %d", len(all), len(distinct), synced+7)
	}
	if e := all[2]; e.By != "billing" || e.Action != "record" || e.Record.Tier != "pro" || e.Replaced.Record.Tier != "free" || all[3].Replaced != nil {
		t.Errorf("the upgrade is logged as %+v", e)
	}
	d.wantReasons(Query{Account: name, Limit: 1}, "goodwill", "done", "upgrade", "signup", fraud)
	d.wantReasons(Query{Search: "é1 <CASE>"}, "done", fraud)
	d.wantReasons(Query{Search: "203.0.113.9"}, "scraping")
	d.wantReasons(Query{Search: "block support"}, "scraping", fraud)
	d.wantReasons(Query{Search: "reason"})
	d.wantReasons(Query{Kind: "grant"}, "launch")
	d.wantReasons(Query{From: later}, "upgrade")
	d.wantReasons(Query{Account: name, Kind: "record", To: later}, "signup")
}

func TestASyncCannotPushOutWhatPeopleDid(t *testing.T) {
	backend := mirror.NewShared(remotetest.Open(t, testbed.StartValkey(t).Address))
	backend.MaxAudit = 3
	d := newDesk(t, backend)
	d.grant(grants.Grant{Account: "acme", Block: true, Reason: "unpaid"})
	d.sync(100)
	d.wantReasons(Query{}, "synced", "synced", "synced", "unpaid")
}

func TestAnyNameCanBeFound(t *testing.T) {
	for _, name := range []string{strings.Repeat("a", 201), "acme ", "a\u00a0b", `"acme"`} {
		d, written := newDesk(t, mirror.NewMemory()), input.WriteName(name)
		d.grant(grants.Grant{Account: written, Block: true, Reason: "block"})
		d.record(start, records.Record{Account: written, Reason: "record"})
		d.record(start, records.Record{Account: "acme"})
		for _, asked := range []string{written, input.WriteName(input.AccountNamed(written))} {
			d.wantReasons(Query{Account: asked}, "record", "block")
		}
	}
}
