package bearer

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"graphquota/internal/caller"
	"graphquota/internal/testbed"
)

var encode = base64.RawURLEncoding.EncodeToString

func key(id string) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(fmt.Appendf(nil, "%32s", id))
}

func jwks(ids ...string) string {
	keys := []string{`{"kty":"oct","kid":"shared","k":"c2VjcmV0"}`, `{"kty":"future"}`}
	for _, id := range ids {
		keys = append(keys, fmt.Sprintf(`{"kty":"OKP","crv":"Ed25519","kid":%q,"x":%q}`, id, encode(key(id).Public().(ed25519.PublicKey))))
	}
	return `{"keys":[` + strings.Join(keys, ",") + `]}`
}

func header(t testing.TB, method jwt.SigningMethod, id string, secret any, changes jwt.MapClaims) string {
	claims := jwt.MapClaims{"iss": "issuer", "aud": "graph", "exp": time.Now().Add(time.Hour).Unix(), "sub": json.Number("18446744073709551617")}
	maps.Copy(claims, changes)
	token := jwt.NewWithClaims(method, claims)
	if id != "" {
		token.Header["kid"] = id
	}
	signed, err := token.SignedString(secret)
	testbed.Must(t, err)
	return "Bearer " + signed
}

func signed(t testing.TB, id string, changes jwt.MapClaims) string {
	return header(t, jwt.SigningMethodEdDSA, id, key(id), changes)
}

func from(location string) caller.Provider {
	return caller.Provider{JWKS: location, Issuers: []string{"issuer"}, Audiences: []string{"other", "graph"}, Algorithms: []string{"EdDSA", "HS256", "RS256", "PS256", "ES256"}}
}

func verifier(t testing.TB, providers ...caller.Provider) *Verifier {
	v := New(providers...)
	testbed.Must(t, v.Refresh(t.Context()))
	return v
}

// expect requires a reason, or claims if the reason is empty. It may wait for as long as it takes.
func expect(t *testing.T, v *Verifier, name, authorization string, want caller.Reason) {
	t.Helper()
	claims, reason := v.Verify(t.Context(), authorization, time.Now(), time.Now().Add(testbed.Patience))
	if reason != want || (want == "") != (string(claims.Get("sub")) == "18446744073709551617") {
		t.Errorf("%s: got the claims %.80s and the reason %q, want the reason %q", name, claims, reason, want)
	}
}

func TestOnlyAGoodTokenHasClaims(t *testing.T) {
	v := verifier(t, from(testbed.WriteFile(t, "jwks.json", "\uFEFF"+jwks("a"))))
	for _, c := range []struct {
		name, header string
		want         caller.Reason
	}{
		{"good", signed(t, "a", nil), ""},
		{"one audience of ours", signed(t, "a", jwt.MapClaims{"aud": []string{"stranger", "graph"}}), ""},
		{"expired", signed(t, "a", jwt.MapClaims{"exp": time.Now().Add(-time.Hour).Unix()}), caller.Expired},
		{"null expiry", signed(t, "a", jwt.MapClaims{"exp": nil}), caller.NoExpiry},
		{"expiry of zero", signed(t, "a", jwt.MapClaims{"exp": 0}), caller.Expired},
		{"other issuer", signed(t, "a", jwt.MapClaims{"iss": "stranger"}), caller.WrongIssuer},
		{"issuer of a star", signed(t, "a", jwt.MapClaims{"iss": "*"}), caller.WrongIssuer},
		{"empty issuer", signed(t, "a", jwt.MapClaims{"iss": ""}), caller.WrongIssuer},
		{"other audience", signed(t, "a", jwt.MapClaims{"aud": "stranger"}), caller.WrongAudience},
		{"other audiences", signed(t, "a", jwt.MapClaims{"aud": []string{"stranger", ""}}), caller.WrongAudience},
		{"no audience", signed(t, "a", jwt.MapClaims{"aud": nil, "client_id": "graph"}), caller.WrongAudience},
		{"other key", header(t, jwt.SigningMethodEdDSA, "a", key("b"), nil), caller.BadSignature},
		{"unknown key", signed(t, "b", nil), caller.UnknownKey},
		{"unsigned", header(t, jwt.SigningMethodNone, "a", jwt.UnsafeAllowNoneSignatureType, nil), caller.WrongAlgorithm},
		{"algorithm not listed", header(t, jwt.SigningMethodHS512, "shared", []byte("secret"), nil), caller.WrongAlgorithm},
		{"public key as a secret", header(t, jwt.SigningMethodHS256, "a", []byte(key("a").Public().(ed25519.PublicKey)), nil), caller.UnknownKey},
		{"too large", signed(t, "a", jwt.MapClaims{"pad": strings.Repeat("x", MaxTokenSize)}), caller.TooLarge},
		{"garbage", "Bearer ..", caller.Malformed},
		{"one part", "Bearer key", caller.Malformed},
	} {
		expect(t, v, c.name, c.header, c.want)
	}
	if claims, reason := v.Verify(t.Context(), "Basic a2V5", time.Now(), time.Time{}); claims != nil || reason != "" {
		t.Errorf("another scheme has the claims %s and the reason %q", claims, reason)
	}
	expect(t, New(from("absent.json")), "before any fetch", signed(t, "a", nil), caller.NoKeys)
}

func TestWhatHiveRouterAcceptsNamesItsCaller(t *testing.T) {
	v := verifier(t, from(testbed.WriteFile(t, "jwks.json", jwks("a", "b"))))
	critical := jwt.NewWithClaims(jwt.SigningMethodEdDSA, jwt.MapClaims{"iss": "issuer", "aud": "graph", "exp": 1 << 62, "sub": json.Number("18446744073709551617")})
	critical.Header["crit"], critical.Header["bound"] = []string{"bound"}, true
	withCritical, err := critical.SignedString(key("a"))
	testbed.Must(t, err)
	for name, authorization := range map[string]string{
		"not yet valid":      signed(t, "a", jwt.MapClaims{"nbf": time.Now().Add(time.Hour).Unix()}),
		"no key id":          header(t, jwt.SigningMethodEdDSA, "", key("b"), nil),
		"an unknown key id":  header(t, jwt.SigningMethodEdDSA, "c", key("b"), nil),
		"another key's id":   header(t, jwt.SigningMethodEdDSA, "a", key("b"), nil),
		"a secret in a file": header(t, jwt.SigningMethodHS256, "shared", []byte("secret"), nil),
		"40 kB of claims":    signed(t, "a", jwt.MapClaims{"pad": strings.Repeat("x", 40_000)}),
		"a critical header":  "Bearer " + withCritical,
	} {
		expect(t, v, name, authorization, "")
	}
	exp := time.Unix(1_800_000_000, 0)
	token := signed(t, "a", jwt.MapClaims{"exp": exp.Unix()})
	for _, late := range []time.Duration{45 * time.Second, 61*time.Second - 1, 61 * time.Second} {
		if _, reason := v.Verify(t.Context(), token, exp.Add(late), time.Time{}); (reason == caller.Expired) != (late == 61*time.Second) {
			t.Errorf("%s after its expiry, the reason is %q", late, reason)
		}
	}
}

func TestEachProviderHasItsOwnKeysAndClaims(t *testing.T) {
	second, shared := from(testbed.WriteFile(t, "second.json", jwks("b"))), from("")
	second.Issuers, second.AudienceClaim = []string{"second"}, "client_id"
	shared.Secret, shared.Issuers, shared.Audiences = "hunter2", []string{caller.Any}, []string{caller.Any}
	shared.Algorithms = []string{"HS256"}
	v := verifier(t, from(testbed.WriteFile(t, "first.json", jwks("a"))), second, shared)
	ofSecond := jwt.MapClaims{"iss": "second", "aud": nil, "client_id": "graph"}
	expect(t, v, "first", signed(t, "a", nil), "")
	expect(t, v, "second", signed(t, "b", ofSecond), "")
	expect(t, v, "the first's key for the second", signed(t, "a", ofSecond), caller.UnknownKey)
	expect(t, v, "aud for client_id", signed(t, "b", jwt.MapClaims{"iss": "second"}), caller.WrongAlgorithm)
	expect(t, v, "secret", header(t, jwt.SigningMethodHS256, "", []byte("hunter2"), jwt.MapClaims{"iss": nil, "aud": nil}), "")
	expect(t, v, "wrong secret", header(t, jwt.SigningMethodHS256, "", []byte("hunter3"), nil), caller.UnknownKey)
	expect(t, verifier(t, from("")), "empty secret", header(t, jwt.SigningMethodHS256, "", []byte{}, nil), caller.UnknownKey)
}

func TestAKeyIsJudgedAloneByWhatVerifyingNeeds(t *testing.T) {
	rsaKey, err := rsa.GenerateKey(rand.Reader, 1024)
	testbed.Must(t, err)
	ecKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testbed.Must(t, err)
	point, err := ecKey.PublicKey.Bytes()
	testbed.Must(t, err)
	const broken = `7, null, [], {"kty":"RSA","n":5,"e":[]}, {"kty":"RSA","n":"!","e":"AQAB"}, {"kty":"EC","crv":"P-256","x":"AA","y":"AA"}, {"kty":"OKP","crv":"Ed25519","x":"AA"}`
	for members, want := range map[string]caller.Reason{
		`"x5c":["bm8gY2VydGlmaWNhdGU="]`: "", `"x5c":"text","x5t":7,"x5u":":"`: "", `"d":"!"`: "", `"use":null,"key_ops":"verify"`: "",
		`"key_ops":["verify"]`: "", `"key_ops":["encrypt"]`: caller.UnknownKey, `"key_ops":[]`: caller.UnknownKey, `"use":"enc"`: caller.UnknownKey,
	} {
		v := verifier(t, from(testbed.WriteFile(t, "jwks.json", strings.Replace(jwks("a"), "[", fmt.Sprintf(
			`[%s, {"kty":"RSA","kid":"r","n":%q,"e":"AQAB",%s}, {"kty":"EC","kid":"e","crv":"P-256","x":%q,"y":%q,%[3]s},`,
			broken, encode(rsaKey.N.Bytes()), members, encode(point[1:33]), encode(point[33:])), 1))))
		expect(t, v, members, header(t, jwt.SigningMethodRS256, "r", rsaKey, nil), want)
		expect(t, v, members, header(t, jwt.SigningMethodPS256, "r", rsaKey, nil), want)
		expect(t, v, members, header(t, jwt.SigningMethodES256, "e", ecKey, nil), want)
	}
}

func TestRotation(t *testing.T) {
	file := testbed.WriteFile(t, "jwks.json", jwks("old"))
	synctest.Test(t, func(t *testing.T) {
		v, old := verifier(t, from(file)), signed(t, "old", nil)
		go v.Run(t.Context(), slog.New(slog.DiscardHandler))
		publish := func(text string) {
			time.Sleep(time.Millisecond)
			testbed.Must(t, os.WriteFile(file, []byte(text), 0o600))
		}
		publish(jwks("old", "new"))
		expect(t, v, "a new key's first token", signed(t, "new", nil), "")
		publish(strings.Replace(jwks("old", "newer"), `"newer"`, `"new"`, 1))
		expect(t, v, "a new key under an old id", header(t, jwt.SigningMethodEdDSA, "new", key("newer"), nil), "")

		publish("<html>")
		if time.Sleep(2 * refreshEvery); v.Fresh() || v.Missing() != nil {
			t.Error("a failed fetch should show, and keep the keys")
		}
		expect(t, v, "after a failed fetch", old, "")

		publish(jwks("new"))
		if time.Sleep(2 * refreshGap); !v.Fresh() {
			t.Error("a failed fetch was not tried again")
		}
		expect(t, v, "a withdrawn key's cached token", old, caller.UnknownKey)
	})
}

// issuer serves a key set, and counts its fetches. They wait while hold is locked.
type issuer struct {
	url     string
	keys    atomic.Pointer[string]
	fetches atomic.Int64
	hold    sync.RWMutex
}

func startIssuer(t *testing.T) *issuer {
	i := &issuer{}
	i.keys.Store(new(jwks("old")))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		i.fetches.Add(1)
		i.hold.RLock()
		defer i.hold.RUnlock()
		fmt.Fprint(w, *i.keys.Load())
	}))
	t.Cleanup(server.Close)
	i.url = server.URL
	return i
}

func TestTokensOfANewKeyWaitForOneFetch(t *testing.T) {
	issuer := startIssuer(t)
	v := verifier(t, from(issuer.url))
	issuer.keys.Store(new(jwks("old", "new")))
	issuer.hold.Lock()
	var calls sync.WaitGroup
	for i := range 20 {
		calls.Go(func() { expect(t, v, "a new key", signed(t, "new", jwt.MapClaims{"jti": i}), "") })
	}
	testbed.Eventually(t, "a second fetch", func() bool { return issuer.fetches.Load() == 2 })
	expect(t, v, "an old key during the fetch", signed(t, "old", nil), "")
	if _, reason := v.Verify(t.Context(), signed(t, "new", nil), time.Now(), time.Now().Add(time.Millisecond)); reason != caller.KeyPending {
		t.Errorf("past its deadline, a token has the reason %q", reason)
	}
	issuer.hold.Unlock()
	if calls.Wait(); issuer.fetches.Load() != 2 {
		t.Errorf("%d fetches, want 2", issuer.fetches.Load())
	}
	expect(t, v, "a secret in a public set", header(t, jwt.SigningMethodHS256, "shared", []byte("secret"), nil), caller.KeyPending)
}

func TestInventedKeysMakeNeitherLoadNorAnAnonymousCaller(t *testing.T) {
	issuer := startIssuer(t)
	v, first := verifier(t, from(issuer.url)), signed(t, "invented", nil)
	expect(t, v, "the first invented key", first, caller.UnknownKey)
	issuer.keys.Store(new(jwks("old", "new")))
	second := signed(t, "invented-0", nil)
	for i := range 20 {
		expect(t, v, "another invented key", signed(t, fmt.Sprint("invented-", i), nil), caller.KeyPending)
	}
	expect(t, v, "a real new key", signed(t, "new", nil), caller.KeyPending)
	expect(t, v, "a token that has had its fetch", first, caller.UnknownKey)
	if expect(t, v, "a token that has not", second, caller.KeyPending); issuer.fetches.Load() != 2 {
		t.Errorf("%d fetches, want 2", issuer.fetches.Load())
	}
	testbed.Must(t, v.Refresh(t.Context()))
	expect(t, v, "the new key after the next fetch", signed(t, "new", nil), "")
	expect(t, v, "the invented key after the next fetch", second, caller.UnknownKey)
}

func FuzzKeysAndTokens(f *testing.F) {
	f.Add(jwks("a"), `{"alg":"EdDSA","kid":"a"}`, `{"iss":"issuer","aud":["graph"],"exp":4e9}`, strings.Repeat("s", 64))
	f.Add(`{"keys":[{"kty":"RSA","n":"AQ","e":"AQ"},{"kty":"EC","crv":"P-256","x":"AQ","y":"AQ"}]}`, `{"alg":"ES256"}`, `{"exp":1}`, strings.Repeat("s", 64))
	f.Fuzz(func(t *testing.T, set, header, claims, signature string) {
		keys, _ := parseKeys([]byte(set), false)
		token, reason := parseToken(encode([]byte(header)) + "." + encode([]byte(claims)) + "." + encode([]byte(signature)))
		if reason == "" && token.checkSignature(keys) == "" {
			t.Error("an invented signature verified")
		}
	})
}
