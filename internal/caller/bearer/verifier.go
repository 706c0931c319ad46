// Package bearer verifies bearer tokens, for routers that do not pass on their claims.
package bearer

import (
	"context"
	"crypto/sha256"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"graphquota/internal/cache"
	"graphquota/internal/caller"
	"graphquota/internal/graphql/jsonscan"
)

const (
	// MaxTokenSize is the longest token that is read. It is Hive Router's default limit on all headers.
	MaxTokenSize = 64 << 10
	// cacheSize bounds the bytes of verified claims that are kept, and maxUnverified the tokens that are
	// remembered because no key verified them.
	cacheSize     = 8 << 20
	maxUnverified = 10_000
)

// Verifier checks tokens with the keys of some providers. It is safe for concurrent use.
//
// A token that no key verifies may have a new key. It is taken for anonymous only once a fetch that began
// after it was first seen has ended. Until then it waits, or is told to come back.
type Verifier struct {
	providers []provider
	// sources has one entry for each URL or file.
	sources   []*source
	verified  cache.Cache[verified]
	firstSeen cache.Cache[time.Time]
}

type provider struct {
	caller.Provider
	source *source
}

// verified is a good token. It holds only while its source has the keys that verified it.
type verified struct {
	claims jsonscan.Value
	expiry expiry
	source *source
	keys   *keySet
}

// New returns a verifier that has no key sets until Refresh has fetched them.
func New(providers ...caller.Provider) *Verifier {
	v := &Verifier{
		verified: cache.New[verified](cacheSize), firstSeen: cache.New[time.Time](maxUnverified),
	}
	for _, p := range providers {
		from := &source{location: p.JWKS}
		if p.JWKS == "" {
			from.current.Store(&keySet{keys: []Key{SecretKey(p.Secret)}})
		} else if i := slices.IndexFunc(v.sources, func(s *source) bool { return s.location == p.JWKS }); i >= 0 {
			from = v.sources[i]
		} else {
			v.sources = append(v.sources, from)
		}
		v.providers = append(v.providers, provider{p, from})
	}
	return v
}

// Verify returns the claims of the token in an Authorization header, or else why it does not verify.
// A header of another scheme has no token, and gives neither. It waits for keys until waitEnd at most.
func (v *Verifier) Verify(ctx context.Context, authorization string, now, waitEnd time.Time) (jsonscan.Value, caller.Reason) {
	scheme, text, _ := strings.Cut(authorization, " ")
	switch text = strings.TrimSpace(text); {
	case !strings.EqualFold(scheme, "bearer"):
		return nil, ""
	case len(text) > MaxTokenSize:
		return nil, caller.TooLarge
	}
	id := sha256.Sum256([]byte(text))
	if known, found := v.verified.Get(id); found && known.source.current.Load() == known.keys && !known.expiry.passed(now) {
		return known.claims, ""
	}
	t, reason := parseToken(text)
	if reason != "" {
		return nil, reason
	}
	if t.expiry.passed(now) {
		return nil, caller.Expired
	}
	sources, reason := v.sourcesFor(&t)
	if sources != nil {
		reason = v.findKey(ctx, id, &t, sources, waitEnd)
	}
	if reason != "" {
		return nil, reason
	}
	return t.claims, ""
}

// sourcesFor lists the sources whose keys may sign a token. If there are none, it says why.
func (v *Verifier) sourcesFor(t *token) (sources []*source, reason caller.Reason) {
	reason = caller.WrongIssuer
	for _, p := range v.providers {
		if mismatch := t.mismatch(&p.Provider); mismatch == "" {
			sources = append(sources, p.source)
		} else if mismatch != caller.WrongIssuer {
			reason = mismatch
		}
	}
	return sources, reason
}

// findKey verifies a token's signature, and has the keys fetched again if none of them does.
func (v *Verifier) findKey(ctx context.Context, id cache.Key, t *token, sources []*source, waitEnd time.Time) caller.Reason {
	searches := make([]search, len(sources))
	for i, s := range sources {
		if searches[i] = (search{source: s, reason: caller.NoKeys}); v.tryKeys(id, t, &searches[i]) {
			return ""
		}
	}
	seen, remembered := v.firstSeen.Get(id)
	if !remembered {
		// The nanosecond lets a fetch that starts in this same instant count as a later one.
		seen = time.Now().Add(-time.Nanosecond)
		v.firstSeen.Put(id, seen, 1)
	}
	ctx, cancel := context.WithDeadline(ctx, waitEnd)
	defer cancel()
	reason := searches[0].reason
	for i := range searches {
		s := &searches[i]
		// A source that has never answered is not waited for: its tokens would all be refused.
		for looked := s.tried == nil; !looked; {
			var done <-chan struct{}
			done, looked = s.source.prompt(ctx, seen)
			inTime := looked || await(ctx, done)
			if v.tryKeys(id, t, s) {
				return ""
			}
			if !inTime {
				// Under the id of a key that we have, a wrong signature is almost surely a forged one.
				if s.reason == caller.UnknownKey {
					reason = caller.KeyPending
				}
				break
			}
		}
	}
	return reason
}

// search is the look for one token's key in one source.
type search struct {
	source *source
	// tried is the last version of the keys that did not verify the token, and reason says why.
	tried  *keySet
	reason caller.Reason
}

// tryKeys reports whether the source has keys that are new to the search, and that verify the token.
func (v *Verifier) tryKeys(id cache.Key, t *token, s *search) bool {
	keys := s.source.current.Load()
	if keys == s.tried {
		return false
	}
	if s.tried, s.reason = keys, t.checkSignature(keys.keys); s.reason != "" {
		return false
	}
	v.verified.Put(id, verified{t.claims, t.expiry, s.source, keys}, len(t.claims)+200)
	return true
}

// await reports whether done was closed before ctx ended. A nil channel is not waited for.
func await(ctx context.Context, done <-chan struct{}) bool {
	if done == nil {
		return false
	}
	select {
	case <-done:
		return true
	case <-ctx.Done():
		return false
	}
}

// Refresh fetches every key set. Where that fails, the old keys stay.
func (v *Verifier) Refresh(ctx context.Context) error {
	var fetches sync.WaitGroup
	failures := make([]error, len(v.sources))
	for i, s := range v.sources {
		fetches.Go(func() { failures[i] = s.refresh(ctx) })
	}
	fetches.Wait()
	return errors.Join(failures...)
}

// Fresh reports whether the last fetch of every key set succeeded.
func (v *Verifier) Fresh() bool {
	return !slices.ContainsFunc(v.sources, func(s *source) bool { return s.current.Load() == nil || s.lastFetch().err != nil })
}

// Missing lists the URLs and files whose keys have never been fetched.
func (v *Verifier) Missing() (locations []string) {
	for _, s := range v.sources {
		if s.current.Load() == nil {
			locations = append(locations, s.location)
		}
	}
	return locations
}

// Run keeps the keys fresh until ctx ends.
func (v *Verifier) Run(ctx context.Context, logger *slog.Logger) {
	var loops sync.WaitGroup
	for _, s := range v.sources {
		loops.Go(func() { s.keepFresh(ctx, logger) })
	}
	loops.Wait()
}
