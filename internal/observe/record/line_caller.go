package record

import (
	"maps"
	"slices"

	"graphquota/internal/caller"
)

// callerLine is a record's caller as a file holds it.
type callerLine struct {
	ID      string              `json:"id,omitempty"`
	Tier    string              `json:"tier,omitempty"`
	Address string              `json:"ip,omitempty"`
	Claims  map[string][]string `json:"claims,omitempty"`

	ByKey        bool          `json:"by_key,omitempty"`
	BesideKey    string        `json:"beside_key,omitempty"`
	Account      string        `json:"account,omitempty"`
	ExactAddress string        `json:"exact_ip,omitempty"`
	Scopes       []string      `json:"scopes,omitempty"`
	Context      []contextLine `json:"context,omitempty"`
	Numbers      []numberLine  `json:"numbers,omitempty"`
}

// contextLine has digests and never a value, because a key of the context may hold an API key.
type contextLine struct {
	Key    string   `json:"key"`
	Digest string   `json:"digest"`
	Items  []string `json:"items,omitempty"`
}

type numberLine struct {
	Context string `json:"context,omitempty"`
	Claim   string `json:"claim,omitempty"`
	// Value may be caller.Unusable, which is negative.
	Value int64  `json:"value"`
	Text  string `json:"text,omitempty"`
	// ChangedAt is as in caller.Number.
	ChangedAt int64 `json:"changed_at,omitempty"`
}

func callerLineOf(c *caller.Caller) callerLine {
	l := callerLine{
		ID: c.ID, ByKey: c.ByKey, BesideKey: c.BesideKey, Tier: c.Tier, Address: c.Address,
		Account: c.Account, ExactAddress: c.ExactAddress, Scopes: c.Scopes,
	}
	if len(c.Claims) > 0 {
		l.Claims = make(map[string][]string, len(c.Claims))
	}
	for _, claim := range c.Claims {
		l.Claims[claim.Name] = claim.Values
	}
	for _, value := range c.Context {
		l.Context = append(l.Context, contextLine{Key: value.Key, Digest: value.Digest, Items: value.Items})
	}
	for _, number := range c.Numbers {
		l.Numbers = append(l.Numbers, numberLine{Context: number.Context, Claim: number.Claim, Value: number.Value, Text: number.Text, ChangedAt: number.ChangedAt})
	}
	return l
}

func (l *callerLine) caller() caller.Caller {
	c := caller.Caller{
		ID: l.ID, ByKey: l.ByKey, BesideKey: l.BesideKey, Tier: l.Tier, Address: l.Address,
		Account: l.Account, ExactAddress: l.ExactAddress, Scopes: l.Scopes,
	}
	if len(l.Claims) > 0 {
		for _, name := range slices.Sorted(maps.Keys(l.Claims)) {
			c.Claims = append(c.Claims, caller.Claim{Name: name, Values: l.Claims[name]})
		}
	}
	for _, value := range l.Context {
		c.Context = append(c.Context, caller.ContextValue{Key: value.Key, Digest: value.Digest, Items: value.Items})
	}
	for _, number := range l.Numbers {
		source := caller.Source{Context: number.Context, Claim: number.Claim}
		c.Numbers = append(c.Numbers, caller.Number{Source: source, Value: max(number.Value, caller.Unusable), Text: number.Text, ChangedAt: number.ChangedAt})
	}
	return c
}
