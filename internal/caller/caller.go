// Package caller works out who sent a request.
package caller

// AnonymousTier is the tier of a caller without a usable id.
const AnonymousTier = "anonymous"

// Caller is who sent a request, as far as the policy cares.
type Caller struct {
	// ID is empty for an anonymous caller.
	ID string `json:"id,omitempty"`
	// Tier is empty for an authenticated caller who has none.
	Tier string `json:"tier,omitempty"`
	// Address is the client's IPv4 address or IPv6 /64 in one spelling, or empty when unknown.
	Address string `json:"ip,omitempty"`
	// Claims holds those claims that the policy's quotas mention and the token has.
	Claims []Claim `json:"claims,omitempty"`
}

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
