package explain

import (
	"encoding/base64"
	"errors"
	"strings"

	"graphquota/internal/graphql/jsonscan"
)

// TokenClaims returns the claims of a JWT, which may follow "Bearer". The signature is not checked.
func TokenClaims(token string) (jsonscan.Value, error) {
	parts := strings.Split(strings.TrimSpace(token), ".")
	if len(parts) == 3 {
		payload, undecoded := base64.RawURLEncoding.DecodeString(parts[1])
		if claims, _ := jsonscan.Parse(payload); undecoded == nil && claims.Kind() == jsonscan.Object {
			return claims, nil
		}
	}
	return nil, errors.New("the token is not a JWT: three parts with dots between them, the second holding its claims")
}

// Attribute returns the router's context as the Rhai module leaves it for these claims, followed by the
// members of extra, which win.
func Attribute(claims, extra jsonscan.Value) (context jsonscan.Index) {
	for key, claim := range map[string]string{"client_id": "azp", "plan_tier": "tier"} {
		value := claims.Get(claim)
		if _, integer := value.Int(); integer || value.Kind() == jsonscan.String {
			context = append(context, jsonscan.Member{Key: []byte(key), Value: value})
		}
	}
	return append(context, extra.Index()...)
}
