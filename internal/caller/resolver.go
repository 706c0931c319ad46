package caller

import (
	"bytes"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"graphquota/internal/graphql/jsonscan"
)

// Evidence is what a caller is worked out from. A client can forge none of it but APIKeys and the left
// part of ForwardedFor.
type Evidence struct {
	// Context holds the entries that the router and its scripts keep for the request.
	Context jsonscan.Index
	// Claims is the object of claims of a token that has been verified.
	Claims jsonscan.Value
	// TokenFault says why there are no claims, if the request brought a token.
	TokenFault Reason
	// APIKeys holds the lines of the header that callers.api_keys names.
	APIKeys []string
	// ForwardedFor holds the X-Forwarded-For lines in the order received.
	ForwardedFor []string
	// Peer is the address of the connection's other end, if the client's request came to us directly.
	Peer netip.Addr
}

// Settings says where to look for a caller, and what to keep of it.
type Settings struct {
	// ID, Tier and Account list where to look. The first source that has a usable value wins.
	ID, Tier, Account []Source
	// TrustedProxies is how far from the right of X-Forwarded-For the client's address stands.
	TrustedProxies int
	ExactAddress   bool
	// Tiers lists the tiers that conditions ask for, in the policy's order.
	Tiers []string
	// Claims and Scopes list, sorted, those that are kept.
	Claims, Scopes []string
	// Context holds the keys that are kept, each with the sorted digests that conditions name.
	Context map[string][]string
	Numbers []Source
}

// Resolver attributes requests as a policy says. It is safe for concurrent use.
type Resolver struct {
	settings                                    Settings
	id, tier, account, claims, context, numbers []source
	// tierRanks holds the first place of each tier in Settings.Tiers.
	tierRanks map[string]int
}

// source is a Source that is ready for look-ups.
type source struct {
	Source
	path claimPath
}

// NewResolver returns a resolver that follows the settings.
func NewResolver(s Settings) *Resolver {
	r := &Resolver{
		settings: s, tierRanks: map[string]int{},
		id: prepare(s.ID...), tier: prepare(s.Tier...), account: prepare(s.Account...), numbers: prepare(s.Numbers...),
	}
	for _, name := range s.Claims {
		r.claims = append(r.claims, prepare(Source{Claim: name})...)
	}
	for _, key := range slices.Sorted(maps.Keys(s.Context)) {
		r.context = append(r.context, prepare(Source{Context: key})...)
	}
	for rank, tier := range slices.Backward(s.Tiers) {
		r.tierRanks[tier] = rank
	}
	return r
}

func prepare(sources ...Source) []source {
	prepared := make([]source, len(sources))
	for i, s := range sources {
		prepared[i] = source{s, parseClaimPath(s.Claim)}
	}
	return prepared
}

// Resolve says who sent a request, going by its token and context. The caller shares no memory with the evidence.
func (r *Resolver) Resolve(evidence Evidence) Caller {
	c := Caller{ID: findName(r.id, &evidence), Tier: AnonymousTier}
	if c.Authenticated() {
		c.Tier = r.findTier(&evidence)
	}
	c.Address = countedAddress(r.address(&evidence))
	r.addDetails(&c, &evidence)
	return c
}

// addDetails adds what only some policies ask about.
func (r *Resolver) addDetails(c *Caller, evidence *Evidence) {
	for _, s := range r.claims {
		if values := claimValues(s.find(evidence)); values != nil {
			c.Claims = append(c.Claims, Claim{s.Claim, values})
		}
	}
	c.Account = AccountName(findName(r.account, evidence))
	if r.settings.ExactAddress && strings.Contains(c.Address, ":") {
		if address := r.address(evidence); c.Network().Contains(address) {
			c.ExactAddress = address.String()
		}
	}
	if len(r.settings.Scopes) > 0 {
		c.Scopes = findScopes(evidence.Claims, r.settings.Scopes)
	}
	for _, s := range r.context {
		if values := claimValues(s.find(evidence)); values != nil {
			c.Context = append(c.Context, digestValues(s.Context, values, r.settings.Context[s.Context]))
		}
	}
	for _, s := range r.numbers {
		if value := s.find(evidence); value.Present() {
			c.Numbers = append(c.Numbers, numberOf(s.Source, wholeNumber(value), scalarText(value)))
		}
	}
}

// address is the peer's, unless there are proxies between it and the client.
func (r *Resolver) address(evidence *Evidence) netip.Addr {
	if hops := r.settings.TrustedProxies; hops > 0 {
		return forwardedAddress(evidence.ForwardedFor, hops)
	}
	return embeddedIPv4(evidence.Peer.WithZone(""))
}

// findName returns the first string or number that one of the sources has.
func findName(sources []source, evidence *Evidence) string {
	for _, s := range sources {
		value := s.findExact(evidence)
		if name := scalarText(value); name != "" && value.Kind() != jsonscan.Bool {
			return name
		}
	}
	return ""
}

func (r *Resolver) findTier(evidence *Evidence) string {
	for _, s := range r.tier {
		if tier := r.tierOf(s.findExact(evidence)); tier != "" {
			return tier
		}
	}
	return ""
}

// tierOf takes from a list of tiers the one that the policy asks for first.
func (r *Resolver) tierOf(value jsonscan.Value) string {
	if tier := scalarText(value); tier != "" {
		return tier
	}
	if listed := claimValues(value); listed != nil {
		return slices.MinFunc(listed, func(a, b string) int { return r.tierRank(a) - r.tierRank(b) })
	}
	return ""
}

func (r *Resolver) tierRank(tier string) int {
	if rank, asked := r.tierRanks[tier]; asked {
		return rank
	}
	return len(r.settings.Tiers)
}

// findScopes returns those of the wanted scopes that the token has.
func findScopes(claims jsonscan.Value, wanted []string) (scopes []string) {
	for _, claim := range [...]string{"scope", "scp"} {
		for _, words := range claimValues(claims.Get(claim)) {
			for word := range strings.FieldsSeq(words) {
				if i, found := slices.BinarySearch(wanted, word); found {
					scopes = append(scopes, wanted[i])
				}
			}
		}
	}
	slices.Sort(scopes)
	return slices.Compact(scopes)
}

func (s *source) find(evidence *Evidence) jsonscan.Value {
	if s.Context == "" {
		return s.path.find(evidence.Claims)
	}
	return evidence.Context.Get(s.Context)
}

// findExact is find without the floats of the context. Rhai turns a large integer into a float,
// which many ids would round to.
func (s *source) findExact(evidence *Evidence) jsonscan.Value {
	value := s.find(evidence)
	if s.Context != "" && value.Kind() == jsonscan.Number && bytes.ContainsAny(value, ".eE") {
		return nil
	}
	return value
}
