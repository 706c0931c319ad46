package record

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"graphquota/internal/admission"
	"graphquota/internal/caller"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/reply"
)

var start = time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)

var fixtureSettings = Settings{
	CallerID: []string{"context:client_id", "claim:azp"}, CallerTier: []string{"claim:tier"}, TrustedProxies: 1, JWT: true,
	Claims: []string{"groups"}, Fields: []string{"User.orders"}, Schema: true, Manifest: true, TrustOperationNames: true,
	ListSize: 10, ListArguments: []string{"first"}, Weights: map[string]int64{"Query.search": 50},
	Plans: true, Refunds: true, FetchEnds: true,
}

// fixtureRecords is what testdata/version1.jsonl holds: every step and every member.
func fixtureRecords() []Record {
	acme := caller.Caller{ID: "acme \"é\"\n", Tier: "pro", Address: "203.0.113.7", Claims: []caller.Claim{{Name: "groups", Values: []string{"a", "b"}}}}
	search := []operation.Facts{{
		Reading: operation.Priced, Kind: operation.Query, Name: "Search", Persisted: true, Cost: 1100,
		Uses:  []operation.Use{{Field: "Query.search", Count: 1}, {Field: "User.orders", Count: 100}},
		Shape: operation.Shape{Depth: 3, Height: 4, Aliases: 1, RootFields: 2},
	}}
	orders := []admission.Fetch{{ID: "f1", Subgraph: "orders", Entities: 100}}
	records := []Record{
		{Step: admission.StepAdmit, Caller: acme, Batch: true, PricePostponed: true, LeasesPostponed: true, Held: true, Operations: []operation.Facts{search[0], {Reading: operation.Unpriced}}},
		{Step: admission.StepPriceLate, Caller: acme, EntryID: "r1.2", Operations: search, Shadow: reply.Refusal{Code: reply.RateLimited, Quota: "expensive", RetryAfter: 7}},
		{Step: admission.StepReserve, Caller: acme, Operations: search, Fetches: []admission.Fetch{{Subgraph: "orders"}, {Subgraph: "rest", Connector: true}}},
		{Step: admission.StepAdmitFetch, Caller: acme, Operations: search, Fetches: orders, FailedOpen: true},
		{Step: admission.StepEndFetch, Caller: acme, Fetches: orders},
		{Step: admission.StepSettle, Caller: acme, Ending: admission.Ending{Refused: true, Ran: true, Measured: true, Used: 40, More: true}},
		{Step: admission.StepEndRequest, Caller: acme},
		{Step: admission.StepAdmit, Uncounted: true, Operations: []operation.Facts{{Reading: operation.Oversized}}, Refusal: reply.Refusal{Code: reply.OperationTooLarge}},
		{Step: admission.StepAdmit, Operations: []operation.Facts{{Reading: operation.Unread}, {Reading: operation.Priced, Kind: operation.Mutation, Introspection: true}}},
	}
	for i := range records {
		r := &records[i]
		r.Time, r.Replica, r.Number, r.RequestID = start.Add(time.Duration(i)*1500001), "k3v9", int64(i+1), "r1"
		r.Settings = &fixtureSettings
		if r.EntryID == "" {
			r.EntryID = "r1"
		}
	}
	return records
}

// withSecrets puts a secret wherever a record may hold a client's text.
func withSecrets(r Record) *Record {
	r.Time = r.Time.In(time.FixedZone("", 3600))
	r.Refusal.Message, r.Shadow.Message = "secret", "secret"
	r.Operations = slices.Clone(r.Operations)
	for i := range r.Operations {
		r.Operations[i].Problem = errors.New("secret")
	}
	return &r
}

func lineFor(r Record) string {
	var text bytes.Buffer
	encode(&text, withSecrets(r))
	return text.String()
}

func fixture(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile("testdata/version1.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// Version 1 is released: the fixture may gain members, but none may change.
func TestVersion1IsWrittenAsReleased(t *testing.T) {
	var got strings.Builder
	got.Write(fixtureSettings.line())
	for _, r := range fixtureRecords() {
		got.WriteString(lineFor(r))
	}
	// JSON has two spellings for a line feed.
	if want := strings.ReplaceAll(fixture(t), `\u000a`, `\n`); got.String() != want {
		t.Errorf("got\n%swant\n%s", &got, want)
	}
	if strings.Contains(got.String(), "secret") {
		t.Error("a message or a problem, which may quote the document, was recorded")
	}
}

func TestVersion1IsReadAsReleased(t *testing.T) {
	got, summary := mustRead(t, "testdata/version1.jsonl")
	if diff := cmp.Diff(fixtureRecords(), got); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]Settings{fixtureSettings}, summary.Settings); diff != "" {
		t.Error(diff)
	}
}

// FuzzRead holds that nothing panics, and that whatever is read can be written and read again.
func FuzzRead(f *testing.F) {
	f.Add(fixture(f))
	for text := range strings.Lines(fixture(f)) {
		f.Add(text)
		f.Add(text[:len(text)/2])
	}
	f.Fuzz(func(t *testing.T, text string) {
		var records []Record
		_, _ = Read(t.Context(), Input{Paths: []string{"-"}, Stdin: strings.NewReader(text)}, func(r *Record) { records = append(records, *r) })
		for _, r := range records {
			var again Record
			written := lineFor(r)
			if _, err := decode([]byte(written), &again); err != nil {
				t.Fatalf("cannot read %s: %v", written, err)
			}
			if rewritten := lineFor(again); rewritten != written {
				t.Fatalf("wrote %sthen %s", written, rewritten)
			}
		}
	})
}
