package policy

import (
	"net/url"
	"slices"
	"strings"

	"graphquota/internal/caller"
)

// Algorithms lists the signature algorithms of a token.
var Algorithms = []string{"ES256", "ES384", "ES512", "EdDSA", "HS256", "HS384", "HS512", "PS256", "PS384", "PS512", "RS256", "RS384", "RS512"}

var providersForm = several("name a provider, or remove the key", then(providerKeys, finishProvider))

var providerKeys = mapping("callers.jwt", caller.Provider{},
	setting("jwks", form[string]{path.schema, then(word, keySetLocation).read}, func(p *caller.Provider) *string { return &p.JWKS },
		"The key set: an http(s) URL, or a file. Only a file may hold shared secrets."),
	setting("secret", excusedOffline(word), func(p *caller.Provider) *string { return &p.Secret },
		"The text of the shared secret that signs the tokens, instead of jwks. Best given as ${NAME}."),
	setting("issuer", anyOf(word), func(p *caller.Provider) *[]string { return &p.Issuers },
		`A token's iss must be one of these. "*" takes any, or none.`).required("without it, any issuer that shares the keys could name a caller"),
	setting("audience", anyOf(word), func(p *caller.Provider) *[]string { return &p.Audiences },
		`A token's aud must name one of these. "*" takes any, or none.`).required("without it, a token made for another service would be accepted"),
	setting("audience_claim", word, func(p *caller.Provider) *string { return &p.AudienceClaim },
		"The claim that holds the audience, for tokens that have client_id and no aud. Default: aud."),
	setting("algorithms", anyOf(oneOf(Algorithms...)), func(p *caller.Provider) *[]string { return &p.Algorithms },
		"The signature algorithms that are accepted. Default: all that suit the keys."),
)

func finishProvider(v value, p caller.Provider) (caller.Provider, bool) {
	names := []string{"jwks", "secret"}
	suitable, why := Algorithms, ""
	switch {
	case v.has("jwks") && v.has("secret"):
		v.failKey("secret", "callers.jwt has both jwks and secret", "make it a list of two providers")
	case !v.attempts("jwks", names) && !v.attempts("secret", names):
		v.fail("callers.jwt needs jwks or secret", "give the URL or the file of the key set, or the shared secret")
	case v.has("secret"):
		suitable, why = slices.DeleteFunc(slices.Clone(Algorithms), func(name string) bool { return !caller.UsesSecret(name) }), " needs a public key"
	case caller.IsRemote(p.JWKS):
		suitable, why = slices.DeleteFunc(slices.Clone(Algorithms), caller.UsesSecret), " needs a shared secret, which a URL would give to anyone"
	}
	for _, name := range p.Algorithms {
		if !slices.Contains(suitable, name) {
			v.failKey("algorithms", name+why, "remove it, or give it a provider of its own")
		}
	}
	if p.Algorithms == nil {
		p.Algorithms = suitable
	}
	return p, true
}

func keySetLocation(v value, location string) (string, bool) {
	if name, isFile := strings.CutPrefix(location, "file://"); isFile || !strings.Contains(location, "://") {
		return v.in.resolve(name), true
	}
	u, err := url.Parse(location)
	if err != nil || u.Host == "" || !slices.Contains([]string{"http", "https"}, u.Scheme) {
		v.fail("jwks is not an http(s) URL", "write https://HOST/PATH, or the path of a file")
		return "", false
	}
	return u.String(), true
}
