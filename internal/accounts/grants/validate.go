package grants

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"graphquota/internal/accounts/input"
	"graphquota/internal/policy"
	"graphquota/internal/store/counter"
)

const (
	// MaxGrants bounds the grants that the store and each replica hold.
	MaxGrants = 200_000

	maxTimes = 1_000_000

	timesRule = "must be a number from 0.001 to 1000000, with at most three decimals"
	limitRule = "must be a whole number from 0 to 1000000000000000"
	nameRule  = "must be 1 to 128 letters, digits and . _ : @ + = -, and begin with a letter or a digit"
)

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:@+=-]{0,127}$`)

// validator checks grants against one policy.
type validator struct {
	policy *policy.Policy
	now    time.Time
	// ruleNames caches the names of each quota's rules, since a quota may have many overrides.
	ruleNames map[*policy.Quota][]string
}

func newValidator(p *policy.Policy, now time.Time) *validator {
	return &validator{policy: p, now: now, ruleNames: map[*policy.Quota][]string{}}
}

// normalize checks a grant and gives each of its values one spelling. It does not look at whether
// the grant has ended.
func (v *validator) normalize(g *Grant, fault input.Report) {
	if g.ID != "" && !validName.MatchString(g.ID) {
		fault("id", nameRule)
	}
	if g.Set != "" && !validName.MatchString(g.Set) {
		fault("set", nameRule)
	}
	input.CheckText("reason", g.Reason, input.MaxReason, fault)
	if g.Until = g.Until.UTC(); g.Until.Year() > 9999 || g.Until.Year() < 1 {
		fault("until", "is out of range; leave it out for a grant without an end")
		g.Until = time.Time{}
	}
	hasSubject := v.normalizeSubject(g, fault)
	if g.Block {
		checkBlock(g, fault)
	} else {
		v.normalizeChange(g, hasSubject, fault)
	}
	if g.ID == "" {
		g.ID = g.derivedID()
	}
}

func (v *validator) normalizeSubject(g *Grant, fault input.Report) bool {
	var named []string
	for _, subject := range [...]struct{ field, value string }{{"account", g.Account}, {"caller", g.Caller}, {"ip", g.IP}} {
		if subject.value != "" {
			named = append(named, subject.field)
		}
	}
	if g.Everyone {
		named = append(named, "everyone")
	}
	input.CheckName("account", g.Account, fault)
	input.CheckName("caller", g.Caller, fault)
	switch {
	case len(named) == 0:
		fault("account", "is missing; a grant names one account, caller or ip, or is for everyone")
		return false
	case len(named) > 1:
		fault(named[1], "cannot stand beside %s; a grant names one account, caller or ip, or is for everyone", named[0])
		return false
	case g.Everyone && g.Block:
		fault("everyone", "cannot be blocked; to close a quota, give it limits of 0")
	case g.Everyone && len(g.Add) > 0:
		fault("add", "cannot stand beside everyone, since a top-up is for one account, caller or ip; use limits or times")
	case g.Account != "" && !v.policy.Callers.HaveAccounts():
		fault("account", "no caller has an account, because the policy does not set callers.account")
	case g.IP != "" && !v.policy.KnowsAddresses():
		fault("ip", "no address can be known, because the policy does not set callers.trusted_proxies")
	case g.IP != "":
		if addresses, err := parseRange(g.IP); err != nil {
			fault("ip", "%v", err)
		} else {
			g.IP = formatRange(addresses)
		}
	}
	return true
}

func checkBlock(g *Grant, fault input.Report) {
	const why = "cannot stand beside block, which refuses every request"
	if g.Quota != "" {
		fault("quota", why)
	}
	if g.Times != 0 {
		fault("times", why)
	}
	if len(g.Limits) > 0 {
		fault("limits", why)
	}
	if len(g.Add) > 0 || !g.Given.IsZero() {
		fault("add", why)
	}
}

func (v *validator) normalizeChange(g *Grant, hasSubject bool, fault input.Report) {
	if g.Times == 0 && len(g.Limits) == 0 && len(g.Add) == 0 {
		fault("times", "is missing; a grant has times, limits, add or block")
	}
	if g.Times != 0 && !validTimes(g.Times) {
		fault("times", timesRule)
	}
	at := slices.IndexFunc(v.policy.Quotas, func(q *policy.Quota) bool { return q.Named(g.Quota) })
	if at < 0 {
		var names []string
		for _, q := range v.policy.Quotas {
			names = append(names, q.Name)
		}
		if g.Quota == "" {
			fault("quota", "is missing; the policy has %s", listed(names))
		} else {
			fault("quota", "%.64q is not in the policy, which has %s", g.Quota, listed(names))
		}
		return
	}
	quota := v.policy.Quotas[at]
	if field, _ := g.Subject(); hasSubject && !g.Everyone && !quota.KeepsBy(subjectKeys[field]) {
		fault(field, "the quota %q does not have %s in its `by`", quota.Name, field)
	}
	g.Limits, g.Add = v.normalizeLimits("limits", g.Limits, quota, fault), v.normalizeLimits("add", g.Add, quota, fault)
	checkTopUp(g, v.now, fault)
}

func validTimes(times float64) bool {
	return times > 0 && times <= maxTimes && math.Round(times*1000)/1000 == times
}

func (v *validator) normalizeLimits(member string, given Limits, quota *policy.Quota, fault input.Report) Limits {
	var limits Limits
	names := v.namesOfRules(quota)
	for _, limit := range given {
		field, name := fmt.Sprintf("%s.%.64s", member, limit.Rule), normalRuleName(limit.Rule)
		if !slices.Contains(names, name) {
			name = normalRuleName(strings.ToLower(limit.Rule)) // A file's header may be in capitals.
		}
		switch at := slices.Index(names, name); {
		case at < 0:
			fault(field, "is not a rule of the quota %q, which has %s", quota.Name, listed(names))
		case limit.Limit < 0 || limit.Limit > counter.MaxLimit:
			fault(field, limitRule)
		case slices.ContainsFunc(limits, func(earlier RuleLimit) bool { return earlier.Rule == name }):
			fault(field, "names the rule %s a second time", name)
		default:
			limits = append(limits, RuleLimit{names[at], limit.Limit})
		}
	}
	slices.SortFunc(limits, func(a, b RuleLimit) int { return cmp.Compare(a.Rule, b.Rule) })
	return limits
}

func (v *validator) namesOfRules(quota *policy.Quota) []string {
	names, known := v.ruleNames[quota]
	if !known {
		quota.Walk(func(n *policy.Node) {
			for i := range n.Rules {
				names = append(names, RuleName(&n.Rules[i]))
			}
		})
		slices.Sort(names)
		names = slices.Compact(names)
		v.ruleNames[quota] = names
	}
	return names
}

// normalRuleName spells a rule's window as RuleName does, so that requests/60s names requests/1m.
func normalRuleName(name string) string {
	unit, window, _ := strings.Cut(name, "/")
	if window == "month" {
		return unit + "/1mo"
	}
	if per, err := policy.ParseDuration(window); err == nil {
		return unit + "/" + policy.FormatDuration(per)
	}
	return name
}

// subjectKeys gives the key of `by` for each field that names a subject.
var subjectKeys = map[string]policy.DimensionKind{"account": policy.ByAccount, "caller": policy.ByCaller, "ip": policy.ByIP}

func listed(names []string) string {
	const most = 20
	switch {
	case len(names) == 0:
		return "none"
	case len(names) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	default:
		return strings.Join(names, ", ")
	}
}
