package records

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"graphquota/internal/accounts/input"
	"graphquota/internal/accounts/mirror"
	"graphquota/internal/caller"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/policy"
)

const (
	// MaxRecords bounds the records that the store and each replica hold, and maxBytes the size of their text.
	MaxRecords = 500_000
	maxBytes   = 100 << 20
	// maxKeys, maxClaims and maxLabel bound one record. The last two are in bytes.
	maxKeys   = 100
	maxClaims = 4096
	maxLabel  = 128
)

var (
	hexHash = regexp.MustCompile(`^[0-9a-f]{64}$`)
	// emptyKeys are the hashes that a script makes from a variable that is not set.
	emptyKeys = [][sha256.Size]byte{sha256.Sum256(nil), sha256.Sum256([]byte("\n"))}
)

// validator checks records against one policy.
type validator struct {
	resolver *caller.Resolver
	// varying lists the rules that take a limit or a calendar from claims, one for each set of claims.
	varying []varyingRule
	// billingDays lists the sources of days and anchors.
	billingDays []caller.Source
	// tiers and claims list the names that the policy uses, by their outlines.
	tiers, claims map[string][]string
}

type varyingRule struct {
	quota *policy.Quota
	rule  *policy.Rule
}

func newValidator(p *policy.Policy) *validator {
	settings, seen := p.CallerSettings(), map[string]bool{}
	claims := slices.AppendSeq(slices.Clone(settings.Claims), maps.Keys(settings.Context))
	for _, source := range slices.Concat(settings.Numbers, settings.Tier) {
		claims = append(claims, source.Claim+source.Context)
	}
	v := &validator{resolver: caller.NewResolver(settings), tiers: byOutline(settings.Tiers), claims: byOutline(claims)}
	for _, q := range p.Quotas {
		if c := q.Calendar; c != nil {
			v.billingDays = append(v.billingDays, c.DayFrom, c.AnchorFrom)
		}
		q.Walk(func(n *policy.Node) {
			for i := range n.Rules {
				if sources := fmt.Sprint(q.Name, q.Sources(&n.Rules[i])); q.Varies(&n.Rules[i]) && !seen[sources] {
					seen[sources], v.varying = true, append(v.varying, varyingRule{q, &n.Rules[i]})
				}
			}
		})
	}
	return v
}

// outline is what is left of a name without its letter case, spaces and punctuation.
func outline(name string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFKC.String(name))
}

func byOutline(names []string) map[string][]string {
	grouped := map[string][]string{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		grouped[outline(name)] = append(grouped[outline(name)], name)
	}
	return grouped
}

// normalize checks a record and gives each of its values one spelling.
func (v *validator) normalize(r *Record, fault input.Report) {
	if r.Account == "" {
		fault("account", "is missing")
	}
	input.CheckName("account", r.Account, fault)
	input.CheckText("reason", r.Reason, input.MaxReason, fault)
	checkLabel("tier", r.Tier, fault)
	// A tier such as pro+ may be another one, and so only what a typist adds is passed over.
	for _, named := range v.tiers[outline(r.Tier)] {
		if !slices.Contains(v.tiers[outline(r.Tier)], r.Tier) && strings.EqualFold(strings.TrimSuffix(norm.NFKC.String(r.Tier), "."), named) {
			fault("tier", "%.64q would not match the policy's %q; spell it as there", r.Tier, named)
		}
	}
	v.checkClaims(r, fault)
	r.CheckKeys(fault)
}

func checkLabel(field, text string, fault input.Report) {
	if input.CheckText(field, text, maxLabel, fault); input.LooksMistyped(text) || strings.ContainsFunc(text, unicode.IsControl) {
		fault(field, "%+.64q has a stray space, an invisible character, or an accent apart from its letter; type it again", text)
	}
}

// checkClaims refuses a value that the policy would pass over for its default.
func (v *validator) checkClaims(r *Record, fault input.Report) {
	if len(r.Claims) == 0 || string(r.Claims) == "{}" {
		r.Claims = nil
		return
	}
	if claims, err := jsonscan.Parse(r.Claims); err != nil || claims.Kind() != jsonscan.Object || len(r.Claims) > maxClaims {
		fault("claims", "must be an object of at most %d bytes", maxClaims)
		return
	}
	v.respellClaims(r, fault)
	who, reported := v.callerOf(r), map[caller.Source]bool{}
	for _, varying := range v.varying {
		if _, source := varying.quota.Resolve(varying.rule, who); !source.IsZero() && !reported[source] {
			reported[source] = true
			fault("claims."+source.Claim+source.Context, "%s", unusable(varying.quota, source))
		}
	}
}

// respellClaims gives a claim the policy's spelling, since a file's header may have "Billing Day" for billing_day.
func (v *validator) respellClaims(r *Record, fault input.Report) {
	for key := range jsonscan.Value(r.Claims).Members() {
		name := string(key)
		read := v.claims[outline(name)]
		// The record may spell a JSON Pointer's first step as a claim of its own.
		if len(read) != 1 || read[0] == name || strings.HasPrefix(read[0], "/") {
			continue
		}
		claims := membersOf(r.Claims)
		if claims[read[0]] != nil {
			fault(fmt.Sprintf("claims.%.64s", name), "is another spelling of claims.%s; keep one of the two", read[0])
		}
		claims[read[0]] = claims[name]
		delete(claims, name)
		r.Claims = marshal(claims)
	}
}

func unusable(q *policy.Quota, source caller.Source) string {
	wanted := "a whole number in plain digits, such as 250000"
	if c := q.Calendar; c != nil {
		switch source {
		case c.DayFrom:
			wanted = "a day from 1 to 31"
		case c.AnchorFrom:
			wanted = "a time with its zone, such as 2027-01-15T09:30:00Z, or Unix seconds"
		case c.ZoneFrom:
			wanted = "the name of a time zone, such as Europe/Paris"
		}
	}
	return fmt.Sprintf("must be %s, since the quota %q reads it", wanted, q.Name)
}

// callerOf returns a caller who has nothing but a record, which may be nil.
func (v *validator) callerOf(r *Record) *caller.Caller {
	who := new(caller.Caller)
	if r != nil {
		v.resolver.Apply(who, r.ForCaller())
	}
	return who
}

// CheckKeys checks and sorts the keys. It never quotes a hash, since someone may have put the key itself in its place.
func (r *Record) CheckKeys(fault input.Report) {
	if len(r.Keys) > maxKeys {
		fault("keys", "has %d keys, and the most is %d", len(r.Keys), maxKeys)
		return
	}
	r.Keys = slices.Clone(r.Keys)
	for i := range r.Keys {
		key, field := &r.Keys[i], keyField(r.Keys[i])
		key.SHA256 = strings.ToLower(key.SHA256)
		checkLabel("keys", key.Name, fault)
		switch {
		case key.Name == "" || strings.Contains(key.Name, "/"):
			fault("keys", "each key needs a name, without a /")
		case !hexHash.MatchString(key.SHA256):
			fault(field, `must be the key's SHA-256 in 64 hexadecimal digits, never the key; make it with: printf %%s "$KEY" | sha256sum`)
		case slices.Contains(emptyKeys, key.hash()):
			fault(field, "is the SHA-256 of an empty key; check the variable that it was made from")
		case slices.ContainsFunc(r.Keys[:i], func(k Key) bool { return k.Name == key.Name || k.SHA256 == key.SHA256 }):
			fault(field, "has the name or the hash of an earlier key")
		}
	}
	slices.SortFunc(r.Keys, func(a, b Key) int { return strings.Compare(a.Name, b.Name) })
}

func keyField(k Key) string { return fmt.Sprintf("keys.%.64s", k.Name) }

// replacing returns the record as it is to be stored. That is old itself, if nothing has changed.
func (v *validator) replacing(r, old *Record, now time.Time) *Record {
	if old != nil && old.sameAs(r) {
		return old
	}
	r.Updated, r.CalendarChanged = mirror.Stamp(now), time.Time{}
	if old != nil {
		r.CalendarChanged = old.CalendarChanged
	}
	before, after := v.callerOf(old), v.callerOf(r)
	for _, source := range v.billingDays {
		was, _ := before.Number(source)
		if is, _ := after.Number(source); is.Value != was.Value || is.Text != was.Text {
			r.CalendarChanged = r.Updated
		}
	}
	return r
}
