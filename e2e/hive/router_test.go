//go:build hive

package hive

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"graphquota/internal/testbed"
)

const (
	names = "{ products(first: 2) { name } }"
	// store is replaced by the run's own.
	store = "store: {url: 'redis://replaced.invalid'}\n"
)

// callers is a quota for each caller.
func callers(rules string) string {
	return store + "for_environment: {callers: {by: [caller], rules: [" + rules + "]}}\n"
}

// hourly is a rule whose window slides, so that no test depends on the time of day.
func hourly(unit string, limit int) string {
	return fmt.Sprintf("{%s: %d, per: 1h, algorithm: sliding_window}", unit, limit)
}

func TestWebSocketsAndHTTPShareOneCount(t *testing.T) {
	t.Parallel()
	d := deployPolicy(t, 1, "callers: {trusted_proxies: 1}\n"+callers(hourly("requests", 3)+", "+hourly("cost", 1000)))
	url := d.Routers[0]
	expect(t, post(t, url, query(names), d.as(t, "acme")), 200, `"name"`)
	acme := dial(t, url, mapping{"authorization": "Bearer " + d.token(t, "acme")})
	acme.expect("OPERATION_UNREADABLE", "query($n: Int = 1) { products(first: $n) { name } }", mapping{"n": 5000})
	acme.expect(`"data"`, names, nil)
	acme.expect(`"data"`, "query($id: ID!) { product(id: $id) { name } }", mapping{"id": "1"})
	acme.expect("RATE_LIMITED", names, nil)
	acme.expect("RATE_LIMITED", "subscription { orderPlaced { id } }", nil)
	expect(t, post(t, url, query(names), d.as(t, "acme")), 429, "RATE_LIMITED")

	// A client writes a WebSocket's headers itself, so a new address is no new count.
	for i, want := range []string{`"data"`, `"data"`, `"data"`, "RATE_LIMITED"} {
		dial(t, url, mapping{"x-forwarded-for": fmt.Sprint("192.0.2.", i)}, "203.0.113.1").expect(want, names, nil)
	}
	expect(t, post(t, url, query(names), "X-Forwarded-For: 203.0.113.1"), 429, "RATE_LIMITED")
	dial(t, url, mapping{}, "203.0.113.2").expect(`"data"`, names, nil)
}

func TestAWebSocketTakesNoLease(t *testing.T) {
	t.Parallel()
	d := deployPolicy(t, 1, callers("{concurrent: 2}"))
	socket := dial(t, d.Routers[0], mapping{"authorization": "Bearer " + d.token(t, "acme")})
	for range 20 {
		socket.expect(`"data"`, names, nil)
	}
	expect(t, post(t, d.Routers[0], query(names), d.as(t, "acme")), 200, `"name"`)
}

func TestEverySpellingOfATokenNamesItsCaller(t *testing.T) {
	t.Parallel()
	d := deployPolicy(t, 1, callers(hourly("requests", 1)))
	url, token := d.Routers[0], d.token(t, "acme")
	expect(t, post(t, url, query(names), d.as(t, "acme")), 200, `"name"`)
	for _, spelling := range []string{"Bearer" + token, "Bearer\t" + token, "Bearer   " + token} {
		expect(t, post(t, url, query(names), "Authorization: "+spelling, d.as(t, "second"), d.as(t, "third")), 429, "RATE_LIMITED")
	}
}

func TestPlansReachTheClient(t *testing.T) {
	t.Parallel()
	d := deployPolicy(t, 1, callers(hourly("cost", 100))+"cost: {refund: true}\nresponses: {cost: extensions, quotes: true}\naccounts: {grants: true}\n")
	url, acme := d.Routers[0], d.as(t, "acme")
	got := post(t, url, query(names), acme)
	if expect(t, got, 200, `"cost":{"estimated":2,"actual":2,`); got.Header.Get("query-cost") != "2" || got.Header.Get("content-type") == "" {
		t.Errorf("got the headers %v", got.Header)
	}
	expect(t, post(t, url, `{"query":"{ __typename }","extensions":{"quote":`+query("{ products(first: 99) { name } }")+`}}`, acme), 200, `"code":"RATE_LIMITED"`)

	// The router runs this, and then finds that it cannot send the result. The cost must stay spent.
	const dear = "{ products(first: 60) { name } }"
	post(t, url, query(dear), acme, "Accept: text/event-stream")
	expect(t, post(t, url, query(dear), acme), 429, "RATE_LIMITED")

	testbed.Must(t, d.Grant(t.Context(), "block", []byte(`{"caller": "acme", "block": true, "reason": "a test"}`)))
	expect(t, post(t, url, query(names), acme), 403, "CALLER_BLOCKED")
}

func TestAnArgumentIsCountedByValueOnBothTransports(t *testing.T) {
	t.Parallel()
	const login, byVariable = `mutation { login(password: "x") }`, "mutation($p: String!) { login(password: $p) }"
	url := deployPolicy(t, 1, "for_instance: {logins: {when: {field: Mutation.login}, by: [{argument: password}], rules: ["+hourly("fields", 1)+"]}}").Routers[0]
	expect(t, post(t, url, query(login)), 200, `"data"`)
	expect(t, post(t, url, `{"query":"`+byVariable+`","variables":{"p":"X"}}`), 429, "RATE_LIMITED")
	expect(t, post(t, url, `{"query":"`+byVariable+`","variables":{"p":"y"}}`), 200, `"data"`)
	socket := dial(t, url, mapping{})
	socket.expect("RATE_LIMITED", login, nil)
	socket.expect("OPERATION_UNREADABLE", byVariable, mapping{"p": "x"})
}

func TestAFloodLeavesOtherCallersExact(t *testing.T) {
	t.Parallel()
	const limit, senders, each = 20, 8, 25
	d := deployPolicy(t, 2, callers(hourly("requests", limit)+", "+hourly("cost", 1_000_000)))
	flooder, neighbour := d.as(t, "flooder"), d.as(t, "neighbour")
	var flood sync.WaitGroup
	var admitted atomic.Int64
	for sender := range senders {
		flood.Go(func() {
			for i := range each {
				// Each document is new, so that none is cached.
				document := fmt.Sprintf("{ a%d_%d: __typename } # %s", sender, i, strings.Repeat("padding ", 8<<10))
				if got := post(t, d.Routers[i%2], query(document), flooder); got.Status == 200 {
					admitted.Add(1)
					expect(t, got, 200, `"data"`)
				} else {
					expect(t, got, 429, `"retryAfter"`)
				}
			}
		})
	}
	for i := range limit {
		expect(t, post(t, d.Routers[i%2], query(names), neighbour), 200, `"name"`)
	}
	expect(t, post(t, d.Routers[0], query(names), neighbour), 429, "RATE_LIMITED")
	if flood.Wait(); admitted.Load() == 0 || admitted.Load() > limit {
		t.Errorf("%d of the flood's requests were admitted, under a limit of %d", admitted.Load(), limit)
	}
}

func TestTheStoreIsKilledUnderLoadAndComesBack(t *testing.T) {
	t.Parallel()
	d := deployPolicy(t, 1, callers(hourly("requests", 1000))+"for_instance: {fetches: {rules: ["+hourly("fetches", 1)+"]}}")
	url, acme := d.Routers[0], d.as(t, "acme")
	var load sync.WaitGroup
	for sender := range 4 {
		load.Go(func() {
			for i := range 20 {
				if sender == 0 && i == 5 {
					d.Valkey.Kill()
				}
				expect(t, post(t, url, query(names), acme), 200, `"name"`)
			}
		})
	}
	load.Wait()
	for _, reason := range []string{"store_unavailable", "router_unsupported"} {
		if d.Sidecars.Metric("unenforced_total", `reason="`+reason+`"`) == 0 {
			t.Errorf("no metric says %s", reason)
		}
		d.Sidecars[0].AwaitLog(`"reason":"` + reason + `"`)
	}
	d.Valkey.Restart()
	testbed.Eventually(t, "requests to be counted again", func() bool { return post(t, url, query(names), acme).Header.Get("ratelimit") != "" })
}

func TestAUnixSocketAndAStageSecret(t *testing.T) {
	t.Parallel()
	const secret = "a-secret-for-this-test"
	d := deployPolicy(t, 1, "caps: {depth: 9}")
	socket := "unix://" + filepath.Join(t.TempDir(), "s")
	sidecar := testbed.StartSidecar(t, "version: 1\nfor_instance: {all: {rules: ["+hourly("requests", 1)+"]}}", "--listen", socket, "--stage-secret", secret)
	url := Start(t, Options{Sidecar: socket + "?path=/" + secret, KeySet: d.Signer.KeySet})
	expect(t, post(t, url, query(names)), 200, `"name"`)
	expect(t, post(t, url, query(names)), 429, "RATE_LIMITED")

	sidecar.Kill()
	if got := post(t, url, query(names)); !strings.Contains(string(got.Body), "COPROCESSOR_REQUEST_EXECUTION_FAILURE") || strings.Contains(string(got.Body), secret) {
		t.Errorf("without its sidecar, the router answers %d %s; want a failure that does not show the secret", got.Status, got.Body)
	}
}

func TestTheTableOfRoutersIsTrueOfClients(t *testing.T) {
	t.Parallel()
	url := deployPolicy(t, 1, "caps: {depth: 9}").Routers[0]
	table, err := os.ReadFile(filepath.Join(testbed.Root(t), "docs", "reference", "routers.md"))
	testbed.Must(t, err)
	for row, body := range map[string]string{
		"Clients' batches":                     "[" + query(names) + "]",
		"Clients' automatic persisted queries": `{"extensions":{"persistedQuery":{"version":1,"sha256Hash":"` + strings.Repeat("0", 64) + `"}}}`,
	} {
		if got := post(t, url, body); !strings.Contains(string(table), "| "+row+" | Yes | No") || strings.Contains(string(got.Body), `"data"`) {
			t.Errorf("%s: the table must say No, and the router answers %d %s", row, got.Status, got.Body)
		}
	}
}
