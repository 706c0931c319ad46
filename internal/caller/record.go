package caller

import (
	"cmp"
	"crypto/sha256"
	"slices"
	"strings"

	"graphquota/internal/graphql/jsonscan"
)

// maxKeysInLine bounds the values that are looked up in a header that a proxy may have joined with commas.
const maxKeysInLine = 16

// Record is what an account's record says about its callers.
type Record struct {
	Account, Tier string
	// Claims is a JSON object, or empty.
	Claims string
	// CalendarChanged is when the record last changed the billing day, in Unix microseconds. It is below 1 if it never has.
	CalendarChanged int64
	// KeyMark is the value for Caller.KeyMark, in a record that was found by a key.
	KeyMark uint32
}

// Records finds the records of accounts.
type Records interface {
	OfAccount(account string) (Record, bool)
	// OfKey also returns the name of the API key that has this SHA-256.
	OfKey(hash [sha256.Size]byte) (record Record, name string, found bool)
}

// Identify says who sent a request. It is Resolve, and then what the API key and the account's record add.
// The reason says why a request with credentials has an anonymous caller, or one that cannot be relied on.
func (r *Resolver) Identify(evidence Evidence, records Records) (Caller, Reason) {
	c := r.Resolve(evidence)
	record, name, keyFault := findKey(evidence.APIKeys, records)
	switch {
	case name == "":
	case c.Account != "" && c.Account != record.Account:
		name, keyFault = "", TwoIdentities
	case c.Authenticated():
		if c.Account == "" && len(r.account) > 0 {
			// The token's plan is not this account's. One paid token would otherwise serve any number of free accounts.
			c.Tier, c.Numbers = "", slices.DeleteFunc(c.Numbers, func(n Number) bool { return n.Claim != "" })
		}
		c.BesideKey = record.Account + "/" + name
		c.Account = c.BesideKey[:len(record.Account)]
	default:
		c.ID, c.ByKey, c.Tier = record.Account+"/"+name, true, ""
		c.Account = c.ID[:len(record.Account)]
	}
	found := name != ""
	if found {
		c.KeyMark = record.KeyMark
	} else if c.Account != "" {
		record, found = records.OfAccount(c.Account)
	}
	if found {
		r.Apply(&c, record)
	}
	switch {
	case keyFault == TwoIdentities:
		return c, TwoIdentities
	case c.ByKey && evidence.TokenFault == KeyPending:
		return c, KeyPending // The token may turn out to be of another account.
	case c.Authenticated():
		return c, ""
	default:
		return c, cmp.Or(evidence.WhyAnonymous(&c), keyFault)
	}
}

// findKey looks up the first line of the header. The name is empty if that has no known key.
func findKey(lines []string, records Records) (record Record, name string, fault Reason) {
	if len(lines) == 0 {
		return record, "", ""
	}
	record, name = lookUpKey(lines[0], records)
	isKnown := func(part string) bool {
		_, name := lookUpKey(part, records)
		return name != ""
	}
	switch commas := strings.Count(lines[0], ","); {
	case len(lines) > 1:
		fault = TwoIdentities
	case name != "", KeyIn(lines[0]) == "":
	case commas >= maxKeysInLine, commas > 0 && slices.ContainsFunc(strings.Split(lines[0], ","), isKnown):
		fault = TwoIdentities
	default:
		fault = UnknownAPIKey
	}
	return record, name, fault
}

// KeyIn returns a header's value without a leading Bearer, in any case and spacing.
func KeyIn(line string) string {
	const scheme = "bearer"
	if line = strings.TrimSpace(line); len(line) >= len(scheme) && strings.EqualFold(line[:len(scheme)], scheme) {
		return strings.TrimSpace(line[len(scheme):])
	}
	return line
}

func lookUpKey(line string, records Records) (Record, string) {
	// A key may itself begin with the letters of Bearer.
	for _, key := range slices.Compact([]string{KeyIn(line), strings.TrimSpace(line)}) {
		if record, name, found := records.OfKey(sha256.Sum256([]byte(key))); found {
			return record, name
		}
	}
	return Record{}, ""
}

// Apply puts a record's tier and claims before the caller's own. A claim also stands for the context's key
// of that name. An anonymous caller keeps its tier. The caller's lists are replaced, not changed.
func (r *Resolver) Apply(c *Caller, record Record) {
	claims, tier := jsonscan.Value(record.Claims), strings.Clone(record.Tier)
	for i := 0; tier == "" && i < len(r.tier); i++ {
		tier = r.tierOf(r.tier[i].inRecord(claims))
	}
	if tier != "" && (c.Authenticated() || c.Tier != AnonymousTier) {
		c.Tier, c.FromRecord = tier, c.FromRecord|RecordedTier
	}
	if len(claims) == 0 {
		return
	}
	for i, s := range r.claims {
		if value := s.inRecord(claims); value.Present() {
			c.FromRecord |= recordedClaim(i)
			c.Claims = without(c.Claims, func(claim Claim) bool { return claim.Name == s.Claim })
			if values := claimValues(value); values != nil {
				c.Claims = append(c.Claims, Claim{s.Claim, values})
			}
		}
	}
	if len(r.settings.Scopes) > 0 && (claims.Get("scope").Present() || claims.Get("scp").Present()) {
		c.Scopes, c.FromRecord = findScopes(claims, r.settings.Scopes), c.FromRecord|recordedScopes
	}
	for i, s := range r.context {
		if value := s.inRecord(claims); value.Present() {
			c.FromRecord |= recordedClaim(len(r.claims) + i)
			c.Context = without(c.Context, func(value ContextValue) bool { return value.Key == s.Context })
			if values := claimValues(value); values != nil {
				c.Context = append(c.Context, digestValues(s.Context, values, r.settings.Context[s.Context]))
			}
		}
	}
	for i, s := range r.numbers {
		if value := s.inRecord(claims); value.Present() {
			c.FromRecord |= recordedClaim(len(r.claims) + len(r.context) + i)
			number := numberOf(s.Source, wholeNumber(value), scalarText(value))
			number.ChangedAt = max(record.CalendarChanged, 0)
			c.Numbers = append(without(c.Numbers, func(n Number) bool { return n.Source == s.Source }), number)
		}
	}
}

// The bits of Caller.FromRecord. The claims share the other 30, by their places in the resolver's lists.
const (
	RecordedTier   = 1
	recordedScopes = 2
)

func recordedClaim(place int) uint32 { return 4 << (place % 30) }

func without[T any](list []T, unwanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), unwanted)
}

// inRecord also finds a JSON Pointer that is written as a claim's name, since a CSV file has no nesting.
func (s *source) inRecord(claims jsonscan.Value) jsonscan.Value {
	if value := claims.Get(s.Claim + s.Context); value.Present() || !strings.HasPrefix(s.Claim, "/") {
		return value
	}
	return s.path.find(claims)
}
