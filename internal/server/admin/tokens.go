package admin

import (
	"crypto/sha256"
	"crypto/subtle"
)

// Role is what a token allows.
type Role uint8

// The roles. Each may do all that those before it may.
const (
	NoRole Role = iota
	// Viewer can read everything and change nothing.
	Viewer
	// Operator can change grants and reset counts.
	Operator
)

// Identity is who holds a token. The zero Identity has no role.
type Identity struct {
	Name string
	Role Role
	// Digest is the SHA-256 of the token.
	Digest [sha256.Size]byte
}

// Tokens says who may use the admin API and the console.
type Tokens struct {
	// Admin and Viewer are the tokens of the operators admin and viewer. Either may be empty.
	Admin, Viewer string
	// Named is nil without a file of operators.
	Named *Operators
}

// On reports whether the admin API and the console are served.
func (t Tokens) On() bool { return t.Admin != "" || t.Named != nil }

func (t Tokens) identities() (all []Identity) {
	if t.Admin != "" {
		all = append(all, Identity{"admin", Operator, sha256.Sum256([]byte(t.Admin))})
	}
	if t.Viewer != "" {
		all = append(all, Identity{"viewer", Viewer, sha256.Sum256([]byte(t.Viewer))})
	}
	if t.Named != nil {
		all = append(all, *t.Named.current.Load()...)
	}
	return all
}

// Identify returns who holds a token. Its time does not depend on how much of a token is right.
func (t Tokens) Identify(token string) (found Identity) {
	digest := sha256.Sum256([]byte(token))
	for _, who := range t.identities() {
		if subtle.ConstantTimeCompare(digest[:], who.Digest[:]) == 1 && token != "" && t.On() {
			found = who
		}
	}
	return found
}

// Find returns the operator with a name.
func (t Tokens) Find(name string) Identity {
	for _, who := range t.identities() {
		if who.Name == name {
			return who
		}
	}
	return Identity{}
}
