package bearer

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/MicahParks/jwkset"
	"github.com/golang-jwt/jwt/v5"

	"graphquota/internal/graphql/jsonscan"
)

// Key is a key that verifies signatures.
type Key struct {
	// ID is the key's kid, or empty.
	ID string
	// algorithm is empty if the key does not name one.
	algorithm string
	// value is a public key, or the bytes of a shared secret.
	value jwt.VerificationKey
}

// SecretKey returns the key of a shared secret.
func SecretKey(secret string) Key { return Key{value: []byte(secret)} }

// Same reports whether two keys verify the same signatures, whatever they are called.
func (k Key) Same(other Key) bool { return reflect.DeepEqual(k.value, other.value) }

// Suits reports whether the key can verify a signature of an algorithm.
func (k Key) Suits(algorithm string) (suits bool) {
	switch method := jwt.GetSigningMethod(algorithm).(type) {
	case *jwt.SigningMethodHMAC:
		secret, _ := k.value.([]byte)
		suits = len(secret) > 0
	case *jwt.SigningMethodRSA, *jwt.SigningMethodRSAPSS:
		_, suits = k.value.(*rsa.PublicKey)
	case *jwt.SigningMethodECDSA:
		public, isECDSA := k.value.(*ecdsa.PublicKey)
		suits = isECDSA && public.Params().BitSize == method.CurveBits
	case *jwt.SigningMethodEd25519:
		_, suits = k.value.(ed25519.PublicKey)
	}
	return suits && (k.algorithm == "" || k.algorithm == algorithm)
}

// parseKeys returns the signing keys of a JWKS. Each is judged alone, so that a key of another kind, or a
// broken one, costs only itself. A shared secret counts only in a set that is not public.
func parseKeys(text []byte, public bool) (keys []Key, err error) {
	set, err := jsonscan.Parse(bytes.TrimPrefix(text, []byte("\uFEFF")))
	if err != nil {
		return nil, fmt.Errorf("not a JWKS: %w", err)
	}
	for entry := range set.Get("keys").Elements() {
		if key, usable := parseKey(entry, public); usable {
			keys = append(keys, key)
		}
	}
	if keys == nil {
		return nil, errors.New("the JWKS has no usable signing key")
	}
	return keys, nil
}

// parseKey reads only what verifying needs. A certificate, above all, is not looked at.
func parseKey(entry jsonscan.Value, public bool) (key Key, usable bool) {
	text := func(member string) string { return entry.Get(member).Text() }
	parsed, err := jwkset.NewJWKFromMarshal(jwkset.JWKMarshal{
		KTY: jwkset.KTY(text("kty")), CRV: jwkset.CRV(text("crv")), N: text("n"), E: text("e"), X: text("x"), Y: text("y"), K: text("k"),
	}, jwkset.JWKMarshalOptions{Private: !public}, jwkset.JWKValidateOptions{SkipAll: true})
	if err != nil || !isForSignatures(entry) {
		return Key{}, false
	}
	key = Key{ID: text("kid"), algorithm: text("alg"), value: parsed.Key()}
	return key, slices.ContainsFunc(jwt.GetAlgorithms(), key.Suits)
}

// isForSignatures is false for a key that says that it has another purpose (RFC 7517, 4.2 and 4.3).
func isForSignatures(entry jsonscan.Value) bool {
	operations := entry.Get("key_ops")
	return entry.Get("use").Text() != "enc" && (operations.Kind() != jsonscan.Array ||
		slices.ContainsFunc(operations.Texts(), func(operation string) bool { return operation == "verify" || operation == "sign" }))
}
