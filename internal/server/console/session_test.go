package console

import (
	"strings"
	"testing"
	"time"

	"graphquota/internal/server/admin"
)

func TestACookieHoldsForItsOperatorAndTimeOnly(t *testing.T) {
	now, tokens := time.Now(), admin.Tokens{Admin: "admin", Viewer: "viewer"}
	s := newSessions(tokens, new(admin.SignOuts))
	cookie, err := s.start(tokens.Find("viewer"), "viewer", now)
	if got := s.read(cookie, now.Add(admin.SessionLength-time.Second)); err != nil || got.role != admin.Viewer || got.name != "viewer" {
		t.Fatalf("the cookie %q gives %+v: %v", cookie, got, err)
	}
	if s.read(cookie, now.Add(admin.SessionLength)).role != admin.NoRole {
		t.Error("the cookie does not expire")
	}
	// This is all that someone can make who has read the hash, and does not know the token.
	fromHash, _ := s.start(tokens.Find("admin"), "viewer", now)
	name, _, _ := strings.Cut(fromHash, ".")
	_, box, _ := strings.Cut(cookie, ".")
	for _, forged := range []string{"", fromHash, name + "." + box, name + ".", cookie + "x"} {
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
