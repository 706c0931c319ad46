// Package bearer verifies bearer tokens against a JWKS, for routers that do not.
package bearer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"graphquota/internal/caller"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/policy"
)

const (
	maxTokenSize = 16 << 10
	// leeway allows for the issuer's clock.
	leeway = 30 * time.Second
	// refreshEvery is how soon a withdrawn key stops working.
	refreshEvery = time.Minute
	// refreshGap is the least time between fetches, however many unknown key ids clients invent.
	refreshGap = 5 * time.Second
)

var (
	errUnknownKey     = errors.New("no key has the token's key id and algorithm")
	errCriticalHeader = errors.New("the token has a crit header")
)

// Verifier checks tokens with the keys that it last fetched. It never fetches while a request
// waits: a token signed with a new key is unverified until the fetch that it prompts is done.
type Verifier struct {
	settings policy.JWT
	keys     atomic.Pointer[keySet]
	fresh    atomic.Bool
	wanted   chan struct{}
}

// New returns a verifier that has no keys until Refresh succeeds.
func New(settings policy.JWT) *Verifier {
	return &Verifier{settings: settings, wanted: make(chan struct{}, 1)}
}

// Claims is Verify without the reason.
func (v *Verifier) Claims(authorization string, now time.Time) jsonscan.Value {
	claims, _ := v.Verify(context.Background(), authorization, now, time.Time{})
	return claims
}

// Verify returns the claims of the token in an Authorization header, or else why it does not verify.
// A header of another scheme has no token, and gives neither.
func (v *Verifier) Verify(_ context.Context, authorization string, now, _ time.Time) (jsonscan.Value, caller.Reason) {
	scheme, token, _ := strings.Cut(authorization, " ")
	keys := v.keys.Load()
	switch {
	case !strings.EqualFold(scheme, "bearer"):
		return nil, ""
	case len(token) > maxTokenSize:
		return nil, caller.TooLarge
	case keys == nil:
		return nil, caller.NoKeys
	}
	token = strings.TrimSpace(token)
	digest := sha256.Sum256([]byte(token))
	known, found := keys.verified.GetIfPresent(digest)
	if !found {
		var reason caller.Reason
		if known, reason = v.verify(token, keys, now); reason != "" {
			return nil, reason
		}
		keys.verified.Set(digest, known)
	}
	if !now.Before(known.expires) {
		return nil, caller.Expired
	}
	return known.claims, ""
}

func (v *Verifier) verify(token string, keys *keySet, now time.Time) (verified, caller.Reason) {
	parser := jwt.NewParser(
		jwt.WithValidMethods(v.settings.Algorithms),
		jwt.WithIssuer(v.settings.Issuer),
		jwt.WithLeeway(leeway),
		jwt.WithTimeFunc(func() time.Time { return now }),
	)
	parsed, err := parser.Parse(token, keys.find)
	if errors.Is(err, errUnknownKey) {
		select {
		case v.wanted <- struct{}{}:
		default:
		}
	}
	if err != nil {
		return verified{}, v.reasonFor(parsed, err)
	}
	expires, err := parsed.Claims.GetExpirationTime()
	if err != nil || expires == nil {
		return verified{}, caller.NoExpiry
	}
	// The parsed claims have rounded their numbers, so the caller is read from the token's own text.
	text, err := parser.DecodeSegment(strings.Split(token, ".")[1])
	if err != nil {
		return verified{}, caller.Malformed
	}
	claims, err := jsonscan.Parse(text)
	if err != nil {
		return verified{}, caller.Malformed
	}
	if !v.namesAudience(claims.Get(cmp.Or(v.settings.AudienceClaim, "aud"))) {
		return verified{}, caller.WrongAudience
	}
	return verified{claims, expires.Add(leeway)}, ""
}

// namesAudience reports whether a claim is one of our audiences, or a list that has one.
func (v *Verifier) namesAudience(claim jsonscan.Value) bool {
	ours := func(value jsonscan.Value) bool {
		return value.Kind() == jsonscan.String && slices.Contains(v.settings.Audience, value.Text())
	}
	return ours(claim) || slices.ContainsFunc(slices.Collect(claim.Elements()), ours)
}

// reasonFor sorts the error of a token that did not verify.
func (v *Verifier) reasonFor(token *jwt.Token, err error) caller.Reason {
	switch {
	case errors.Is(err, jwt.ErrTokenMalformed) || token == nil:
		return caller.Malformed
	case token.Method == nil || !slices.Contains(v.settings.Algorithms, token.Method.Alg()):
		return caller.WrongAlgorithm
	case errors.Is(err, errCriticalHeader):
		return caller.CriticalHeader
	case errors.Is(err, errUnknownKey):
		return caller.UnknownKey
	case errors.Is(err, jwt.ErrTokenSignatureInvalid):
		return caller.BadSignature
	// The issuer is the only claim that the parser requires.
	case errors.Is(err, jwt.ErrTokenInvalidIssuer) || errors.Is(err, jwt.ErrTokenRequiredClaimMissing):
		return caller.WrongIssuer
	case errors.Is(err, jwt.ErrTokenExpired):
		return caller.Expired
	case errors.Is(err, jwt.ErrTokenNotValidYet):
		return caller.NotYetValid
	default:
		return caller.Malformed
	}
}

// Refresh fetches the keys. If that fails, the old ones stay.
func (v *Verifier) Refresh(ctx context.Context) error {
	keys, err := fetchKeySet(ctx, v.settings.JWKS, v.keys.Load())
	if err == nil {
		v.keys.Store(keys)
	}
	v.fresh.Store(err == nil)
	return err
}

// Fresh reports whether the last Refresh succeeded.
func (v *Verifier) Fresh() bool { return v.fresh.Load() }

// Run keeps the keys fresh until ctx ends.
func (v *Verifier) Run(ctx context.Context, logger *slog.Logger) {
	for {
		wasFresh := v.Fresh()
		if wasFresh {
			select {
			case <-ctx.Done():
			case <-v.wanted:
			case <-time.After(refreshEvery):
			}
			if err := v.Refresh(ctx); err != nil && ctx.Err() == nil {
				logger.Error("cannot refresh callers.jwt.jwks; keeping the keys that we have", "error", err)
			}
		} else if v.Refresh(ctx) == nil {
			logger.Info("fetched callers.jwt.jwks")
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(refreshGap):
		}
	}
}
