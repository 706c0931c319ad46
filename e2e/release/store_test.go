package release

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
)

// accounts has the claims of each account in the dump, and how often it has sent the query prices.
var accounts = map[string]struct {
	claims   object
	requests int
}{
	"acme":     {object{"tier": "free"}, 3},
	"globex":   {object{"tier": "pro", "billing_day": 15}, 4},
	"initech":  {object{"tier": "enterprise", "billing_day": 31, "monthly_cost": 5000}, 2},
	"umbrella": {object{"tier": "pro", "region": "eu"}, 1},
	"hooli":    {object{"tier": "free"}, 6}, // The last of these is refused.
}

// routerOf sends the requests of one user of an account. Each router needs a name of its own.
func routerOf(t *testing.T, account, name string) *router {
	r := newRouter(t, everyStage(t), account+"-"+name)
	r.claims = object{"azp": account + "-user", "org": account}
	maps.Copy(r.claims, accounts[account].claims)
	return r
}

// ask sends the query prices, and returns its refusal, or "" once it has been answered.
func (r *router) ask(s *sidecar) string {
	if refusal := refusalIn(r.t, r.send(s, arrives(prices)[0])); refusal != "" {
		return refusal
	}
	r.sendAll(s, runsPrices, leaves(200))
	return ""
}

func spendAsEveryAccount(s *sidecar, name string) {
	for _, account := range slices.Sorted(maps.Keys(accounts)) {
		r := routerOf(s.t, account, name)
		for range accounts[account].requests {
			r.ask(s)
		}
	}
}

// balances returns what each account has left.
func (s *sidecar) balances() object {
	all := object{}
	for account, a := range accounts {
		lookup := url.Values{"account": {account}, "caller": {account + "-user"}, "subgraph": {"catalog"}, "tier": {a.claims["tier"].(string)}}
		for claim, value := range a.claims {
			if claim != "tier" {
				lookup.Add("claim", fmt.Sprint(claim, "=", value))
			}
		}
		all[account] = s.remaining(lookup.Encode())
	}
	return all
}

// accountData returns the balances, the grants, the audit log and the history.
func (s *sidecar) accountData() object {
	get := func(route string) any { return s.admin(http.MethodGet, route, "") }
	return object{"balances": s.balances(), "grants": get("export/grants"), "audit": get("audit"), "history": mask(get("export/history?format=json"), "day", "from", "to")}
}

// receiver is a webhook's receiver, which keeps the data of each event by its id.
type receiver struct {
	url    string
	events sync.Map
}

func startReceiver(t *testing.T, status int) *receiver {
	r := new(receiver)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if body, err := io.ReadAll(request.Body); err == nil {
			r.events.Store(request.Header.Get("webhook-id"), string(body))
		}
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

func (r *receiver) variable() string { return "BILLING_URL=" + r.url }

// await returns the events, once there are as many as the dump has.
func (r *receiver) await(s *sidecar) object {
	const pendingEvents = 3
	events := object{}
	s.Await("the events", func() bool {
		for id, body := range r.events.Range {
			events[id.(string)] = mask(parse(s.t, body.(string)), "timestamp")
		}
		return len(events) >= pendingEvents
	})
	return events
}

// filledDump fills a store through the sidecar, and returns its dump. It pins what the sidecar reported
// before the dump, so the expected values do not depend on how the dump is restored.
func filledDump(t *testing.T) string {
	filling.Do(func() {
		shared, billing := startStore(t, accountsACL), startReceiver(t, http.StatusServiceUnavailable)
		s := serve(t, "plans", shared.url, billing.variable())
		s.admin(http.MethodPut, "grants/launch", `{"account":"acme","quota":"allowance","times":5,"until":"2999-01-01T00:00:00Z","reason":"launch week"}`)
		s.admin(http.MethodPut, "sets/billing", readFile(t, inputs, "contracts.json"))
		s.admin(http.MethodPut, "grants/unpaid", `{"account":"vandelay","block":true,"reason":"invoice 1042, \"overdue\" in €"}`)
		s.admin(http.MethodPost, "grants", `{"ip":"198.51.100.0/24","block":true,"reason":"scraping"}`)
		s.admin(http.MethodPut, "grants/mistake", `{"caller":"acme-user","block":true}`)
		s.admin(http.MethodDelete, "grants/mistake?reason=the+wrong+caller", "")
		routerOf(t, "umbrella", "before-its-reset").ask(s)
		s.admin(http.MethodPost, "reset?account=umbrella&quota=allowance&reason=goodwill", "")
		spendAsEveryAccount(s, "dumped")
		routerOf(t, "globex", "still-running").sendAll(s, arrives(prices), planned(prices, "catalog"), tries("catalog", 0))
		events := billing.await(s)
		s.stop()

		s = serve(t, "plans", shared.url, billing.variable())
		pin(t, "store/data", s.accountData())
		pin(t, "store/events", events)
		s.stop()
		filled = takeDump(t, shared)
	})
	return filled
}

var (
	filling sync.Once
	filled  string
)

func TestAReleasedStoreOpensWhole(t *testing.T) {
	shared, billing := restoredStore(t), startReceiver(t, http.StatusOK)
	// The second start shows that whatever the first one migrated can be migrated again.
	for range 2 {
		s := serve(t, "plans", shared.url, billing.variable())
		requirePinned(t, "store/data", s.accountData())
		requirePinned(t, "store/events", billing.await(s))
		s.stop()
	}
}

func TestAnUpgradeHandsOutNoFreshAllowance(t *testing.T) {
	s := serve(t, "plans", restoredStore(t).url, startReceiver(t, http.StatusOK).variable())
	for account, want := range map[string]string{
		"acme": "", "globex": "", "initech": "", "umbrella": "", "hooli": "429 RATE_LIMITED", "vandelay": "403 CALLER_BLOCKED",
	} {
		if got := routerOf(t, account, "upgraded").ask(s); got != want {
			t.Errorf("%s got the refusal %q, want %q", account, got, want)
		}
	}
	pin(t, "store/after-a-request", s.balances())
}

// A key is made of a rule's ID and a subject. If either changed, an upgrade would forget what was used.
func TestKeysAreNamedAsReleased(t *testing.T) {
	shared := startStore(t, countsACL)
	s := serve(t, "rule-ids", shared.url)
	for i, claims := range []object{
		{"azp": "acme", "tier": "pro", "org": 42, "groups": []string{"b", "a"}, "app": object{"plan": "gold"}, "scope": "read write"},
		{"azp": "a|b {c} 100% é~"},
		{"azp": strings.Repeat("long", 60)},
		nil,
	} {
		r := newRouter(t, everyStage(t), fmt.Sprint("request", i))
		r.claims = claims
		r.sendAll(s, arrives(listed), tries("catalog", 2))
	}
	layouts := object{}
	for _, key := range shared.Keys() {
		if key != replicasKey { // The first heartbeat may still be on its way.
			layouts[key] = shared.Text("TYPE", key)
		}
	}
	pin(t, "store/keys", layouts)
}
