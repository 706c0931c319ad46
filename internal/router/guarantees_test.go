package router_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/accounts/mirror"
	"graphquota/internal/admission"
	"graphquota/internal/limiter"
	"graphquota/internal/overload"
	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
	"graphquota/internal/router"
	"graphquota/internal/router/apollo"
	"graphquota/internal/router/apollo/pipeline"
	"graphquota/internal/router/apollo/wiring"
	"graphquota/internal/router/coprocessor"
	"graphquota/internal/router/hive"
	"graphquota/internal/router/model"
	"graphquota/internal/store/memory"
)

// dearCost is the least that each generated operation costs. It is over the generated cap.
const dearCost = 300

// trial is one random policy in front of both routers, under random overload.
type trial struct {
	*testing.T
	*rand.Rand
	text         string
	engine       *admission.Engine
	guard        *overload.Guard
	apollo, hive router.Adapter
	// capped, limited and billed say what the policy enforces about cost.
	capped, limited, billed bool
	// ran counts the operations that have reached a subgraph, and used is the cost that was billed.
	ran, used int64
}

func (x *trial) pick(options ...string) string { return options[x.IntN(len(options))] }

func newTrial(t *testing.T, seed uint64) *trial {
	x := &trial{T: t, Rand: rand.New(rand.NewPCG(seed, 21)), guard: overload.NewGuard(2)}
	modes := []string{"enforce", "enforce", "shadow", "disabled"}
	mode, costMode, history, caps := x.pick(modes...), x.pick(modes...), x.pick("", ", history: 9d"), x.pick("", "", "", "caps: {cost: 100}\n")
	x.text = fmt.Sprintf(`version: 1
mode: %s
store: {url: memory}
callers: {id: {context: user}, account: {context: user}}
accounts: {grants: true%s}
%sfor_environment:
  budget: {mode: %s, by: [account], rules: [{cost: 100000000, per: 1h}]}
  other: {mode: %s, rules: [%s]}
`, mode, history, caps, costMode, x.pick(modes...), x.pick("{requests: 9999, per: 1h}", "{requests: 3, per: 1h}", "{concurrent: 9999}", "{fetches: 9999, per: 1h}"))
	enforced := mode == "enforce"
	x.capped, x.limited, x.billed = enforced && caps != "", enforced && costMode == "enforce", enforced && history != ""

	loaded, err := config.Parse("policy.yaml", []byte(x.text), policy.Options{})
	x.must(err)
	manager, counts := grants.NewManager(mirror.NewMemory()), memory.New(1000)
	x.must(manager.Refresh(t.Context(), time.Now()))
	block, err := grants.Decode([]byte(`{"account": "blocked", "block": true, "reason": "abuse"}`))
	x.must(err)
	_, err = manager.Put(t.Context(), time.Now(), loaded.Policy, block)
	x.must(err)
	x.engine = admission.New(loaded, admission.Options{
		Options: limiter.Options{Instance: counts, Environment: counts, Grants: manager.Set}, Observers: []admission.Observer{x},
	})
	options := coprocessor.Options{Engine: x.engine}
	x.apollo, x.hive = apollo.NewAdapter(options), hive.NewAdapter(options, func(string) {})
	return x
}

func (x *trial) must(err error) {
	x.Helper()
	if err != nil {
		x.Fatalf("%v under\n%s", err, x.text)
	}
}

func (x *trial) Observe(r *admission.Result) { x.used += r.Use.Cost }

// call makes a stage call, which may find no room, no turn or no time, or be too large.
func (x *trial) call(adapter router.Adapter, payload []byte) ([]byte, error) {
	sender, hangUp := context.WithCancel(x.Context())
	defer hangUp()
	work := x.guard.Begin(sender, time.Now())
	defer work.End()
	call := router.Call{Now: time.Now(), Payload: payload, Work: &work}
	switch x.IntN(12) {
	case 0:
		call.Unread = overload.ErrBusy
	case 1:
		call.Unread = overload.ErrTooLarge
	case 2:
		hangUp()
	case 3, 4:
		other := x.guard.Begin(x.Context(), time.Now())
		defer other.End()
		x.must(other.Spend(overload.FreeSteps + 1))
	}
	return adapter.Reply(x.Context(), call, nil)
}

// operation returns a request object that a router would run.
func (x *trial) operation() model.Operation {
	return model.Operation{Query: fmt.Sprintf("query Q%d { %s: items(first: %d) { id } %s }", x.IntN(99),
		x.pick("a", "a", "a", strings.Repeat("a", 1025)), dearCost, x.pick("", "", "", strings.Repeat("b{c}", 2000)))}
}

func (x *trial) Parse(int, model.Operation) (*model.Document, *model.Outcome) {
	plan := &model.Plan{Fetches: []*model.Fetch{{Subgraph: "catalog"}}, Data: func(map[*model.Fetch]bool) json.RawMessage { return []byte(`{}`) }}
	return &model.Document{Kind: "query", Plan: func() (*model.Plan, *model.Outcome) { return plan, nil }}, nil
}

func (x *trial) Reach(string) { x.ran++ }

func (x *trial) throughApollo(stages wiring.Stages, user string) {
	body := model.Encode(x.operation())
	if x.IntN(3) == 0 {
		body = model.Encode([]model.Operation{x.operation(), x.operation()})
	}
	r := pipeline.Router{Wiring: stages, Sidecar: func(_ context.Context, payload []byte) ([]byte, error) {
		// The router leaves out a body that is not UTF-8, and still runs it.
		var call map[string]json.RawMessage
		if x.must(json.Unmarshal(payload, &call)); string(call["stage"]) == `"RouterRequest"` && x.IntN(6) == 0 {
			delete(call, "body")
			payload = model.Encode(call)
		}
		return x.call(x.apollo, payload)
	}}
	_, err := r.Serve(x.Context(), &model.Request{Method: http.MethodPost, Body: body, Context: map[string]json.RawMessage{"user": model.Encode(user)}}, x)
	x.must(err)
}

func (x *trial) throughHive(user string) {
	stage := x.pick("graphql.request", "graphql.analysis")
	text, err := x.call(x.hive, fmt.Appendf(nil, `{"version":1,"stage":%q,"id":"r","headers":{},"body":%s,"context":{"user":%q}}`, stage, model.Encode(x.operation()), user))
	if x.must(err); strings.Contains(string(text), `"control":"continue"`) {
		x.ran++
	}
}

func (x *trial) charged(user string) (used int64) {
	lookup := limiter.Lookup{Quota: "budget"}
	lookup.Caller.Account = user
	for _, line := range x.engine.Limiter().Balances(x.Context(), time.Now(), lookup).Lines {
		used += line.Used
	}
	return used
}

func TestNothingRunsBlockedOrUnpriced(t *testing.T) {
	seeds, ran, ranPriced := uint64(150), int64(0), int64(0)
	if testing.Short() {
		seeds = 30
	}
	for seed := range seeds {
		synctest.Test(t, func(t *testing.T) {
			x := newTrial(t, seed)
			printed := []byte(wiring.Generate(x.engine.Policy(), wiring.Options{}))
			stages, err := wiring.Read(printed)
			x.must(err)
			for i := range 16 {
				user := x.pick("blocked", fmt.Sprint("user-", i))
				if x.ran, x.used = 0, 0; i%2 == 0 {
					x.throughApollo(stages, user)
				} else {
					x.throughHive(user)
				}
				due := x.ran * dearCost
				if x.ran > 0 && (user == "blocked" || x.capped) || x.limited && x.charged(user) < due || x.billed && x.used < due {
					t.Fatalf("seed %d, request %d: %d operations of %s ran, charged %d and billed %d, under\n%s", seed, i, x.ran, user, x.charged(user), x.used, x.text)
				}
				if ran += x.ran; x.limited || x.billed {
					ranPriced += x.ran
				}
			}
		})
	}
	if ran < int64(seeds) || ranPriced < int64(seeds)/4 {
		t.Errorf("only %d operations ran, %d of them under a policy that bills or limits cost", ran, ranPriced)
	}
}
