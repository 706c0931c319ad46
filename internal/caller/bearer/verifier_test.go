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

	"graphquota/internal/caller"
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
	critical := jwt.NewWithClaims(jwt.SigningMethodEdDSA, jwt.MapClaims{"iss": "issuer", "aud": "graph", "exp": now.Add(time.Hour).Unix()})
	critical.Header["crit"], critical.Header["bound"] = []string{"bound"}, true
	withCritical, err := critical.SignedString(key("a"))
	testbed.Must(t, err)
	for _, c := range []struct {
		name, header string
		want         caller.Reason
	}{
		{"expired", signed(t, "a", jwt.MapClaims{"exp": now.Add(-time.Hour).Unix()}), caller.Expired},
		{"null expiry", signed(t, "a", jwt.MapClaims{"exp": nil}), caller.Malformed},
		{"expiry of zero", signed(t, "a", jwt.MapClaims{"exp": 0}), caller.NoExpiry},
		{"not yet valid", signed(t, "a", jwt.MapClaims{"nbf": now.Add(time.Hour).Unix()}), caller.NotYetValid},
		{"other issuer", signed(t, "a", jwt.MapClaims{"iss": "stranger"}), caller.WrongIssuer},
		{"empty issuer", signed(t, "a", jwt.MapClaims{"iss": ""}), caller.WrongIssuer},
		{"other audience", signed(t, "a", jwt.MapClaims{"aud": "stranger"}), caller.WrongAudience},
		{"other audiences", signed(t, "a", jwt.MapClaims{"aud": []string{"stranger", ""}}), caller.WrongAudience},
		{"no audience", signed(t, "a", jwt.MapClaims{"aud": nil, "client_id": "graph"}), caller.WrongAudience},
		{"other key", header(t, jwt.SigningMethodEdDSA, "a", key("b"), nil), caller.BadSignature},
		{"unknown key", signed(t, "b", nil), caller.UnknownKey},
		{"unsigned", header(t, jwt.SigningMethodNone, "a", jwt.UnsafeAllowNoneSignatureType, nil), caller.WrongAlgorithm},
		{"shared secret", header(t, jwt.SigningMethodHS256, "shared", []byte("secret"), nil), caller.WrongAlgorithm},
		{"critical header", "Bearer " + withCritical, caller.CriticalHeader},
		{"too large", signed(t, "a", jwt.MapClaims{"pad": strings.Repeat("x", maxTokenSize)}), caller.TooLarge},
		{"other scheme", strings.Replace(good, "Bearer", "Basic", 1), ""},
		{"garbage", "Bearer ..", caller.Malformed},
		{"one part", "Bearer key", caller.Malformed},
	} {
		if claims, reason := v.Verify(t.Context(), c.header, now, now); claims != nil || reason != c.want {
			t.Errorf("%s: got the claims %s and the reason %q, want none and %q", c.name, claims, reason, c.want)
		}
	}
	if _, reason := New(policy.JWT{}).Verify(t.Context(), good, now, now); reason != caller.NoKeys {
		t.Errorf("before any fetch, the reason is %q", reason)
	}
}

func TestTheAudienceMayBeInAnotherClaim(t *testing.T) {
	v := verifier(t, testbed.WriteFile(t, "jwks.json", jwks("a")), "EdDSA")
	if v.Claims(signed(t, "a", jwt.MapClaims{"aud": []string{"stranger", "graph"}}), time.Now()) == nil {
		t.Error("refused a list of audiences that has ours")
	}
	v.settings.AudienceClaim = "client_id"
	if v.Claims(signed(t, "a", jwt.MapClaims{"aud": nil, "client_id": "graph"}), time.Now()) == nil {
		t.Error("refused a token whose client_id is our audience")
	}
	if v.Claims(signed(t, "a", jwt.MapClaims{"client_id": "stranger"}), time.Now()) != nil {
		t.Error("took aud for the audience")
	}
}

func TestAKeyMustAllowVerifying(t *testing.T) {
	for operations, want := range map[string]bool{`["verify"]`: true, `["sign","verify"]`: true, `["encrypt"]`: false, `[]`: false} {
		text := strings.Replace(jwks("a", "b"), `"kid":"a"`, `"kid":"a","key_ops":`+operations, 1)
		v := verifier(t, testbed.WriteFile(t, "jwks.json", text), "EdDSA")
		if got := v.Claims(signed(t, "a", nil), time.Now()) != nil; got != want {
			t.Errorf("key_ops %s: accepted = %v, want %v", operations, got, want)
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
