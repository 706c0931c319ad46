package bearer

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"graphquota/internal/caller"
	"graphquota/internal/graphql/jsonscan"
)

// leeway is how long after its expiry a token still names its caller. Routers allow as much.
const leeway = 60

// token is a JWT that has been read, and not yet verified. Its claims keep the issuer's own text, since
// a float would round a large id.
//
// A token only says who pays, and a caller whom we took for anonymous would escape its block and its bill.
// So nbf and crit, which Hive Router does not check, are not checked here either.
type token struct {
	signed           string
	signature        []byte
	algorithm, keyID string
	claims           jsonscan.Value
	expiry           expiry
}

// expiry is the value of exp, in seconds since the Unix epoch.
type expiry float64

// passed counts in whole seconds, as the routers do.
func (e expiry) passed(now time.Time) bool { return float64(now.Unix()-leeway) > float64(e) }

func parseToken(text string) (t token, reason caller.Reason) {
	parts := strings.SplitN(text, ".", 4)
	if len(parts) != 3 {
		return t, caller.Malformed
	}
	header := decodeObject(parts[0])
	signature, err := base64.RawURLEncoding.DecodeString(parts[2])
	t = token{
		signed: text[:len(parts[0])+1+len(parts[1])], signature: signature,
		algorithm: header.Get("alg").Text(), keyID: header.Get("kid").Text(), claims: decodeObject(parts[1]),
	}
	if err != nil || header == nil || t.claims == nil {
		return t, caller.Malformed
	}
	seconds, err := strconv.ParseFloat(string(t.claims.Get("exp")), 64)
	if err != nil {
		return t, caller.NoExpiry
	}
	t.expiry = expiry(seconds)
	return t, ""
}

// decodeObject returns nil for a part that is not a JSON object.
func decodeObject(part string) jsonscan.Value {
	text, err := base64.RawURLEncoding.DecodeString(part)
	if err != nil {
		return nil
	}
	if value, err := jsonscan.Parse(text); err == nil && value.Kind() == jsonscan.Object {
		return value
	}
	return nil
}

// mismatch says why a token cannot be one of a provider's, whoever signed it.
func (t *token) mismatch(p *caller.Provider) caller.Reason {
	audience := t.claims.Get(cmp.Or(p.AudienceClaim, "aud"))
	switch {
	case !p.TakesIssuer(t.claims.Get("iss").Text()):
		return caller.WrongIssuer
	case !slices.Contains(p.Algorithms, t.algorithm):
		return caller.WrongAlgorithm
	case !p.TakesAudience(audience.Text()) && !slices.ContainsFunc(audience.Texts(), p.TakesAudience):
		return caller.WrongAudience
	default:
		return ""
	}
}

// checkSignature tries the key that the token names and then, as Hive Router does, the others.
func (t *token) checkSignature(keys []Key) caller.Reason {
	reason := caller.UnknownKey
	for _, named := range []bool{true, false} {
		for _, key := range keys {
			if (key.ID == t.keyID) != named || !key.Suits(t.algorithm) {
				continue
			}
			if jwt.GetSigningMethod(t.algorithm).Verify(t.signed, t.signature, key.value) == nil {
				return ""
			}
			if named && t.keyID != "" {
				reason = caller.BadSignature
			}
		}
	}
	return reason
}
