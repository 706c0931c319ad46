package replay

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/limiter"
	"graphquota/internal/observe/record"
	"graphquota/internal/observe/record/recordtest"
	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
	"graphquota/internal/router"
	"graphquota/internal/router/apollo"
	"graphquota/internal/router/apollo/pipeline"
	"graphquota/internal/router/apollo/wiring"
	"graphquota/internal/router/coprocessor"
	"graphquota/internal/router/model"
	"graphquota/internal/store/memory"
	"graphquota/internal/testbed"
)

func load(t *testing.T, text string) *config.Config {
	t.Helper()
	c, err := config.Parse("policy.yaml", []byte("version: 1\nstore: {url: '${VALKEY_URL}'}\n"+text), policy.Options{Offline: true})
	testbed.Must(t, err)
	return c
}

// world is seeded traffic through routers that are wired for recording.
type world struct {
	t       *testing.T
	random  *rand.Rand
	routers []*pipeline.Router
	// overlap is how many further requests may start while a fetch is in flight.
	overlap int
	// start is when the traffic begins.
	start, now time.Time
	// recorders and verdicts are those of sidecars in this process.
	recorders []*recordtest.Recorder
	verdicts  []string
	factors   recordedFactors
}

func newWorld(t *testing.T, seed uint64, overlap int) *world {
	return &world{t: t, random: rand.New(rand.NewPCG(seed, 0)), overlap: overlap, start: recordtest.Monday, now: recordtest.Monday}
}

func (w *world) addRouter(c *config.Config, sidecar func(context.Context, []byte) ([]byte, error)) {
	stages, err := wiring.Read([]byte(wiring.Generate(c.Policy, wiring.Options{Record: true})))
	testbed.Must(w.t, err)
	w.routers = append(w.routers, &pipeline.Router{Wiring: stages, Sidecar: sidecar})
}

// serve starts three recording replicas on one store. Each stage call takes a microsecond.
func (w *world) serve(c *config.Config) *world {
	shared := memory.New(memory.DefaultCapacity)
	for i := range 3 {
		recorder := recordtest.New(w.t, c.Policy)
		adapter := apollo.NewAdapter(coprocessor.Options{Engine: admission.New(c, admission.Options{
			Options:   limiter.Options{Instance: memory.New(memory.DefaultCapacity), Environment: shared, InstanceID: fmt.Sprint(i), Factors: &w.factors},
			Recording: true, Observers: []admission.Observer{recorder, w},
		})})
		w.recorders = append(w.recorders, recorder)
		w.addRouter(c, func(ctx context.Context, payload []byte) ([]byte, error) {
			w.now = w.now.Add(time.Microsecond)
			return adapter.Reply(ctx, router.Call{Now: w.now, Payload: payload}, nil)
		})
	}
	return w
}

func (w *world) Observe(event *admission.Result) { w.verdicts = append(w.verdicts, describe(event)) }

// describe includes the balances, which show a lost refund or lease long before a decision does.
func describe(event *admission.Result) string {
	v := &event.Verdict
	text := fmt.Appendln(nil, event.Step, event.Ticket.Caller.ID, v.Code, v.Quota, v.Shortage, v.RetryAfter, v.Shadow.Code, v.Shadow.Quota, v.Shadow.RetryAfter)
	for _, balance := range v.Balances {
		text = fmt.Appendln(text, balance.Rule.Name, balance.Remaining)
	}
	return string(text)
}

// teachHash registers the search with every router, an hour before the traffic.
func (w *world) teachHash() *world {
	body, _ := json.Marshal(model.Operation{Query: searchQuery, Extensions: model.Extensions{PersistedQuery: model.PersistedQuery{Version: 1, ID: searchHash}}})
	w.now = w.now.Add(-time.Hour)
	for _, router := range w.routers {
		request := &model.Request{Method: http.MethodPost, Path: "/", Header: http.Header{"Content-Type": {"application/json"}}, Body: body}
		_, err := router.Serve(w.t.Context(), request, graph{w, 0})
		testbed.Must(w.t, err)
	}
	return w
}

// run starts a request every 50 ms.
func (w *world) run(requests int) *world {
	for i := range requests {
		w.now = w.start.Add(time.Duration(i) * 50 * time.Millisecond)
		w.send(w.overlap)
	}
	return w
}

func (w *world) input() record.Input { return recordtest.Input(w.recorders...) }

func (w *world) send(overlap int) {
	request := &model.Request{Method: http.MethodPost, Path: "/", Header: http.Header{
		"Content-Type": {"application/json"}, "X-Forwarded-For": {fmt.Sprint("203.0.113.", w.random.IntN(2))},
	}}
	if w.random.IntN(10) == 0 {
		request.Header.Set("Accept", "text/plain")
	}
	if id := w.random.IntN(5); id > 0 {
		request.Claims = map[string]json.RawMessage{
			"azp": fmt.Appendf(nil, `"app%d"`, id), "tier": []byte([]string{`"free"`, `"pro"`}[id%2]), "org": fmt.Appendf(nil, `"org%d"`, id/3),
			"billing_day": fmt.Append(nil, recordtest.Monday.Day()), "monthly_cost": []byte(`"90"`), "tz": []byte(`"UTC"`),
		}
		if id == 1 {
			request.Claims["scope"] = []byte(`"read deep"`)
		}
		request.Context = map[string]json.RawMessage{"api_key": fmt.Appendf(nil, `"hunter2-%d"`, id%2)}
	}
	if w.random.IntN(4) == 0 {
		request.Body, _ = json.Marshal([]model.Operation{w.operation(), w.operation(), w.operation()}[:2+w.random.IntN(2)])
	} else {
		request.Body, _ = json.Marshal(w.operation())
	}
	router := w.routers[w.random.IntN(len(w.routers))]
	_, err := router.Serve(w.t.Context(), request, graph{w, overlap})
	testbed.Must(w.t, err)
}

const searchQuery = `query Search($n: Int) { products(first: $n) { name price } }`

var searchHash = fmt.Sprintf("%x", sha256.Sum256([]byte(searchQuery)))

func (w *world) operation() model.Operation {
	search := model.Operation{Query: searchQuery, Variables: fmt.Appendf(nil, `{"n":%d,"password":"hunter2"}`, 5+w.random.IntN(40))}
	switch w.random.IntN(10) {
	case 0:
		search.Extensions.PersistedQuery = model.PersistedQuery{Version: 1, ID: searchHash}
	case 1, 2:
		search.Query, search.Extensions.PersistedQuery = "", model.PersistedQuery{Version: 1, ID: searchHash}
	case 3:
		return model.Operation{Query: `mutation { a: login(password: "hunter2") b: login(password: "hunter2") }`}
	case 4:
		return model.Operation{Query: `{ hunter2 {{`}
	case 5:
		return model.Operation{Query: `{ me { friends { friends { name } } } }`}
	}
	return search
}

// graph answers every query with two products, from a fetch and an entity fetch.
type graph struct {
	*world
	overlap int
}

func (graph) Parse(_ int, o model.Operation) (*model.Document, *model.Outcome) {
	if strings.Contains(o.Query, "{{") {
		return nil, model.Reject(http.StatusBadRequest, "GRAPHQL_PARSE_FAILED", "syntax error")
	}
	document, root := &model.Document{Kind: "query"}, &model.Fetch{Subgraph: "catalog"}
	if strings.HasPrefix(o.Query, "mutation") {
		document.Kind = "mutation"
	}
	document.Plan = func() (*model.Plan, *model.Outcome) {
		return &model.Plan{
			Fetches: []*model.Fetch{root, {Subgraph: "pricing", After: root, Entities: 2}},
			Data: func(missing map[*model.Fetch]bool) json.RawMessage {
				if missing[root] {
					return []byte(`null`)
				}
				return []byte(`{"products":[{"name":"a","price":1},{"name":"b","price":2}]}`)
			},
		}, nil
	}
	return document, nil
}

func (g graph) Reach(string) {
	if g.overlap > 0 && g.random.IntN(3) == 0 {
		g.send(g.overlap - 1)
	}
}
