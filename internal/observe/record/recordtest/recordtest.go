// Package recordtest makes recordings for tests and benchmarks, with the writer that `serve` uses.
package recordtest

import (
	"math"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/caller"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/observe/record"
	"graphquota/internal/policy"
	"graphquota/internal/reply"
)

// Monday is a midnight at which to start.
var Monday = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

// Recorder is one replica's recording. Unlike a sidecar, it waits for the disk and drops nothing.
type Recorder struct {
	*record.Writer
	t    testing.TB
	path string
}

// New starts a recording that says it was made under a policy.
func New(t testing.TB, p *policy.Policy) *Recorder {
	t.Helper()
	path := filepath.Join(t.TempDir(), "traffic.jsonl")
	writer, err := record.NewWriter(path, record.Options{MaxSize: math.MaxInt64, Wait: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = writer.Close() })
	writer.Describe(p)
	return &Recorder{Writer: writer, t: t, path: path}
}

// Path returns the file, once it holds every record so far.
func (r *Recorder) Path() string {
	r.t.Helper()
	r.Flush()
	if dropped := r.Dropped(); dropped > 0 {
		r.t.Fatalf("%d records were dropped", dropped)
	}
	return r.path
}

// Input returns the recordings of several replicas.
func Input(recorders ...*Recorder) (in record.Input) {
	for _, r := range recorders {
		in.Paths = append(in.Paths, r.Path())
	}
	return in
}

// Request is a client request with one query, and what became of it.
type Request struct {
	At     time.Time
	Caller caller.Caller
	// Field is the query's root field, and Query.me if empty.
	Field   string
	Cost    int64
	Refusal reply.Code
	Fetches []admission.Fetch
}

// Send records the steps of a request.
func (r *Recorder) Send(request Request) {
	op := operation.Facts{
		Reading: operation.Priced, Kind: operation.Query, Cost: max(request.Cost, 1),
		Uses: []operation.Use{{Field: "Query.me", Count: 1}}, Shape: operation.Shape{Depth: 3, Height: 8, RootFields: 1},
	}
	if request.Field != "" {
		op.Uses[0].Field = request.Field
	}
	id := newID()
	step := record.Record{
		Time: request.At, Step: admission.StepAdmit, RequestID: id, EntryID: id, Caller: request.Caller,
		Operations: []operation.Facts{op}, Refusal: reply.Refusal{Code: request.Refusal},
	}
	r.Write(&step)
	for _, fetch := range request.Fetches {
		fetch.ID = newID()
		step.Step, step.Fetches = admission.StepAdmitFetch, []admission.Fetch{fetch}
		r.Write(&step)
	}
}

var ids atomic.Uint64

// newID is as long as the router's ids, so that records have their real size.
func newID() string { return "5c041f2c-7b1e-4c0a-9d3e-" + strconv.FormatUint(1e11+ids.Add(1), 10) }
