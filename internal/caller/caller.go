// Package caller works out who sent a request.
package caller

// AnonymousTier is the tier of a caller without a usable id.
const AnonymousTier = "anonymous"

// Caller is who sent a request, as far as the policy cares. Its JSON form travels in the router's
// context from one stage to the next.
type Caller struct {
	// ID is empty for an anonymous caller.
	ID string `json:"id,omitempty"`
	// ByKey is true if ID is the name of an API key, ACCOUNT/KEYNAME, and not a token's.
	ByKey bool `json:"by_key,omitempty"`
	// BesideKey is the name of the API key that came with the token of ID, if one did.
	BesideKey string `json:"beside_key,omitempty"`
	// KeyMark tells the request's API key from the account's others, past and present. It is zero without a key.
	KeyMark uint32 `json:"key_mark,omitempty"`
	// Tier is empty for an authenticated caller who has none.
	Tier string `json:"tier,omitempty"`
	// Address is the client's IPv4 address or IPv6 /64 in one spelling, or empty when unknown.
	Address string `json:"ip,omitempty"`
	// Claims holds those claims that the policy's conditions and keys mention and the token has.
	Claims []Claim `json:"claims,omitempty"`
	// Account is who pays. An anonymous caller can have one, if it comes from the context.
	Account string `json:"account,omitempty"`
	// ExactAddress is the whole address of an IPv6 client, if the policy needs more than its /64.
	ExactAddress string `json:"exact_ip,omitempty"`
	// Scopes holds, sorted, those of the token's scopes that the policy mentions.
	Scopes []string `json:"scopes,omitempty"`
	// Context holds those keys of the router's context that the policy's conditions and keys mention.
	Context []ContextValue `json:"context,omitempty"`
	// Numbers holds the limits and calendars that the policy takes from claims and the context.
	Numbers []Number `json:"numbers,omitempty"`
	// FromRecord has a bit for the tier and for each claim that the account's record gave. What the token
	// says of those is no longer known.
	FromRecord uint32 `json:"from_record,omitempty"`
}

// Source is a key of the router's context or a claim. At most one of the two is set.
type Source struct {
	Context string `json:"context,omitempty"`
	Claim   string `json:"claim,omitempty"`
}

// IsZero reports whether the source names nothing.
func (s Source) IsZero() bool { return s == Source{} }

// Claim is a claim's value as text, or its values if it is a list.
type Claim struct {
	Name   string   `json:"n"`
	Values []string `json:"v"`
}

// Authenticated reports whether the caller has a usable id.
func (c *Caller) Authenticated() bool { return c.ID != "" }

// Claim returns the values of a claim, or nil if the caller lacks it.
func (c *Caller) Claim(name string) []string {
	for _, claim := range c.Claims {
		if claim.Name == name {
			return claim.Values
		}
	}
	return nil
}
