package admin

import (
	"hash/maphash"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"graphquota/internal/caller"
)

// guessSlots is how many allowances a guessLimit has. Senders whose names hash alike share one.
const guessSlots = 1024

// guessLimit lets each sender make a burst of wrong guesses, and then one in each interval.
type guessLimit struct {
	burst    int
	interval time.Duration
	// fullAt is when each slot has its whole burst again.
	fullAt [guessSlots]time.Time
}

func (l *guessLimit) wait(slot uint64, now time.Time) time.Duration {
	return max(l.fullAt[slot].Add(-time.Duration(l.burst-1)*l.interval).Sub(now), 0)
}

func (l *guessLimit) spend(slot uint64, now time.Time) {
	if l.fullAt[slot].Before(now) {
		l.fullAt[slot] = now
	}
	l.fullAt[slot] = l.fullAt[slot].Add(l.interval)
}

// Authenticator checks tokens for the admin API and the console together, and limits wrong ones.
//
// Each client has a small allowance, and each peer address a larger one. A client is the last entry of
// X-Forwarded-For, so a stranger behind the same proxy uses up only its own allowance. A sender who
// forges that header is still held to the peer's. An attempt that is turned away spends nothing, so the
// wait is never more than a few seconds after the guesses stop.
type Authenticator struct {
	Tokens

	seed           maphash.Seed
	mu             sync.Mutex
	clients, peers guessLimit
}

// NewAuthenticator returns the authenticator for the tokens.
func NewAuthenticator(tokens Tokens) *Authenticator {
	return &Authenticator{
		Tokens: tokens, seed: maphash.MakeSeed(),
		clients: guessLimit{burst: 10, interval: time.Second}, peers: guessLimit{burst: 30, interval: time.Second / 3},
	}
}

// Check returns who holds a token. If its sender has guessed too often, the answer is held back for
// up to patience. If that is not enough, Check returns no one whatever the token, and how long to wait.
func (a *Authenticator) Check(r *http.Request, token string, patience time.Duration) (who Identity, retryAfter time.Duration) {
	if token == "" {
		return Identity{}, 0
	}
	who = a.Identify(token)
	wait := a.reserve(r, who.Role == NoRole, patience)
	if wait > patience {
		return Identity{}, wait
	}
	time.Sleep(wait)
	return who, 0
}

// reserve returns how long an attempt must wait, and counts it if it is wrong and can wait that long.
func (a *Authenticator) reserve(r *http.Request, wrong bool, patience time.Duration) time.Duration {
	host, _, _ := net.SplitHostPort(r.RemoteAddr) // The peers of a unix socket have no address, and count as one.
	forwarded := strings.Join(r.Header.Values("X-Forwarded-For"), ",")
	peerName := caller.NormalAddress(host)
	clientName := peerName + " " + caller.NormalAddress(strings.TrimSpace(forwarded[strings.LastIndexByte(forwarded, ',')+1:]))
	peer, client := maphash.String(a.seed, peerName)%guessSlots, maphash.String(a.seed, clientName)%guessSlots

	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	wait := max(a.clients.wait(client, now), a.peers.wait(peer, now))
	if wrong && wait <= patience {
		a.clients.spend(client, now)
		a.peers.spend(peer, now)
	}
	return wait
}

// BearerToken returns the token of a request's Authorization header, or "".
func BearerToken(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return token
	}
	return ""
}
