// Package grants changes limits and blocks callers at run time. Grants live in the store, and each
// replica keeps a copy of all of them, so that a decision never waits for one.
package grants

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"graphquota/internal/policy"
)

// Grant is a change of limits or a block, for one account, caller or range of addresses, or for everyone. Its JSON
// is the body of the admin API and the stored format. A grant that a Set returns must not be changed.
type Grant struct {
	ID string `json:"id,omitempty"`
	// Exactly one of Account, Caller, IP and Everyone is set. IP is an address or a CIDR range.
	Account  string `json:"account,omitempty"`
	Caller   string `json:"caller,omitempty"`
	IP       string `json:"ip,omitempty"`
	Everyone bool   `json:"everyone,omitempty"`
	// Quota is empty for a block, which refuses every request.
	Quota  string `json:"quota,omitempty"`
	Limits Limits `json:"limits,omitempty"`
	// Times multiplies each of the quota's limits. It has at most three decimals.
	Times float64 `json:"times,omitempty"`
	// Add is a top-up: it is added to the limits of 1mo rules, in the month that holds Given.
	Add   Limits    `json:"add,omitempty"`
	Given time.Time `json:"given,omitzero"`
	Block bool      `json:"block,omitempty"`
	// Until is the first moment at which the grant no longer applies, or zero if it has no end.
	Until  time.Time `json:"until,omitzero"`
	Reason string    `json:"reason,omitempty"`
	// Set names the grants that one file is kept in step with.
	Set string `json:"set,omitempty"`
	// Created is when the grant was last changed. It is ignored in input.
	Created time.Time `json:"created,omitzero"`

	// version is the store's number for the change that wrote the grant. A newer grant has a higher one.
	version int64
}

// RuleLimit is the limit that a grant gives to the rules of one name.
type RuleLimit struct {
	Rule  string
	Limit int64
}

// Limits is sorted by rule. It is an object in JSON, and a list here because a list is much smaller.
type Limits []RuleLimit

// MarshalJSON writes the limits as an object.
func (l Limits) MarshalJSON() ([]byte, error) {
	byRule := make(map[string]int64, len(l))
	for _, limit := range l {
		byRule[limit.Rule] = limit.Limit
	}
	return json.Marshal(byRule)
}

// UnmarshalJSON reads an object of limits.
func (l *Limits) UnmarshalJSON(data []byte) error {
	var byRule map[string]int64
	if err := json.Unmarshal(data, &byRule); err != nil {
		return err
	}
	*l = nil
	for _, rule := range slices.Sorted(maps.Keys(byRule)) {
		*l = append(*l, RuleLimit{rule, byRule[rule]})
	}
	return nil
}

// RuleName is the name by which a grant's limits refer to a rule: "cost/1mo", or "concurrent".
func RuleName(r *policy.Rule) string {
	if r.Unit.Leased() {
		return r.Unit.String()
	}
	return r.Unit.String() + "/" + r.Window()
}

// InForce reports whether the grant has not yet ended.
func (g *Grant) InForce(now time.Time) bool { return g.Until.IsZero() || now.Before(g.Until) }

// Subject returns the name of the field that says whom the grant is for, and its value, which is empty for everyone.
func (g *Grant) Subject() (field, value string) {
	switch {
	case g.Everyone:
		return "everyone", ""
	case g.Account != "":
		return "account", g.Account
	case g.Caller != "":
		return "caller", g.Caller
	default:
		return "ip", g.IP
	}
}

// sameAs reports whether two grants differ only in their age.
func (g *Grant) sameAs(other *Grant) bool {
	return g.ID == other.ID && g.Account == other.Account && g.Caller == other.Caller && g.IP == other.IP && g.Everyone == other.Everyone &&
		g.Quota == other.Quota && slices.Equal(g.Limits, other.Limits) && g.Times == other.Times && g.Block == other.Block &&
		slices.Equal(g.Add, other.Add) && g.Given.Equal(other.Given) && g.Until.Equal(other.Until) && g.Reason == other.Reason && g.Set == other.Set
}

// derivedID names a grant by its content, so that giving the same grant twice makes only one.
func (g Grant) derivedID() string {
	g.ID, g.Created = "", time.Time{}
	sum := sha256.Sum256([]byte(encode(&g)))
	return "g-" + hex.EncodeToString(sum[:8])
}

// encode returns the stored form of a grant.
func encode(g *Grant) string {
	data, _ := json.Marshal(g) // Validation has excluded the numbers and times that JSON cannot hold.
	return string(data)
}
