package console

import (
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"graphquota/internal/server/admin"
)

func TestACookieHoldsForItsRoleAndTimeOnly(t *testing.T) {
	now, s := time.Unix(1_800_000_000, 0), newSessions(admin.Tokens{Admin: "admin", Viewer: "viewer"})
	cookie, err := s.start(admin.Viewer, now)
	if err != nil || s.read(cookie, now.Add(sessionLength-time.Second)).role != admin.Viewer {
		t.Fatalf("the cookie %q does not work: %v", cookie, err)
	}
	if s.read(cookie, now.Add(sessionLength)).role != admin.NoRole {
		t.Error("the cookie does not expire")
	}
	viewerKey, _ := s.keys[admin.Viewer]()
	operator := sessionClaims{jwt.RegisteredClaims{ID: "a", ExpiresAt: jwt.NewNumericDate(now.Add(time.Hour))}, admin.Operator}
	promoted, _ := jwt.NewWithClaims(jwt.SigningMethodHS256, operator).SignedString(viewerKey)
	unsigned, _ := jwt.NewWithClaims(jwt.SigningMethodNone, operator).SignedString(jwt.UnsafeAllowNoneSignatureType)
	for _, forged := range []string{"", promoted, unsigned, cookie + "x"} {
		if got := s.read(forged, now); got.role != admin.NoRole {
			t.Errorf("%q has the role %d", forged, got.role)
		}
	}
}

func TestSigningInLeadsOnlyToTheConsole(t *testing.T) {
	const page = "/console/accounts/a%2Fb?days=90"
	for next, want := range map[string]string{page: page, "": root, "//example.com/console/": root, "https://example.com/console/": root, "/console/../metrics": root} {
		if got := ownPage(next); got != want {
			t.Errorf("ownPage(%q) = %q, want %q", next, got, want)
		}
	}
}
