// Package records holds what the billing system knows of each account: its tier, its claims, and the
// hashes of its API keys. Each replica keeps a copy of all records, so that a decision never waits for one.
package records

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"graphquota/internal/accounts/input"
	"graphquota/internal/caller"
)

// Record is one account's. Its JSON is the body of the admin API and the stored format.
type Record struct {
	// Account is the name as it was written.
	Account string `json:"account"`
	Tier    string `json:"tier,omitempty"`
	// Claims is a JSON object with sorted keys, or empty.
	Claims json.RawMessage `json:"claims,omitempty"`
	// Keys is sorted by name.
	Keys   []Key  `json:"keys,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Updated is when the record last changed, and CalendarChanged when a claim that gives a billing day
	// did. Both are ignored in input.
	Updated         time.Time `json:"updated,omitzero"`
	CalendarChanged time.Time `json:"calendar_changed,omitzero"`
}

// Key is an API key. The key itself is never kept.
type Key struct {
	Name string `json:"name"`
	// SHA256 is the key's hash, in hexadecimal.
	SHA256 string `json:"sha256"`
}

// ID returns the account as requests name it.
func (r *Record) ID() string { return input.AccountNamed(r.Account) }

// sameAs reports whether two records differ only in their times.
func (r *Record) sameAs(other *Record) bool {
	return r.Account == other.Account && r.Tier == other.Tier && bytes.Equal(r.Claims, other.Claims) &&
		slices.Equal(r.Keys, other.Keys) && r.Reason == other.Reason
}

// Has reports whether any text of the record contains a word, which is in lower case. A key is found
// by its caller's name, or by eight or more digits from the start of its hash.
func (r *Record) Has(word string) bool {
	const shortestHash = 8
	return input.AnyContains(word, r.Account, r.Tier, string(r.Claims), r.Reason) || slices.ContainsFunc(r.Keys, func(k Key) bool {
		return input.AnyContains(word, r.Account+"/"+k.Name) || len(word) >= shortestHash && strings.HasPrefix(k.SHA256, word)
	})
}

// ForCaller returns what the record says about the account's callers.
func (r *Record) ForCaller() caller.Record {
	return caller.Record{Account: r.ID(), Tier: r.Tier, Claims: string(r.Claims), CalendarChanged: r.CalendarChanged.UnixMicro()}
}

// Summary says in a line what the record holds: `tier pro, claims {"billing_day":15}, keys ci and web`.
func (r *Record) Summary() string {
	var parts []string
	for _, part := range [...][2]string{{"tier", r.Tier}, {"claims", string(r.Claims)}, {"keys", strings.Join(r.KeyNames(), " and ")}} {
		if part[1] != "" {
			parts = append(parts, part[0]+" "+part[1])
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "an empty record")
}

// KeyNames lists the names of the keys.
func (r *Record) KeyNames() (names []string) {
	for _, key := range r.Keys {
		names = append(names, key.Name)
	}
	return names
}
