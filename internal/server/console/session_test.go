package console

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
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

func TestACookieAndTheHashGiveNeitherTheTokenNorAnotherSession(t *testing.T) {
	now, token := time.Now(), admin.NewToken()
	tokens := admin.Tokens{Admin: token}
	who := tokens.Find("admin")
	cookie, err := newSessions(tokens, new(admin.SignOuts)).start(who, token, now)
	replica := newSessions(tokens, new(admin.SignOuts))
	if err != nil || replica.read(cookie, now).role != admin.Operator {
		t.Fatalf("another replica does not take the cookie %q: %v", cookie, err)
	}

	box, _ := replica.boxOf(admin.Identity{Digest: who.Digest})
	name, encoded, _ := strings.Cut(cookie, ".")
	sealed, _ := base64.RawURLEncoding.DecodeString(encoded)
	opened, err := box.Open(nil, nil, sealed, []byte(who.Name))
	var stolen sealedSession
	if err != nil || json.Unmarshal(opened, &stolen) != nil {
		t.Fatalf("the hash does not open the box: %v", err)
	}
	for at := 0; at < sha256.BlockSize; at += 8 {
		if strings.Contains(string(opened)+string(stolen.State), token[at:at+8]) {
			t.Errorf("the cookie has the token's bytes from %d", at)
		}
	}
	own, _ := admin.Prove(admin.NewToken(), stolen.message())
	for what, change := range map[string]func(*sealedSession){
		"nothing":     func(*sealedSession) {},
		"the id":      func(s *sealedSession) { s.ID = "not signed out" },
		"the end":     func(s *sealedSession) { s.Expires++ },
		"the key":     func(s *sealedSession) { s.Key, s.Signature = own.Key, own.Signature },
		"a short key": func(s *sealedSession) { s.Key = s.Key[1:] },
		"the state":   func(s *sealedSession) { s.State = nil },
		"the proof":   func(s *sealedSession) { s.Proof = own },
	} {
		changed := stolen
		change(&changed)
		content, _ := json.Marshal(changed)
		forged := name + "." + base64.RawURLEncoding.EncodeToString(box.Seal(nil, nil, content, []byte(who.Name)))
		if taken := replica.read(forged, now).role != admin.NoRole; taken != (what == "nothing") {
			t.Errorf("after changing %s, the cookie is taken: %t", what, taken)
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
