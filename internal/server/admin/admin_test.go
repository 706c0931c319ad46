package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"graphquota/internal/accounts"
	"graphquota/internal/accounts/remote/remotetest"
	"graphquota/internal/admission"
	"graphquota/internal/caller"
	"graphquota/internal/limiter"
	"graphquota/internal/observe/usage"
	"graphquota/internal/policy"
	"graphquota/internal/reply"
	"graphquota/internal/store/counter"
	"graphquota/internal/store/ledger"
	"graphquota/internal/store/memory"
	"graphquota/internal/store/valkey"
	"graphquota/internal/testbed"
)

const (
	quotas = `version: 1
callers: {account: org, trusted_proxies: 1}
store: {url: memory}
for_environment:
  allowance: {by: [account], rules: [{cost: 100, per: 1mo}]}
  everyone: {rules: [{requests: 100, per: 1s}]}
`
	withAccounts = quotas + "accounts: {records: true, grants: true, history: 30d}\n"
	launch       = `{"account": "acme", "quota": "allowance", "times": 5, "until": "2999-01-02T00:00:00Z", "reason": "launch"}`
)

// recordingSidecar notes what it is asked.
type recordingSidecar struct {
	Sidecar
	asked   limiter.Lookup
	resets  []limiter.Lookup
	away    bool
	tracker *usage.Tracker
}

func (s *recordingSidecar) Tracker() *usage.Tracker { return s.tracker }

func (*recordingSidecar) Replica() Replica { return Replica{Host: "here"} }

func (*recordingSidecar) Restate(context.Context, limiter.Lookup, *ledger.Statement) error {
	return nil
}

func (s *recordingSidecar) Balances(_ context.Context, lookup limiter.Lookup) limiter.Balances {
	s.asked = lookup
	return limiter.Balances{Lines: []limiter.BalanceLine{{Quota: "allowance", Shadow: true, Unavailable: true}}, Unknown: []string{}}
}

func (s *recordingSidecar) Reset(_ context.Context, lookup limiter.Lookup) ([]string, error) {
	if s.away {
		return nil, errors.New("timeout")
	}
	if lookup.Quota == "everyone" {
		return nil, nil
	}
	s.resets = append(s.resets, lookup)
	return []string{"allowance"}, nil
}

// document is the part of the OpenAPI document that the tests walk.
type document struct {
	Paths map[string]map[string]struct {
		Parameters []reference
		Responses  map[string]reference
	}
	Components struct {
		Parameters map[string]struct{ Name, In string }
	}
}

type reference struct {
	Ref string `json:"$ref"`
}

// rig checks every exchange against the OpenAPI document.
type rig struct {
	t        *testing.T
	sidecar  recordingSidecar
	service  *accounts.Service
	store    counter.Store
	handler  *handler
	token    string
	document document
	schemas  *jsonschema.Compiler
	// succeeded holds the routes that have answered with 200.
	succeeded map[string]bool
}

func newRig(t *testing.T, text string, commands *valkey.Store) *rig {
	p, err := policy.Parse("policy.yaml", []byte(text), policy.Options{})
	testbed.Must(t, err)
	logger := slog.New(slog.DiscardHandler)
	counts := memory.New(100)
	r := &rig{t: t, store: counts, service: accounts.New(accounts.Options{Logger: logger, Memory: counts}), token: "admin", schemas: jsonschema.NewCompiler(), succeeded: map[string]bool{}}
	r.sidecar.tracker = usage.NewTracker(time.Now())
	if r.service.Configure(p, commands); commands != nil {
		r.store = commands
	}
	t.Cleanup(func() { _ = r.service.Close(t.Context()) })
	r.handler = Handler(New(&r.sidecar, r.service, logger), NewAuthenticator(Tokens{Admin: "admin", Viewer: "viewer"})).(*handler)

	// Users must allow for new members. Here, a member that the document lacks is a fault.
	closed := strings.ReplaceAll(string(openAPI), `"properties":`, `"unevaluatedProperties": false, "properties":`)
	tree, err := jsonschema.UnmarshalJSON(strings.NewReader(closed))
	testbed.Must(t, errors.Join(err, json.Unmarshal(openAPI, &r.document), r.schemas.AddResource("openapi.json", tree)))
	r.schemas.AssertFormat()
	return r
}

func (r *rig) conforms(pointer string, body []byte) {
	r.t.Helper()
	schema, err := r.schemas.Compile("openapi.json" + pointer + "/content/application~1json/schema")
	testbed.Must(r.t, err)
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(body))
	if err = errors.Join(err, schema.Validate(value)); err != nil {
		r.t.Errorf("%.300s does not conform to %s: %v", body, pointer, err)
	}
}

// expect sends "METHOD PATH BODY", and wants a status and a reply that contains some text.
func (r *rig) expect(call string, status int, text string) {
	r.t.Helper()
	method, rest, _ := strings.Cut(call, " ")
	target, body, _ := strings.Cut(rest, " ")
	request, recorded := httptest.NewRequest(method, "/admin/"+target, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+r.token)
	r.handler.ServeHTTP(recorded, request)
	if recorded.Code != status || !strings.Contains(recorded.Body.String(), text) {
		r.t.Errorf("%.200s:\n got %d %.600s\nwant %d and %s", call, recorded.Code, recorded.Body, status, text)
	}

	_, pattern := r.handler.mux.Handler(request)
	_, path, isRoute := strings.Cut(pattern, " ")
	if !isRoute || strings.HasPrefix(recorded.Header().Get("Content-Type"), "text/csv") {
		return
	}
	operation := "#/paths/" + strings.NewReplacer("/", "~1", "{", "%7B", "}", "%7D").Replace(path) + "/" + strings.ToLower(method)
	switch response, described := r.document.Paths[path][strings.ToLower(method)].Responses[strconv.Itoa(recorded.Code)]; {
	case !described:
		r.t.Errorf("the document has no status %d for %s", recorded.Code, pattern)
	case recorded.Code != http.StatusOK:
		r.conforms(response.Ref, recorded.Body.Bytes())
	default:
		r.succeeded[pattern] = true
		if r.conforms(operation+"/responses/200", recorded.Body.Bytes()); body != "" {
			r.conforms(operation+"/requestBody", []byte(body))
		}
	}
}

func (r *rig) use(account string, daysAgo int) (day string) {
	arrived := time.Now().UTC().AddDate(0, 0, -daysAgo)
	r.store.Record(time.Now(), counter.Entry{
		Rule: counter.HistoryRule(30 * 24 * time.Hour), Subject: policy.AccountKey(account), Account: account, At: arrived.UnixMicro(), Amount: 1, Cost: 7, Refused: 2,
	})
	if shared, ok := r.store.(*valkey.Store); ok {
		testbed.Must(r.t, shared.Backlog().Flush(r.t.Context()))
	}
	return arrived.Format(time.DateOnly)
}

func TestTheDocumentHasExactlyTheRoutesAndTheirParameters(t *testing.T) {
	var served, described []string
	for _, r := range routes {
		served = append(served, fmt.Sprint(r.method, r.path, slices.Sorted(slices.Values(r.parameters))))
	}
	doc := newRig(t, quotas, nil).document
	for path, operations := range doc.Paths {
		for method, operation := range operations {
			var names []string
			for _, p := range operation.Parameters {
				if parameter := doc.Components.Parameters[strings.TrimPrefix(p.Ref, "#/components/parameters/")]; parameter.In != "path" {
					names = append(names, parameter.Name)
				}
			}
			slices.Sort(names)
			described = append(described, fmt.Sprint(strings.ToUpper(method), path, names))
		}
	}
	slices.Sort(served)
	if slices.Sort(described); !slices.Equal(served, described) {
		t.Errorf("served:\n%s\ndescribed:\n%s", strings.Join(served, "\n"), strings.Join(described, "\n"))
	}
}

func TestEveryRouteDoesItsJobAsDescribed(t *testing.T) {
	r := newRig(t, withAccounts, remotetest.Open(t, testbed.StartValkey(t).Address))
	r.expect("GET usage?top=3", 200, `"shadow_refusals":[]`)
	seen := admission.Result{Time: time.Now()}
	seen.Ticket.Caller, seen.Code = caller.Caller{ID: "al", Account: "Initech", Tier: "pro", Address: "192.0.2.1"}, reply.RateLimited
	r.sidecar.tracker.Observe(&seen)
	r.expect("GET usage?by=account", 200, `"refusals":[{"account":"Initech","count":1`)
	r.expect("GET usage?by=range&quota=allowance", 200, `"refusals":[]`)
	r.expect("GET activity?account=Initech", 200, `"refusals":[{"who":{"kind":"caller","name":"al"},"code":"RATE_LIMITED","count":1`)
	r.expect("GET names?search=TECH", 200, `{"matches":[{"kind":"account","name":"Initech"}],"total":1}`)
	r.expect("GET balances?account=acme&tier=pro&context=key=a=b&claim=n=2&claim=n=1&ip=2001:db8::1", 200, `"balances"`)
	if c := r.sidecar.asked.Caller; c.Account != "acme" || c.Tier != "pro" || c.Address != "2001:db8::/64" || c.ContextValue("key").Digest == "" || !slices.Equal(c.Claim("n"), []string{"1", "2"}) {
		t.Errorf("the sidecar was asked about %+v", c)
	}

	r.expect("PUT grants/launch "+launch, 200, `"id":"launch"`)
	r.expect(`POST grants {"ip": "203.0.113.0/24", "block": true}`, 200, `"id":"g-`)
	r.expect("GET grants/launch", 200, `"times":5`)
	r.expect("GET grants?limit=1", 200, `"total":2,"next":"g-`)
	r.expect("GET grants?search=LAUN&account=acme&quota=allowance", 200, `"total":1}`)
	const contract = `[{"id": "contract", "account": "acme", "quota": "allowance", "limits": {"cost/1mo": 9000000}}]`
	r.expect("PUT sets/billing?dry_run=true "+contract, 200, `"added":1`)
	r.expect("PUT sets/billing "+contract, 200, `"added":1`)
	r.expect("GET export/grants?set=billing", 200, `{"grants":[{"id":"contract","account":"acme","quota":"allowance","limits":{"cost/1mo":9000000},"set":"billing"`)
	r.expect(`POST import/grants {"grants": [{"caller": "web", "block": true}]}`, 200, `"added":1,"changed":0,"removed":0`)
	r.expect(`DELETE grants/launch {"reason": "over"}`, 200, `"id":"launch"`)
	r.expect("GET grants/launch", 404, "no grant")
	r.expect("DELETE grants/launch", 404, "no grant")

	r.expect(`POST reset?account=acme&context=key=hidden&reason=goodwill {"quota": "allowance"}`, 200, `"reset_quotas":["allowance"]`)
	if len(r.sidecar.resets) != 1 || r.sidecar.resets[0].Quota != "allowance" {
		t.Errorf("the sidecar reset %+v", r.sidecar.resets)
	}
	long := strings.Repeat("a", 201)
	if r.expect("GET balances?account="+long, 200, ""); r.sidecar.asked.Caller.Account != caller.AccountName(long) {
		t.Errorf("the sidecar was asked about %+v", r.sidecar.asked.Caller)
	}
	r.expect("GET audit?limit=1", 200, `"action":"reset","reason":"goodwill","by":"admin","reset":{"account":"acme","keys":["context.key"],"quotas":["allowance"],"replica":"here"}}],"next":`)
	r.expect("GET audit?search=over", 200, `"action":"remove","reason":"over"`)

	hash := strings.Repeat("9f", 32)
	r.expect(`PUT accounts/a%2Fb {"tier": "pro", "claims": {"day": 15}, "keys": [{"name": "ci", "sha256": "`+hash+`"}]}`, 200, `"account":"a/b"`)
	r.expect(`PUT accounts/other {"keys": [{"name": "ci", "sha256": "`+hash+`"}]}`, 400, "is a key of the account")
	r.expect(`PATCH accounts/a%2Fb {"tier": "team", "remove": ["claims.day"]}`, 200, `"tier":"team","keys":[{"name":"ci"`)
	r.expect("GET audit?kind=record&limit=1", 200, `"replaced":{"record":{"account":"a/b","tier":"pro"`)
	r.expect("GET accounts?search=A/B/CI&tier=team", 200, `"total":1`)
	r.expect(`PUT accounts [{"account": "acme"}]`, 400, "force")
	r.expect(`PUT accounts?force=true [{"account": "acme"}]`, 200, `"added":1,"changed":0,"removed":1`)
	r.expect("GET export/accounts", 200, `{"accounts":[{"account":"acme"`)
	r.expect("GET accounts/acme", 200, `"updated"`)
	r.expect("DELETE accounts/acme?reason=gone", 200, `"account":"acme"`)
	r.expect("GET accounts/acme", 404, "no record")

	r.expect("GET export/history", 200, "[\n]")
	first, second := r.use("=acme", 3), r.use("=acme", 2)
	r.use("=acme", 1)
	r.expect("GET history?account=%3Dacme&from="+second+"&to="+second, 200, `{"days":[{"day":"`+second+`","requests":1,"cost":7,"refused":2}]}`)
	r.expect("GET history?account=nobody", 200, `{"days":[]}`)
	r.expect("GET export/history", 200, `"account":"=acme"`)
	r.expect("GET export/history?format=csv&to="+second, 200, "refused\n"+first+",'=acme,1,7,2\n"+second+",'=acme,1,7,2\n")

	now, month := time.Now().UTC(), r.service.Policy().BilledRules()[0]
	unwritten := ledger.Unwritten{Process: "p", Stopped: now, Number: 1, Total: 1}
	unwritten.Entry = counter.Entry{Rule: month, Subject: "=acme", Account: "=acme", At: now.UnixMicro(), Amount: 130}
	for _, added := range []string{"1", "0"} {
		r.expect(`POST import/usage {"entries": ["`+unwritten.Text()+`"]}`, 200, `{"entries":1,"added":`+added+`}`)
	}
	start, end := month.Calendar.Window(now)
	r.expect("GET statements?account=%3Dacme&from="+end.Format(time.DateOnly), 200, `"limit":100,"used":130,"over":30,"forgiven":0,"final":false`)
	r.expect("GET statements?format=csv", 200,
		",'=acme,allowance,allowance.cost.1mo,cost,"+start.Format(time.RFC3339)+","+end.Format(time.RFC3339)+",100,130,30,0,false,false\n")
	r.expect("GET statements?to="+now.Format(time.DateOnly), 200, "[\n]")
	r.expect("GET statements?account=nobody", 200, "[\n]")
	r.expect("GET status", 200, `"loaded":true,"count":3`)
	r.expect("GET openapi.json", 200, `"openapi":"3.1.0"`)
	if len(r.succeeded) != len(routes) {
		t.Errorf("only these routes were tried: %q", slices.Sorted(maps.Keys(r.succeeded)))
	}
}

func TestBadRequestsNameTheFieldAndChangeNothing(t *testing.T) {
	r := newRig(t, withAccounts, nil)
	for call, field := range map[string]string{
		"GET usage?by=ip": "by", "GET usage?quota=nope": "quota", "GET usage?quota=allowance&subgraph=a": "subgraph",
		"GET activity": "account", "GET activity?account=a&caller=b": "account", "POST reset?caller=a&rule=cost/1mo": "rule",
		"POST reset?caller=a&rule=allowance.cost.1d": "rule", "POST reset?caller=a&quota=everyone&rule=allowance.cost.1mo": "rule",
		"GET usage?top=0": "top", "GET balances": "caller", "GET balances?ip=nowhere": "ip", "GET balances?caller=a&claim=b": "claim",
		"GET balances?caller=a&context=k=1&context=k=2": "context", "GET balances?caller=a&quota=nope": "quota", "GET balances?caller=%zz": "query",
		"POST reset?caller=a&quota=nope": "quota", "POST reset?caller=a&quota=": "quota", "POST reset?caller=a&quota=everyone": "quota",
		`POST reset?caller=a {"qouta": "allowance"}`: "qouta", "POST reset?caller=a&reason=" + strings.Repeat("r", 501): "reason",
		"POST reset?caller=a&qouta=allowance": "qouta", "POST reset?caller=&account=a": "caller", "POST reset?caller=a&caller=b": "caller",
		`POST reset?caller=a {"quota": null}`: "quota", `POST reset?caller=a {"quota": "allowance", "quota": ""}`: "body",
		`POST reset?caller=a&quota=everyone {"quota": "allowance"}`: "quota", "POST reset?anonymous=false": "anonymous",
		"POST reset?account=a%C2%A0": "account", "POST reset?account=a&context=key=": "context", "GET usage?tpo=1": "tpo",
		"PUT sets/s?dry_run=false&dry_run=true []": "dry_run", "GET export/grants?set=": "set", "GET export/history?from=": "from",
		"GET grants?limit=1001": "limit", "GET grants?acount=a": "acount", "GET grants?ip=x": "ip", "GET audit?after=x": "after",
		"PUT grants/a%20b " + launch: "id", `PUT grants/a {"id": "b"}`: "id", "PUT grants/a": "body",
		"PUT sets/s?dry_run=maybe []": "dry_run", "PUT sets/a%20b []": "set", "PUT sets/s {}": "grants",
		"PUT sets/s [" + launch + `, {"account": "a", "quota": "nope", "times": 2}]`: "grants[1].quota",
		"GET history": "account", "GET history?account=a&from=2027-02-30": "from", "GET history?account=a&from=2027-02-02&to=2027-02-01": "from",
		"GET export/history?to=1/2/2027": "to", "GET export/history?format=xls": "format",
		"GET statements?account=": "account", "GET statements?from=soon": "from", "POST import/usage {}": "body",
		`POST import/usage {"entries": ["graphquota-use-1.e30"]}`: "entries[0]",
	} {
		r.expect(call, 400, `"problems":[{"field":"`+field+`"`)
	}
	r.expect("PUT grants/a "+launch+strings.Repeat(" ", maxBody), 413, "body: is larger than")
	r.expect("PATCH grants/a", 405, "use GET or PUT or DELETE")
	r.expect("GET nothing", 404, "no such route")
	r.expect("GET audit", 200, `{"entries":[]}`)
	if len(r.sidecar.resets) > 0 {
		t.Errorf("the sidecar reset %+v", r.sidecar.resets)
	}
}

func TestEveryRouteNeedsATokenAndAViewerChangesNothing(t *testing.T) {
	r := newRig(t, withAccounts, nil)
	r.expect("PUT grants/x "+launch, 200, "")
	r.expect("PUT accounts/x {}", 200, "")
	for _, route := range routes {
		call := route.method + " " + strings.NewReplacer("/admin/", "", "{id}", "x", "{set}", "x", "{name}", "x").Replace(route.path)
		if slices.Contains(route.parameters, "account") {
			call += "?account=acme"
		}
		for _, r.token = range []string{"", "guess", "admin "} {
			r.handler.auth = NewAuthenticator(r.handler.auth.Tokens) // So many wrong tokens would be slowed down.
			r.expect(call, 401, "missing or wrong")
		}
		if r.token = "viewer"; route.method == http.MethodGet {
			r.expect(call, 200, "")
		} else {
			r.expect(call+" "+launch, 403, "cannot change anything")
		}
	}
	r.handler.auth.Viewer, r.token = "", ""
	r.expect("GET usage", 401, "missing or wrong")
	r.handler.auth.Tokens, r.token = Tokens{Viewer: "viewer"}, "viewer"
	r.expect("GET usage", 404, "the admin API is off")
}

func TestAFeatureThatIsOffSaysHowToTurnItOn(t *testing.T) {
	r := newRig(t, quotas, nil)
	for _, call := range []string{"GET grants", "GET grants/a", "PUT grants/a " + launch, "DELETE grants/a", "PUT sets/s []", "GET export/grants", "GET audit"} {
		r.expect(call, 404, "set accounts.grants")
	}
	for _, call := range []string{"GET accounts", "GET accounts/a", "PUT accounts/a {}", "DELETE accounts/a", "PUT accounts []", "GET export/accounts"} {
		r.expect(call, 404, "set accounts.records")
	}
	r.expect("GET history?account=a", 404, "set accounts.history")
	r.expect("GET export/history?format=csv", 404, "set accounts.history")
	r.expect("GET statements", 404, "set accounts.history")
	r.expect("POST reset?caller=a", 200, "allowance")
	r.expect("GET status", 200, "{}")
}

func TestWhileTheStoreIsAwayGrantsAreListedAndNothingChanges(t *testing.T) {
	server := testbed.StartValkey(t)
	r := newRig(t, withAccounts, remotetest.Open(t, server.Address))
	r.expect("PUT grants/launch "+launch, 200, "")
	server.Kill()
	r.sidecar.away = true
	r.expect("GET grants", 200, `"id":"launch"`)
	r.expect("GET export/grants", 200, `"id":"launch"`)
	testbed.Eventually(t, "the grants to be out of date", func() bool { return !r.handler.api.StaleSince().IsZero() })
	r.expect("GET grants", 200, `"stale_since":"`)
	for _, call := range []string{"PUT grants/a " + launch, "DELETE grants/launch", "GET audit", "GET history?account=a", "GET export/history?format=csv", "GET statements", "POST reset?caller=a"} {
		r.expect(call, 503, "")
	}
	newRig(t, withAccounts, remotetest.Open(t, server.Address)).expect("GET export/grants", 503, "not yet loaded")
}

func TestAnExportThatFailsMidwayBreaksTheConnection(t *testing.T) {
	store := testbed.StartValkey(t)
	r := newRig(t, withAccounts, remotetest.Open(t, store.Address))
	r.use(strings.Repeat("a", 10_000), 5)
	store.Do("HSET", "test:v1:{history-0}:."+time.Now().UTC().Format(time.DateOnly), "acme", "no sums")
	server := httptest.NewServer(r.handler)
	defer server.Close()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+"/admin/export/history?format=csv", nil)
	testbed.Must(t, err)
	request.Header.Set("Authorization", "Bearer admin")
	response, err := server.Client().Do(request)
	testbed.Must(t, err)
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("read %d bytes with status %d and the error %v, want a broken reply", len(body), response.StatusCode, err)
	}
}
