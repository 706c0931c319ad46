package caller

import (
	"slices"
	"strings"
)

// Any stands for every issuer or audience, and for a token that names none.
const Any = "*"

// Provider is one source of bearer tokens: its keys, and what its tokens must say.
type Provider struct {
	// JWKS is an http(s) URL, or the path of a file. It is empty if the tokens are signed with Secret.
	JWKS   string
	Secret string
	// Issuers and Audiences each list the values of which a token must name one.
	Issuers, Audiences []string
	// AudienceClaim names the claim that holds the audience. It is empty for aud.
	AudienceClaim string
	// Algorithms lists the signature algorithms that are accepted.
	Algorithms []string
}

// TakesIssuer reports whether the provider's tokens may name an issuer.
func (p *Provider) TakesIssuer(issuer string) bool { return allows(p.Issuers, issuer) }

// TakesAudience reports whether the provider's tokens may name an audience.
func (p *Provider) TakesAudience(audience string) bool { return allows(p.Audiences, audience) }

func allows(values []string, value string) bool {
	return slices.Contains(values, value) || slices.Contains(values, Any)
}

// IsRemote reports whether the location of a key set is a URL, and not a file.
func IsRemote(location string) bool {
	return strings.HasPrefix(location, "https://") || strings.HasPrefix(location, "http://")
}

// UsesSecret reports whether an algorithm signs and verifies with the same, shared secret.
func UsesSecret(algorithm string) bool { return strings.HasPrefix(algorithm, "HS") }
