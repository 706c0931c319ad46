package records

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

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
}

type varyingRule struct {
	quota *policy.Quota
	rule  *policy.Rule
}

func newValidator(p *policy.Policy) *validator {
	v, seen := &validator{resolver: caller.NewResolver(p.CallerSettings())}, map[string]bool{}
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

// normalize checks a record and gives each of its values one spelling.
func (v *validator) normalize(r *Record, fault input.Report) {
	if r.Account == "" {
		fault("account", "is missing")
	}
	input.CheckName("account", r.Account, fault)
	input.CheckText("reason", r.Reason, input.MaxReason, fault)
	checkLabel("tier", r.Tier, fault)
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
	who, reported := v.callerOf(r), map[caller.Source]bool{}
	for _, varying := range v.varying {
		if _, source := varying.quota.Resolve(varying.rule, who); !source.IsZero() && !reported[source] {
			reported[source] = true
			fault("claims."+source.Claim+source.Context, "%s", unusable(varying.quota, source))
		}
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
