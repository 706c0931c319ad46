package console

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"encoding/json"
	"strings"
	"sync"
	"time"

	"graphquota/internal/server/admin"
)

const (
	cookieName = "graphquota_session"
	// keyRounds makes it slow to test a guess of the token, by forging a cookie or against a stolen one.
	keyRounds = 600_000
)

// session is one sign-in. The zero session has no role.
type session struct {
	name string
	role admin.Role
	// id is random. Forms repeat it, which shows that they come from a page of this session.
	id      string
	expires time.Time
}

// acceptsForm is true for any form that a bearer token authenticated, as a browser does not add a bearer token by itself.
func (s session) acceptsForm(key string) bool {
	return s.id == "" || subtle.ConstantTimeCompare([]byte(key), []byte(s.id)) == 1
}

func (s session) forSignOut() admin.Session {
	return admin.Session{Operator: s.name, ID: s.id, Expires: s.expires}
}

// sessions writes and reads cookies. A cookie is the operator's name and a sealed box, whose key is derived
// from the token's hash. So each replica accepts the cookies of the others, and a new token ends them all.
// The box holds the token itself, or whoever can read the hashes in the file of operators could make one.
type sessions struct {
	tokens   admin.Tokens
	signOuts *admin.SignOuts

	mu    sync.Mutex
	boxes map[[sha256.Size]byte]func() (cipher.AEAD, error)
}

func newSessions(tokens admin.Tokens, signOuts *admin.SignOuts) *sessions {
	return &sessions{tokens: tokens, signOuts: signOuts, boxes: map[[sha256.Size]byte]func() (cipher.AEAD, error){}}
}

type sealedSession struct {
	Token   string `json:"token"`
	ID      string `json:"id"`
	Expires int64  `json:"expires"`
}

// boxOf derives each operator's key once.
func (s *sessions) boxOf(who admin.Identity) (cipher.AEAD, error) {
	s.mu.Lock()
	box := s.boxes[who.Digest]
	if box == nil {
		box = sync.OnceValues(func() (cipher.AEAD, error) {
			key, err := pbkdf2.Key(sha256.New, string(who.Digest[:]), []byte("graphquota console session"), keyRounds, sha256.Size)
			if err != nil {
				return nil, err
			}
			block, err := aes.NewCipher(key)
			if err != nil {
				return nil, err
			}
			return cipher.NewGCMWithRandomNonce(block)
		})
		s.boxes[who.Digest] = box
	}
	s.mu.Unlock()
	return box()
}

// start returns the cookie of a new session.
func (s *sessions) start(who admin.Identity, token string, now time.Time) (string, error) {
	box, err := s.boxOf(who)
	if err != nil {
		return "", err
	}
	content, err := json.Marshal(sealedSession{token, rand.Text(), now.Add(admin.SessionLength).Unix()})
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(who.Name)) + "." + encode(box.Seal(nil, nil, content, []byte(who.Name))), err
}

// read returns the zero session for a cookie that is forged, has expired or was signed out, or whose
// operator is gone. The role is the one that the operator has now.
func (s *sessions) read(cookie string, now time.Time) session {
	encodedName, encodedBox, _ := strings.Cut(cookie, ".")
	name, badName := base64.RawURLEncoding.DecodeString(encodedName)
	sealed, badBox := base64.RawURLEncoding.DecodeString(encodedBox)
	who := s.tokens.Find(string(name))
	if badName != nil || badBox != nil || who.Role == admin.NoRole {
		return session{}
	}
	box, err := s.boxOf(who)
	if err != nil {
		return session{}
	}
	var content sealedSession
	if opened, err := box.Open(nil, nil, sealed, name); err != nil || json.Unmarshal(opened, &content) != nil {
		return session{}
	}
	found := session{who.Name, who.Role, content.ID, time.Unix(content.Expires, 0)}
	if s.tokens.Identify(content.Token) != who || !now.Before(found.expires) || s.signOuts.Ended(found.forSignOut()) {
		return session{}
	}
	return found
}
