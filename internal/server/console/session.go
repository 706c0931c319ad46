package console

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"slices"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"graphquota/internal/server/admin"
)

const (
	cookieName    = "graphquota_session"
	sessionLength = 12 * time.Hour
	// keyRounds makes it slow to test a guess of the token, by forging a cookie or against a stolen one.
	keyRounds = 600_000
	// keptSignOuts bounds the ended sessions that a replica remembers.
	keptSignOuts = 4096
)

// session is one sign-in. The zero session has no role.
type session struct {
	role admin.Role
	// id is random. Forms repeat it, which shows that they come from a page of this session.
	id string
}

// acceptsForm is true for any form that a bearer token authenticated, as a browser does not add a bearer token by itself.
func (s session) acceptsForm(key string) bool {
	return s.id == "" || subtle.ConstantTimeCompare([]byte(key), []byte(s.id)) == 1
}

// sessions writes and reads cookies, which are JSON Web Tokens. The key is derived from the
// role's token alone, so each replica accepts the cookies of the others, and a new token ends them all.
type sessions struct {
	keys map[admin.Role]func() ([]byte, error)

	mu sync.Mutex
	// signedOut has a list for each role, so that a viewer cannot push an operator's session out.
	signedOut map[admin.Role][]string
}

func newSessions(tokens admin.Tokens) *sessions {
	s := &sessions{keys: map[admin.Role]func() ([]byte, error){}, signedOut: map[admin.Role][]string{}}
	for role, token := range map[admin.Role]string{admin.Operator: tokens.Admin, admin.Viewer: tokens.Viewer} {
		if token != "" {
			s.keys[role] = sync.OnceValues(func() ([]byte, error) {
				return pbkdf2.Key(sha256.New, token, []byte("graphquota console session"), keyRounds, sha256.Size)
			})
		}
	}
	return s
}

type sessionClaims struct {
	jwt.RegisteredClaims
	Role admin.Role `json:"role"`
}

// start returns the cookie of a new session.
func (s *sessions) start(role admin.Role, now time.Time) (string, error) {
	key, err := s.keys[role]()
	if err != nil {
		return "", err
	}
	claims := sessionClaims{jwt.RegisteredClaims{ID: rand.Text(), ExpiresAt: jwt.NewNumericDate(now.Add(sessionLength))}, role}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString(key)
}

// read returns the zero session for a cookie that is forged, has expired or was signed out here.
func (s *sessions) read(cookie string, now time.Time) session {
	var claims sessionClaims
	_, err := jwt.ParseWithClaims(cookie, &claims, func(*jwt.Token) (any, error) {
		if key := s.keys[claims.Role]; key != nil {
			return key()
		}
		return nil, jwt.ErrInvalidKey
	}, jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}), jwt.WithExpirationRequired(), jwt.WithTimeFunc(func() time.Time { return now }))
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil || slices.Contains(s.signedOut[claims.Role], claims.ID) {
		return session{}
	}
	return session{claims.Role, claims.ID}
}

// end makes this replica refuse a copy of the session's cookie.
func (s *sessions) end(ended session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.signedOut[ended.role]; ended.id != "" {
		s.signedOut[ended.role] = append(known[max(len(known)+1-keptSignOuts, 0):], ended.id)
	}
}
