package apollo

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"testing"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/limiter"
	"graphquota/internal/overload"
	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
	"graphquota/internal/router"
	"graphquota/internal/router/coprocessor"
	"graphquota/internal/store/memory"
)

type object = map[string]any

// epoch is the start of an hour.
var epoch = time.Unix(1_800_000_000, 0)

// rig is an adapter on a stopped clock, and its monitor.
type rig struct {
	testing.TB
	*coprocessor.Shell
	engine   *admission.Engine
	missing  []string
	panics   int
	requests int
	// guard is nil unless calls have deadlines, and sender is then their context.
	guard  *overload.Guard
	sender context.Context
	// size and steps are those of the last call.
	size, steps int
}

func (r *rig) Answered(context.Context, string, time.Time, *admission.Result) {}
func (r *rig) Miswired(setting string)                                        { r.missing = append(r.missing, setting) }
func (r *rig) Panicked(error)                                                 { r.panics++ }

func newRig(t testing.TB, text string, changes ...func(*admission.Options)) *rig {
	t.Helper()
	loaded, err := config.Parse("policy.yaml", []byte("version: 1\n"+text), policy.Options{})
	if err != nil {
		t.Fatal(err)
	}
	counts := memory.New(100_000)
	options := admission.Options{Options: limiter.Options{Instance: counts, Environment: counts}}
	for _, change := range changes {
		change(&options)
	}
	r := &rig{TB: t, sender: context.Background(), engine: admission.New(loaded, options)}
	r.Shell = NewAdapter(coprocessor.Options{Engine: r.engine, Monitor: r})
	return r
}

// answer is a reply, as the router reads it.
type answer struct {
	Text    string
	Version int
	Stage   string
	Control json.RawMessage
	Headers map[string][]string
	Body    json.RawMessage
	Context *struct{ Entries object }
}

func (r *rig) send(payload []byte) answer {
	r.Helper()
	call := callOf(payload)
	if call.Work = new(overload.Work); r.guard != nil {
		call.Now, *call.Work = time.Now(), r.guard.Begin(r.sender, time.Now())
	}
	defer call.Work.End()
	text, err := r.Reply(context.Background(), call, nil)
	r.size, r.steps = len(payload), call.Work.Steps()
	a := answer{Text: string(text)}
	if err != nil || json.Unmarshal(text, &a) != nil || a.Version != 1 {
		r.Fatalf("%.300s got %s, %v", payload, text, err)
	}
	return a
}

func (a answer) status() int {
	var control struct{ Break int }
	if json.Unmarshal(a.Control, &control) != nil {
		return 200
	}
	return control.Break
}

// visit is one client request, with the context that the router carries between its stages.
type visit struct {
	*rig
	id      string
	context object
}

func (r *rig) visit(caller string) *visit {
	r.requests++
	return &visit{r, fmt.Sprint("request-", r.requests), object{"apollo::authentication::jwt_claims": object{"azp": caller}}}
}

func (v *visit) call(stage string, fields object) answer {
	v.Helper()
	payload := object{"version": 1, "stage": stage, "id": v.id, "context": object{"entries": v.context}}
	maps.Copy(payload, fields)
	text, _ := json.Marshal(payload)
	a := v.send(text)
	if a.Context != nil {
		maps.Copy(v.context, a.Context.Entries)
	}
	return a
}

func (v *visit) post(body string) answer {
	v.Helper()
	return v.call("RouterRequest", object{"method": "POST", "path": "/", "body": body})
}

func (v *visit) query(query string) answer {
	v.Helper()
	body, _ := json.Marshal(object{"query": query})
	return v.post(string(body))
}

func (v *visit) fetch(subgraph string) answer {
	v.Helper()
	return v.call("SubgraphRequest", object{"serviceName": subgraph, "subgraphRequestId": v.id + subgraph, "body": object{}})
}

// left is what a caller has of the policy's first personal rule.
func (r *rig) left(caller string) int64 {
	var lookup limiter.Lookup
	lookup.Caller.ID = caller
	now := epoch
	if r.guard != nil {
		now = time.Now()
	}
	return r.engine.Limiter().Balances(context.Background(), now, lookup).Lines[0].Remaining
}

func want[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func callOf(payload []byte) router.Call {
	if len(payload) > router.MaxCallSize {
		return router.Call{Now: epoch, Payload: payload, Unread: overload.ErrTooLarge}
	}
	return router.Call{Now: epoch, Payload: payload}
}
