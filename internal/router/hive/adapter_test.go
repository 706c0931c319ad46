package hive

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/accounts/mirror"
	"graphquota/internal/admission"
	"graphquota/internal/caller"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/limiter"
	"graphquota/internal/overload"
	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
	"graphquota/internal/router"
	"graphquota/internal/router/coprocessor"
	"graphquota/internal/store/memory"
)

type object = map[string]any

var epoch = time.Unix(1_800_000_000, 0)

// answer is a reply as the router reads it.
type answer struct {
	Version int
	Control json.RawMessage
	Headers map[string][]string
	Body    json.RawMessage
	Context map[string]json.RawMessage
}

func (r answer) status() int {
	control := struct{ Break int }{200}
	_ = json.Unmarshal(r.Control, &control) // "continue" leaves the default.
	return control.Break
}

// rig is an adapter on a stopped clock, its monitor, and its verifier of tokens.
type rig struct {
	testing.TB
	*coprocessor.Shell
	router.NoMonitor
	calls         int
	missing, gaps []string
	policy        *policy.Policy
	grants        *grants.Manager
}

func (r *rig) Miswired(setting string) { r.missing = append(r.missing, setting) }

// Verify takes any token for the id of its caller.
func (r *rig) Verify(_ context.Context, authorization string, _, _ time.Time) (jsonscan.Value, caller.Reason) {
	if authorization == "Bearer pending" {
		return nil, caller.KeyPending
	}
	if authorization == "Bearer panic" {
		panic("the verifier has failed")
	}
	return fmt.Appendf(nil, `{"sub":%q}`, strings.TrimPrefix(authorization, "Bearer ")), ""
}

func newRig(t testing.TB, text string) *rig {
	t.Helper()
	loaded, err := config.Parse("policy.yaml", []byte("version: 1\n"+text), policy.Options{})
	if err != nil {
		t.Fatal(err)
	}
	r, counts := &rig{TB: t, policy: loaded.Policy, grants: grants.NewManager(mirror.NewMemory())}, memory.New(1000)
	if err := r.grants.Refresh(t.Context(), epoch); err != nil {
		t.Fatal(err)
	}
	engine := admission.New(loaded, admission.Options{Options: limiter.Options{Instance: counts, Environment: counts, Grants: r.grants.Set}, Tokens: r})
	r.Shell = NewAdapter(coprocessor.Options{Engine: engine, Monitor: r}, func(parts string) { r.gaps = append(r.gaps, parts) })
	return r
}

func (r *rig) answer(payload []byte, unread error) (got answer) {
	r.Helper()
	text, err := r.Reply(context.Background(), router.Call{Now: epoch, Payload: payload, Unread: unread}, nil)
	if err != nil || json.Unmarshal(text, &got) != nil || got.Version != 1 || got.Control == nil {
		r.Fatalf("got %s and %v for %s", text, err, payload)
	}
	return got
}

// send makes a call with a new id, as the router does.
func (r *rig) send(stage Stage, call object) answer {
	r.Helper()
	r.calls++
	call["version"], call["stage"], call["id"] = 1, stage.String(), fmt.Sprint("call-", r.calls)
	for _, key := range []string{"context", "headers"} {
		if call[key] == nil {
			call[key] = object{}
		}
	}
	payload, _ := json.Marshal(call)
	return r.answer(payload, nil)
}

func (r *rig) expect(status int, stage Stage, call object) answer {
	r.Helper()
	got := r.send(stage, call)
	if got.status() != status {
		r.Errorf("%v: got %d %s, want %d", call, got.status(), got.Body, status)
	}
	return got
}

func ask(query string, headers ...string) object {
	lines := map[string][]string{}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		lines[name] = append(lines[name], value)
	}
	return object{"body": object{"query": query, "variables": object{}}, "headers": lines}
}

func limit(rules string) string {
	return "callers: {trusted_proxies: 1, jwt: {jwks: 'https://issuer.invalid', issuer: i, audience: a}}\nfor_instance: {q: {by: [caller], rules: [" + rules + "]}}\n"
}

var oneRequest = limit("{requests: 1, per: 1h}")

func TestEveryRecordedCallGetsAReply(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.jsonl")
	r := newRig(t, limit("{cost: 100000, per: 1h}"))
	for _, file := range files {
		text, _ := os.ReadFile(file)
		for line := range strings.Lines(string(text)) {
			call := jsonscan.Value(line).Get("call")
			r.calls++
			// Only one recorded operation on a WebSocket has a size in a variable.
			hidden := strings.Contains(line, `"graphql.analysis"`) && strings.Contains(line, "$n")
			if got := r.answer(call, nil); !IsStage(router.StageOf(call)) || (got.status() == 200) == hidden {
				t.Errorf("got %d %s for %s", got.status(), got.Body, line)
			}
		}
	}
	// The calls were recorded with a coprocessor that marked no upgrade.
	if r.calls < 50 || slices.ContainsFunc(r.missing, func(setting string) bool { return setting != RouterRequest.Path() }) {
		t.Errorf("%d calls were read, and they lacked %v", r.calls, r.missing)
	}
}

func TestTheTokenIsReadAsTheRouterReadsIt(t *testing.T) {
	r := newRig(t, oneRequest)
	r.expect(200, GraphQLRequest, ask("{a}", "authorization: Bearer acme"))
	for _, spelling := range []string{"Beareracme", "Bearer\tacme", "Bearer   acme "} {
		r.expect(429, GraphQLRequest, ask("{a}", "authorization: "+spelling, "authorization: Bearer other"))
	}
	r.expect(200, GraphQLRequest, ask("{a}", "authorization: bearer acme"))
	r.expect(429, GraphQLRequest, ask("{a}", "authorization: Basic x", "authorization: Bearer other"))
}

func TestATokenThatAwaitsItsKeyIsNotAnonymous(t *testing.T) {
	pending := ask("{a}", "authorization: Bearer pending")
	newRig(t, oneRequest).expect(429, GraphQLRequest, pending)
	shadow := newRig(t, oneRequest+"store: {url: memory}\naccounts: {grants: true}\nmode: shadow")
	shadow.expect(200, GraphQLRequest, pending)
	if _, err := shadow.grants.Put(t.Context(), epoch, shadow.policy, grants.Grant{Caller: "acme", Block: true, Reason: "abuse"}); err != nil {
		t.Fatal(err)
	}
	shadow.expect(429, GraphQLRequest, pending)
}

func TestARequestOverHTTPIsChargedOnce(t *testing.T) {
	r := newRig(t, limit("{requests: 2, per: 1h}"))
	for range 2 {
		analysis := ask("{a}")
		analysis["context"] = r.expect(200, GraphQLRequest, ask("{a}")).Context
		r.expect(200, GraphQLAnalysis, analysis)
	}
	if got := r.expect(429, GraphQLRequest, ask("{a}")); got.Headers["retry-after"] == nil || got.Headers["content-type"] == nil {
		t.Errorf("a refusal has the headers %v", got.Headers)
	}
}

func TestAHiddenVariableIsRefusedOnlyIfThePriceMatters(t *testing.T) {
	const sized = "query($n: Int = 1) { a(first: $n) { b } }"
	r := newRig(t, limit("{cost: 100, per: 1h}"))
	r.expect(400, GraphQLAnalysis, ask(sized))
	r.expect(200, GraphQLAnalysis, ask("query($id: ID) { a(id: $id) { b } }"))
	r.expect(200, GraphQLRequest, ask(sized))
	newRig(t, oneRequest+"caps: {depth: 5}").expect(200, GraphQLAnalysis, ask(sized))
	newRig(t, limit("{cost: 100, per: 1h}")+"mode: shadow").expect(200, GraphQLAnalysis, ask(sized))
}

func TestOnlyABodyThatTheWiringLeftOutIsAdmittedUnpriced(t *testing.T) {
	r := newRig(t, limit("{cost: 100, per: 1h}")+"caps: {depth: 5}")
	r.expect(200, GraphQLRequest, object{})
	r.expect(400, GraphQLRequest, ask("{"))
	r.expect(400, GraphQLRequest, object{"body": object{}})
	if want := []string{GraphQLRequest.setting("body")}; !slices.Equal(r.missing, want) {
		t.Errorf("reported %q, want %q", r.missing, want)
	}
}

func TestAResponseFreesRefundsAndReports(t *testing.T) {
	r := newRig(t, limit("{cost: 100, per: 1h}, {concurrent: 1}")+"cost: {refund: true}\nresponses: {cost: extensions}")
	const query = "{ a(first: 60) { b } }"
	for range 3 {
		admitted := r.expect(200, GraphQLRequest, ask(query))
		r.expect(429, GraphQLRequest, ask("{ __typename }"))
		got := r.expect(200, GraphQLResponse, object{
			"context": admitted.Context, "status_code": 200, "headers": object{"set-cookie": []string{"a", "b"}},
			"body": `{"data":{"a":[{"b":1},{"b":2}]},"extensions":{"theirs":1}}`,
		})
		if body := jsonscan.Value(got.Body).Text(); !strings.Contains(body, `]},"extensions":{"theirs":1,"cost":{"estimated":60,"actual":2,`) {
			t.Errorf("got the body %s", body)
		}
		if len(got.Headers["set-cookie"]) != 2 || got.Headers["ratelimit"] == nil || !slices.Equal(got.Headers["query-cost"], []string{"60"}) {
			t.Errorf("got the headers %v", got.Headers)
		}
	}
}

// The router runs a mutation, and only then finds that the client accepts no JSON.
func TestAnErrorAfterTheWorkRefundsNothing(t *testing.T) {
	r := newRig(t, limit("{cost: 100, per: 1h}")+"cost: {refund: true}")
	admitted := r.expect(200, GraphQLRequest, ask("{ a(first: 60) { b } }"))
	r.send(GraphQLResponse, object{"context": admitted.Context, "status_code": 415, "body": `{"errors":[{"message":"no"}]}`})
	r.expect(429, GraphQLRequest, ask("{ a(first: 60) { b } }"))
}

func TestCallsThatAreNotReadOrThatPanic(t *testing.T) {
	enforced, shadow := newRig(t, oneRequest), newRig(t, oneRequest+"mode: shadow")
	for stage, want := range map[Stage][2]int{GraphQLRequest: {429, 400}, GraphQLAnalysis: {429, 400}, GraphQLResponse: {200, 200}} {
		for i, unread := range []error{overload.ErrBusy, overload.ErrTooLarge} {
			cut := fmt.Appendf(nil, `{"version":1,"stage":%q,"body":{"que`, stage)
			if got := enforced.answer(cut, unread).status(); got != want[i] {
				t.Errorf("%s, %v: got %d, want %d", stage, unread, got, want[i])
			}
			if got := shadow.answer(cut, unread); got.status() != 200 || (got.Context[KeyAdmitted] != nil) != (stage == GraphQLRequest) {
				t.Errorf("%s in shadow mode: got %+v", stage, got)
			}
		}
	}
	if got := enforced.expect(200, GraphQLRequest, ask("{a}", "authorization: Bearer panic")); got.Context[KeyAdmitted] == nil {
		t.Error("a request that went on after a panic would be charged again")
	}
}

func TestWhatCannotBeEnforcedIsReported(t *testing.T) {
	r := newRig(t, "for_instance: {a: {by: [caller], rules: [{requests: 9, per: 1h}]}, b: {rules: [{fetches: 1, per: 1h}]}}")
	r.expect(200, GraphQLRequest, ask("{a}"))
	r.expect(200, GraphQLRequest, ask("{a}", "authorization: Bearer acme"))
	if want := []string{`quota "b"`, `callers, quota "b"`}; !slices.Equal(r.gaps, want) {
		t.Errorf("got %q, want %q", r.gaps, want)
	}
}

func FuzzReply(f *testing.F) {
	f.Add(`{"version":1,"stage":"graphql.request","headers":{"authorization":["Bearer a"]},"body":{"query":"{a}"},"context":{}}`)
	f.Add(`{"version":1,"stage":"graphql.response","headers":{},"body":"{}","context":{"graphquota::request":{},"graphquota::extensions":{"cost":1},"graphquota::headers":{"a":"b"}}}`)
	r := newRig(f, limit("{cost: 100, per: 1h}")+"cost: {refund: true}\nresponses: {cost: extensions, quotes: true}")
	f.Fuzz(func(t *testing.T, payload string) {
		if text, err := r.Reply(t.Context(), router.Call{Now: time.Now(), Payload: []byte(payload)}, nil); err == nil && !json.Valid(text) {
			t.Errorf("got %s", text)
		}
	})
}
