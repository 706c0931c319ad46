package admin

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding"
	"encoding/base32"
	"io"
)

// A token from NewToken is a secret that fills one block of SHA-256, and then a public key that is derived from
// the secret. The state of the hash after that block does not reveal the secret, and only with that key does it
// lead to the token's hash. So a replica that has only the hash can check what the token's holder has signed.

var keyEncoding = base32.StdEncoding.WithPadding(base32.NoPadding)

// NewToken returns a token for an operator.
func NewToken() string {
	secret := ("gqo_" + rand.Text() + rand.Text() + rand.Text())[:sha256.BlockSize]
	_, public := keysOf(secret)
	return secret + keyEncoding.EncodeToString(public)
}

func keysOf(secret string) (ed25519.PrivateKey, ed25519.PublicKey) {
	seed := sha256.Sum256([]byte("graphquota signing key " + secret))
	private := ed25519.NewKeyFromSeed(seed[:])
	return private, private.Public().(ed25519.PublicKey)
}

// Proof shows that the holder of a token stands behind one message.
type Proof struct {
	State     []byte            `json:"state,omitempty"`
	Key       ed25519.PublicKey `json:"key,omitempty"`
	Signature []byte            `json:"signature,omitempty"`
	// Token stands in for those three if it is not from NewToken, as nothing else can then be checked against its hash.
	Token string `json:"token,omitempty"`
}

// Prove returns the proof for a message.
func Prove(token, message string) (Proof, error) {
	secret := token[:min(len(token), sha256.BlockSize)]
	private, public := keysOf(secret)
	if token != secret+keyEncoding.EncodeToString(public) {
		return Proof{Token: token}, nil
	}
	hash := sha256.New()
	_, _ = io.WriteString(hash, secret) // A hash takes everything.
	state, err := hash.(encoding.BinaryMarshaler).MarshalBinary()
	return Proof{State: state, Key: public, Signature: ed25519.Sign(private, []byte(message))}, err
}

// Shows reports whether the proof was made for this message, with the token of who.
func (p Proof) Shows(who Identity, message string) bool {
	if p.Token != "" {
		return sha256.Sum256([]byte(p.Token)) == who.Digest
	}
	hash := sha256.New()
	if len(p.Key) != ed25519.PublicKeySize || hash.(encoding.BinaryUnmarshaler).UnmarshalBinary(p.State) != nil {
		return false
	}
	_, _ = io.WriteString(hash, keyEncoding.EncodeToString(p.Key)) // A hash takes everything.
	return [sha256.Size]byte(hash.Sum(nil)) == who.Digest && ed25519.Verify(p.Key, []byte(message), p.Signature)
}
