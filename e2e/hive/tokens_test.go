//go:build hive

package hive

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"graphquota/internal/testbed"
)

func signingKey(id string) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(fmt.Appendf(nil, "%32s", id))
}

func keySet(ids ...string) string {
	var keys []string
	for _, id := range ids {
		x := base64.RawURLEncoding.EncodeToString(signingKey(id).Public().(ed25519.PublicKey))
		keys = append(keys, fmt.Sprintf(`{"kty":"OKP","crv":"Ed25519","alg":"EdDSA","kid":%q,"x":%q}`, id, x))
	}
	return `{"keys":[` + strings.Join(keys, ",") + `]}`
}

// bearer returns the header of a token for the caller acme. key is a private key, or a secret's bytes.
func bearer(t *testing.T, key any, header, claims mapping) string {
	token := jwt.NewWithClaims(jwt.SigningMethodEdDSA, jwt.MapClaims{"iss": "first", "aud": "graph", "sub": "acme", "exp": time.Now().Add(time.Hour).Unix()})
	if _, shared := key.([]byte); shared {
		token.Method, token.Header["alg"] = jwt.SigningMethodHS256, "HS256"
	}
	maps.Copy(token.Header, header)
	maps.Copy(token.Claims.(jwt.MapClaims), claims)
	signed, err := token.SignedString(key)
	testbed.Must(t, err)
	return "Authorization: Bearer " + signed
}

// startTokenProbe serves a coprocessor that answers 401 unless the router has accepted the request's token.
func startTokenProbe(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var call struct {
			Stage   string
			Context mapping
		}
		control := `"continue"`
		if json.NewDecoder(r.Body).Decode(&call) != nil || call.Stage == "graphql.analysis" && call.Context["hive::authentication::jwt_status"] != true {
			control = `{"break":401}`
		}
		fmt.Fprintf(w, `{"version":1,"control":%s}`, control)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// spentAcme has no room for the caller acme after its first request, and all the room for anyone else.
var spentAcme = "for_instance: {acme: {when: {caller: acme}, rules: [" + hourly("requests", 1) + "]}}\n"

func TestEveryTokenThatTheRouterAcceptsNamesItsCaller(t *testing.T) {
	t.Parallel()
	first, second := testbed.WriteFile(t, "first.json", keySet("a", "b")), testbed.WriteFile(t, "second.json", keySet("c"))
	all := testbed.WriteFile(t, "all.json", strings.Replace(keySet("a", "b", "c"), "[", `[{"kty":"oct","alg":"HS256","k":"aHVudGVyMg"},`, 1))
	sidecar := testbed.StartSidecar(t, "version: 1\n"+spentAcme+fmt.Sprintf(`callers:
  jwt:
    - {jwks: %q, issuer: first, audience: graph}
    - {jwks: %q, issuer: second, audience: graph}
    - {secret: hunter2, issuer: first, audience: graph}`, first, second))
	alone, limited := Start(t, Options{KeySet: all, Sidecar: startTokenProbe(t)}), Start(t, Options{KeySet: all, Sidecar: sidecar.URL})
	expect(t, post(t, alone, query(names), bearer(t, signingKey("forged"), nil, nil)), 401, "")
	expect(t, post(t, limited, query(names), bearer(t, signingKey("a"), nil, nil)), 200, `"name"`)
	for name, token := range map[string]string{
		"just expired":      bearer(t, signingKey("a"), nil, mapping{"exp": time.Now().Add(-35 * time.Second).Unix()}),
		"not yet valid":     bearer(t, signingKey("a"), nil, mapping{"nbf": time.Now().Add(time.Hour).Unix()}),
		"the second issuer": bearer(t, signingKey("c"), mapping{"kid": "c"}, mapping{"iss": "second"}),
		"a shared secret":   bearer(t, []byte("hunter2"), nil, nil),
		"another key's id":  bearer(t, signingKey("b"), mapping{"kid": "a"}, nil),
		"an unknown key id": bearer(t, signingKey("b"), mapping{"kid": "z"}, nil),
		"a critical header": bearer(t, signingKey("a"), mapping{"crit": []string{"bound"}, "bound": "yes"}, nil),
		"20 kB of claims":   bearer(t, signingKey("a"), nil, mapping{"pad": strings.Repeat("x", 20_000)}),
	} {
		if accepted, counted := post(t, alone, query(names), token), post(t, limited, query(names), token); accepted.Status != 200 || counted.Status != 429 {
			t.Errorf("%s: the router alone answers %d, and with the sidecar %d; want 200 and 429", name, accepted.Status, counted.Status)
		}
	}
}

func TestTheFirstTokenOfANewKeyIsNotAnonymous(t *testing.T) {
	t.Parallel()
	var published atomic.Pointer[string]
	published.Store(new(keySet("old")))
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, *published.Load()) }))
	t.Cleanup(issuer.Close)
	sidecar := testbed.StartSidecar(t, "version: 1\n"+spentAcme+fmt.Sprintf("callers: {jwt: {jwks: %q, issuer: first, audience: graph}}", issuer.URL))
	url := Start(t, Options{Sidecar: sidecar.URL, KeySet: testbed.WriteFile(t, "jwks.json", keySet("old", "new", "newer"))})
	send := func(id, code string, status int) {
		t.Helper()
		expect(t, post(t, url, query(names), bearer(t, signingKey(id), mapping{"kid": id}, nil)), status, code)
	}
	send("old", `"name"`, 200)
	published.Store(new(keySet("old", "new")))
	send("new", "RATE_LIMITED", 429)
	// The code depends on whether it is still too soon for another fetch.
	published.Store(new(keySet("old", "new", "newer")))
	send("newer", "retryAfter", 429)
}
