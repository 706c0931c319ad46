package admin

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"graphquota/internal/accounts/input"
	"graphquota/internal/caller"
	"graphquota/internal/limiter"
)

// maxLookup bounds the text of a lookup, some of which is written to the log and the audit log.
const maxLookup = 16 << 10

// ParseLookup reads whose balances are meant from the parameters of GET /admin/balances.
func ParseLookup(query url.Values) (limiter.Lookup, error) {
	lookup := limiter.Lookup{Operation: query.Get("operation"), Subgraph: query.Get("subgraph"), Quota: query.Get("quota"), Rule: query.Get("rule")}
	if len(query.Encode()) > maxLookup {
		return lookup, input.Invalid("query", "is longer than %d bytes", maxLookup)
	}
	c := &lookup.Caller
	c.Tier = query.Get("tier")
	var err error
	if c.ID, err = input.ReadName("caller", query.Get("caller")); err != nil {
		return lookup, err
	}
	if c.Account, err = input.ReadName("account", query.Get("account")); err != nil {
		return lookup, err
	}
	if anonymous, err := strconv.ParseBool(cmp.Or(query.Get("anonymous"), "true")); err != nil || !anonymous {
		return lookup, input.Invalid("anonymous", "must be true, or be left out")
	}
	if ip := query.Get("ip"); ip != "" && !c.SetAddress(ip) {
		return lookup, input.Invalid("ip", "%.64q is no address", ip)
	}
	if !c.Authenticated() && (c.Account == "" || query.Has("anonymous")) {
		if !query.Has("anonymous") && c.Address == "" && !query.Has("context") {
			return lookup, input.Invalid("caller", "name a caller, an account, an ip, or anonymous")
		}
		c.Tier = caller.AnonymousTier
	}
	claims, err := parsePairs(query, "claim")
	if err != nil {
		return lookup, err
	}
	for _, name := range slices.Sorted(maps.Keys(claims)) {
		c.Claims = append(c.Claims, caller.Claim{Name: name, Values: slices.Sorted(slices.Values(claims[name]))})
	}
	keys, err := parsePairs(query, "context")
	if err != nil {
		return lookup, err
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if len(keys[key]) > 1 {
			return lookup, input.Invalid("context", "has the key %.64q twice", key)
		}
		c.SetContext(key, keys[key][0])
	}
	return lookup, nil
}

func parsePairs(query url.Values, parameter string) (map[string][]string, error) {
	values := map[string][]string{}
	for _, pair := range query[parameter] {
		name, value, _ := strings.Cut(pair, "=")
		if name == "" || value == "" {
			return nil, input.Invalid(parameter, "%.64q must be NAME=VALUE", pair)
		}
		values[name] = append(values[name], value)
	}
	return values, nil
}

// otherKeys lists what chose a lookup's counts besides its account, caller and address. A value of
// the context may be an API key, so only its name is given.
func otherKeys(lookup *limiter.Lookup) []string {
	var keys []string
	for _, pair := range [...][2]string{{"tier", lookup.Caller.Tier}, {"operation", lookup.Operation}, {"subgraph", lookup.Subgraph}} {
		if pair[1] != "" {
			keys = append(keys, pair[0]+"="+pair[1])
		}
	}
	for _, claim := range lookup.Caller.Claims {
		keys = append(keys, "claim."+claim.Name+"="+strings.Join(claim.Values, ","))
	}
	for _, value := range lookup.Caller.Context {
		keys = append(keys, "context."+value.Key)
	}
	return keys
}
