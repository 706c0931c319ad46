package proxy

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"graphquota/internal/accounts/records"
	"graphquota/internal/admission"
	"graphquota/internal/caller"
	"graphquota/internal/graphql/operation"
)

const withKeys = `callers: {api_keys: {header: x-api-key}}
store: {url: memory}
accounts: {records: true}
for_instance: {q: {by: [account], rules: [{requests: 0, per: 1h}], overrides: [{when: {tier: pro}, rules: [{requests: 100, per: 1h}]}]}}
`

// putRecord gives an account a tier, and keys that are their own names.
func (r *rig) putRecord(account, tier string, keys ...string) {
	r.Helper()
	record := records.Record{Account: account, Tier: tier}
	for _, key := range keys {
		record.Keys = append(record.Keys, records.Key{Name: key, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(key)))})
	}
	if _, err := r.records.Put(r.Context(), time.Now(), r.engine.Policy(), record); err != nil {
		r.Fatal(err)
	}
}

func TestAKeyIsFoundWhereverAServerWouldFindIt(t *testing.T) {
	r := newRig(t, withKeys, answering(`{"data":{}}`))
	r.putRecord("acme", "pro", "one")
	const body = `{"query":"{a}"}`
	r.expect(r.send("POST /", body, "X-Api-Key: one"), http.StatusOK, "data")
	r.expect(r.send("POST /", body, "x_api_key: Bearer one"), http.StatusOK, "data")
	r.expect(r.send("POST /", body, "X-Api-Key: unknown"), http.StatusForbidden, "QUOTA_TOO_SMALL")
	r.expect(r.send("POST /", body, "X-Api-Key: one", "X_Api_Key: unknown"), http.StatusBadRequest, "TWO_IDENTITIES")
}

func TestAHeaderInWhichServersFindDifferentTokensIsRefused(t *testing.T) {
	r := newRig(t, budget+"callers: {jwt: {jwks: https://issuer.example/keys, issuer: a, audience: b}}", answering(`{"data":{}}`))
	for header, status := range map[string]int{
		"Bearer a.b.c": 200, "bearer   a.b.c": 200, "a.b.c": 200, "Bearer Bearer a.b.c": 200, "Basic abc": 200,
		"d.e.f a.b.c": 400, "Bearer d.e.f a.b.c": 400, "aBearer a.b.c": 400, "a.b.cBearer c": 400,
		"Bearer eyJ.b.c": 200, "Bearer eyJ.b.c=": 200, `Digest realm="a.b.c", nonce="d"`: 200,
		"Bearer eyJ.b.c!c": 400, "Bearer eyJ.b.c=c": 400, "Bearer eyJ.b.c+c": 400, "Bearer eyJ.b.c c": 400,
	} {
		if got := r.send("POST /", `{"query":"{a}"}`, "Authorization: "+header); got.status != status {
			t.Errorf("%q got %d %s, want %d", header, got.status, got.body, status)
		}
	}
}

func TestPaddingDoesNotHideAToken(t *testing.T) {
	if token, ambiguous := bearerToken("Bearer a.b.c=="); token != "a.b.c" || ambiguous {
		t.Errorf("got %q, and ambiguous is %t", token, ambiguous)
	}
}

func TestAWebSocketFollowsItsKeysRecord(t *testing.T) {
	may := make(chan struct{})
	close(may)
	r := newRig(t, withKeys, socketServer(may))
	r.putRecord("globex", "pro", "other")
	open := func(upgradeKey, payload, answer string) testSocket {
		options := &websocket.DialOptions{Subprotocols: []string{currentProtocol}, HTTPHeader: http.Header{}}
		if upgradeKey != "" {
			options.HTTPHeader.Set("X-Api-Key", upgradeKey)
		}
		conn, _, err := websocket.Dial(t.Context(), r.url+"/graphql", options) //nolint:bodyclose // Dial closes it.
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.CloseNow() })
		s := testSocket{r, conn}
		s.ask(`{"type":"connection_init","payload":`+payload+`}`, answer)
		return s
	}
	query := func(id int) string {
		return fmt.Sprintf(`{"type":"subscribe","id":"%d","payload":{"query":"{a}"}}`, id)
	}
	for _, credentials := range [][2]string{{"one", `{}`}, {"", `{"X-API-Key":"one"}`}, {"one", `{"headers":{"x-api-key":"Bearer one"}}`}} {
		r.putRecord("acme", "free", "one")
		s := open(credentials[0], credentials[1], "connection_ack")
		s.ask(query(1), "QUOTA_TOO_SMALL")
		r.putRecord("acme", "pro", "one")
		s.ask(query(2), "next", "complete")
		s.ask(`{"type":"subscribe","id":"own","payload":{"query":"{a}","extensions":{"headers":{"x-api-key":"other"}}}}`, "credentials of its own")
		r.putRecord("acme", "pro")
		s.ask(query(3), "QUOTA_TOO_SMALL")
	}
	open("other", `{"x-api-key":"one"}`, "two different credentials")
	open("", `{"x-api-key":"one","headers":{"x-api-key":"other"}}`, "two different credentials")
}

func TestAnOpenSubscriptionFollowsItsKeysRecord(t *testing.T) {
	const policy = `callers: {api_keys: {header: x-api-key}}
store: {url: memory}
accounts: {records: true}
for_instance: {q: {by: [account], rules: [{events: 0, per: 1h}], overrides: [{when: {tier: pro}, rules: [{events: 100, per: 1h}]}]}}
`
	for _, c := range []struct{ tier, key, want string }{{"pro", "one", twoItems}, {"free", "one", "QUOTA_TOO_SMALL"}, {"pro", "two", "key that opened this subscription"}} {
		changed := make(chan struct{})
		r := newRig(t, policy, func(w http.ResponseWriter, r *http.Request) {
			conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{currentProtocol}})
			if err != nil {
				return
			}
			defer func() { _ = conn.CloseNow() }()
			event := `{"type":"next","id":"1","payload":` + twoItems + `}`
			for _, answer := range []string{`{"type":"connection_ack"}`, event} {
				_, _, _ = conn.Read(r.Context())
				_ = conn.Write(r.Context(), websocket.MessageText, []byte(answer))
			}
			<-changed
			_ = conn.Write(r.Context(), websocket.MessageText, []byte(event))
			for err == nil {
				_, _, err = conn.Read(r.Context())
			}
		})
		r.putRecord("acme", "pro", "one")
		conn, _, err := websocket.Dial(t.Context(), r.url+"/graphql", &websocket.DialOptions{Subprotocols: []string{currentProtocol}}) //nolint:bodyclose // Dial closes it.
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.CloseNow() })
		s := testSocket{r, conn}
		s.ask(`{"type":"connection_init","payload":{"x-api-key":"one"}}`, "connection_ack")
		s.ask(`{"type":"subscribe","id":"1","payload":{"query":"subscription{a}"}}`, twoItems)
		r.putRecord("acme", c.tier, c.key)
		close(changed)
		s.ask("", c.want)
	}
}

func TestAnOpenSubscriptionDoesNotKeepTheTierOfARemovedRecord(t *testing.T) {
	r := newRig(t, "store: {url: memory}\naccounts: {records: true}\ncallers: {account: org}\n"+
		"for_instance: {q: {by: [account], rules: [{events: 1, per: 1h}], overrides: [{when: {tier: pro}, rules: [{events: 100, per: 1h}]}]}}", answering(""))
	r.putRecord("acme", "pro")
	opened := admission.Ticket{Caller: caller.Caller{ID: "app", Account: "acme"}, Operation: operation.Facts{Kind: operation.Subscription}}
	r.engine.ApplyRecord(&opened.Caller)
	// The last has the same plan, from a record that is not there.
	gone, plain := opened, admission.Ticket{Caller: caller.Caller{ID: "app", Account: "initech"}, Operation: opened.Operation}
	gone.Caller.Account = "globex"
	for i, ticket := range []admission.Ticket{opened, plain, gone} {
		call := r.front.beginFor(t.Context(), admission.OwnerOf(&ticket.Caller))
		if result := r.engine.Deliver(&call.Call, &ticket); strings.Contains(result.Message, "Subscribe again") != (i == 2) {
			t.Errorf("%s got %q", ticket.Caller.Account, result.Message)
		}
		call.end()
	}
}
