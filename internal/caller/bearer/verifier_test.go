package bearer

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"graphquota/internal/policy"
	"graphquota/internal/testbed"
)

func key(id string) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(fmt.Appendf(nil, "%32s", id))
}

func jwks(ids ...string) string {
	keys := []string{`{"kty":"oct","kid":"shared","k":"c2VjcmV0"}`, `{"kty":"future"}`}
	for _, id := range ids {
		x := base64.RawURLEncoding.EncodeToString(key(id).Public().(ed25519.PublicKey))
		keys = append(keys, fmt.Sprintf(`{"kty":"OKP","crv":"Ed25519","kid":%q,"x":%q}`, id, x))
	}
	return `{"keys":[` + strings.Join(keys, ",") + `]}`
}

func header(t *testing.T, method jwt.SigningMethod, id string, secret any, changes jwt.MapClaims) string {
	claims := jwt.MapClaims{"iss": "issuer", "aud": "graph", "exp": time.Now().Add(time.Hour).Unix(), "sub": json.Number("18446744073709551617")}
	maps.Copy(claims, changes)
	token := jwt.NewWithClaims(method, claims)
	token.Header["kid"] = id
	signed, err := token.SignedString(secret)
	testbed.Must(t, err)
	return "Bearer " + signed
}

func signed(t *testing.T, id string, changes jwt.MapClaims) string {
	return header(t, jwt.SigningMethodEdDSA, id, key(id), changes)
}

func verifier(t *testing.T, location string, algorithms ...string) *Verifier {
	v := New(policy.JWT{JWKS: location, Issuer: "issuer", Audience: []string{"other", "graph"}, Algorithms: algorithms})
	testbed.Must(t, v.Refresh(t.Context()))
	return v
}

func TestOnlyAGoodTokenHasClaims(t *testing.T) {
	file, now := testbed.WriteFile(t, "jwks.json", "\uFEFF"+jwks("a")), time.Now()
	v, good := verifier(t, file, "EdDSA"), signed(t, "a", nil)
	if got := string(v.Claims(good, now).Get("sub")); got != "18446744073709551617" {
		t.Errorf("sub = %q, want every digit", got)
	}
	if v.Claims(good, now.Add(2*time.Hour)) != nil {
		t.Error("a cached token outlived its expiry")
	}
	if verifier(t, file, "RS256").Claims(good, now) != nil {
		t.Error("accepted an algorithm that is not pinned")
	}
	for name, bad := range map[string]string{
		"expired":        signed(t, "a", jwt.MapClaims{"exp": now.Add(-time.Hour).Unix()}),
		"no expiry":      signed(t, "a", jwt.MapClaims{"exp": nil}),
		"not yet valid":  signed(t, "a", jwt.MapClaims{"nbf": now.Add(time.Hour).Unix()}),
		"other issuer":   signed(t, "a", jwt.MapClaims{"iss": "stranger"}),
		"other audience": signed(t, "a", jwt.MapClaims{"aud": "stranger"}),
		"other key":      header(t, jwt.SigningMethodEdDSA, "a", key("b"), nil),
		"unsigned":       header(t, jwt.SigningMethodNone, "a", jwt.UnsafeAllowNoneSignatureType, nil),
		"shared secret":  header(t, jwt.SigningMethodHS256, "shared", []byte("secret"), nil),
		"too large":      signed(t, "a", jwt.MapClaims{"pad": strings.Repeat("x", maxTokenSize)}),
		"other scheme":   strings.Replace(good, "Bearer", "Basic", 1),
		"garbage":        "Bearer ..",
	} {
		if v.Claims(bad, now) != nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

func TestRotation(t *testing.T) {
	file := testbed.WriteFile(t, "jwks.json", jwks("old"))
	synctest.Test(t, func(t *testing.T) {
		v := verifier(t, file, "EdDSA")
		go v.Run(t.Context(), slog.New(slog.DiscardHandler))
		accepts := func(id string) bool { return v.Claims(signed(t, id, nil), time.Now()) != nil }

		testbed.Must(t, os.WriteFile(file, []byte(jwks("old", "new")), 0o600))
		if !accepts("old") || accepts("new") {
			t.Fatal("before the fetch, only the old key should work")
		}
		if synctest.Wait(); !accepts("new") {
			t.Fatal("an unknown key id did not prompt a fetch")
		}

		testbed.Must(t, os.WriteFile(file, []byte("<html>"), 0o600))
		if time.Sleep(2 * refreshEvery); v.Fresh() || !accepts("old") {
			t.Fatal("a failed fetch should show, and keep the keys")
		}

		testbed.Must(t, os.WriteFile(file, []byte(jwks("new")), 0o600))
		if time.Sleep(2 * refreshGap); !v.Fresh() || accepts("old") {
			t.Fatal("a withdrawn key's cached token still works")
		}
	})
}

func TestAStalledIssuerStallsNoRequest(t *testing.T) {
	var fetches atomic.Int64
	release := make(chan struct{})
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if fetches.Add(1) > 1 {
			<-release
		}
		fmt.Fprint(w, jwks("a"))
	}))
	defer issuer.Close()
	defer close(release)
	v := verifier(t, issuer.URL, "EdDSA")
	go v.Run(t.Context(), slog.New(slog.DiscardHandler))

	v.Claims(signed(t, "unknown", nil), time.Now())
	testbed.Eventually(t, "a second fetch", func() bool { return fetches.Load() == 2 })
	for i := range 20 {
		if v.Claims(signed(t, fmt.Sprint("invented-", i), nil), time.Now()) != nil || v.Claims(signed(t, "a", nil), time.Now()) == nil {
			t.Fatal("wrong answer while a fetch is under way")
		}
	}
	if n := fetches.Load(); n != 2 {
		t.Errorf("%d fetches, want 2", n)
	}
}
