package policy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"graphquota/internal/graphql/operation"
	"graphquota/internal/policy/yamltree"
)

// This file has the keys that charge by what a request turns out to do: units, surcharge and free_if_returned.

// maxUnits bounds the units of a policy's own.
const maxUnits = 8

// ReportedUnit is an entry of `units`.
type ReportedUnit struct {
	Name string
	At   Position
	// The true amount is in Header, which is in lower case, or else at the dotted path Extension.
	Header, Extension string
	Holds             []operation.HoldRule
}

var (
	unitName      = textRule{regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,31}$`), "cannot name a unit", "use up to 32 letters, digits, - and _, starting with a letter"}
	reportHeader  = textRule{regexp.MustCompile(`^[A-Za-z0-9_.-]{1,128}$`), "is not the name of a header", "write the name alone, as in x-tokens-used"}
	extensionPath = textRule{regexp.MustCompile(`^[^.\s]+(\.[^.\s]+){0,7}$`), "is not a path into extensions", "write up to eight keys with dots between them, as in usage.tokens"}
	returnPath    = textRule{
		regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*(\.[A-Za-z_][A-Za-z0-9_]*){0,7}$`),
		"is not a path of fields", "write token, or session.token for a field further down",
	}
)

var unitsForm = dictionary("a unit's name, with from and hold below it", unitName, mapping("a unit", ReportedUnit{},
	action("from", reportForm, func(u *ReportedUnit, from ReportedUnit) {
		u.Header, u.Extension = strings.ToLower(from.Header), from.Extension
	},
		"Where the backend's response gives the true amount.").required("write from: {header: NAME} or from: {extension: PATH}"),
	action("hold", nonEmpty("name a field, as in Query.ask: 4000", dictionary("Type.field: N", coordinate, holdForm)), (*ReportedUnit).setHolds,
		"What each use of a field takes until the true amount is known: Type.field: N, or Type.field: {argument: PATH, default: N}.").
		required("say what a request takes beforehand, as in hold: {Query.ask: 4000}"),
))

var reportForm = then(
	mapping("from", ReportedUnit{},
		setting("header", matching(reportHeader), func(u *ReportedUnit) *string { return &u.Header },
			"A header of the response."),
		setting("extension", matching(extensionPath), func(u *ReportedUnit) *string { return &u.Extension },
			"A member of the response's extensions. A dot leads into an object."),
	),
	func(v value, from ReportedUnit) (ReportedUnit, bool) {
		if len(v.Entries) != 1 {
			v.fail("from takes one key", "write {header: NAME} or {extension: PATH}")
		}
		return from, true
	},
)

var holdForm = either(
	then(amount(1), func(_ value, n int64) (operation.HoldRule, bool) { return operation.HoldRule{Amount: n}, true }),
	yamltree.Map,
	mapping("a hold", operation.HoldRule{},
		setting("argument", matching(argument), func(h *operation.HoldRule) *string { return &h.Argument },
			"The argument that gives the amount. A dot leads into an input object.").required("name one, or write the amount by itself"),
		setting("default", amount(1), func(h *operation.HoldRule) *int64 { return &h.Amount },
			"The amount where the argument is absent, null or under 1.").required("say what a use without the argument takes, as in default: 4000"),
	),
)

func (u *ReportedUnit) setHolds(holds []named[operation.HoldRule]) {
	for _, hold := range holds {
		hold.value.Field = hold.name
		u.Holds = append(u.Holds, hold.value)
	}
}

func (p *Policy) setUnits(units []named[ReportedUnit]) {
	for _, u := range units {
		u.value.Name, u.value.At = u.name, u.at
		for i := range u.value.Holds {
			u.value.Holds[i].Unit = u.name
		}
		p.Units = append(p.Units, &u.value)
	}
}

// unitsOf lists the units that a file's rules may count, wherever in it they are declared.
func unitsOf(root *yamltree.Node) []Unit {
	units := slices.Clone(builtInUnits)
	if declared := root.Get("units"); declared != nil {
		for _, entry := range declared.Entries[:min(len(declared.Entries), 2*maxUnits)] {
			if !isRuleKey(entry.Key.Text) {
				units = append(units, Unit(entry.Key.Text))
			}
		}
	}
	return units
}

func isRuleKey(name string) bool {
	return slices.ContainsFunc(ruleKeys, func(k key[Rule]) bool { return k.name == name })
}

func (v validation) outcomes() {
	for i, u := range v.policy.Units {
		if i == maxUnits {
			v.in.fail(u.At, fmt.Sprintf("a policy has at most %d units", maxUnits), "remove one")
		}
		if isRuleKey(u.Name) {
			v.in.fail(u.At, yamltree.Quote(u.Name)+" already has a meaning in a rule", "give the unit another name")
		}
		for _, hold := range u.Holds {
			whenField.check(v, &When{Field: []string{hold.Field}}, place(v.Entry("units", u.Name, "hold", hold.Field).Key))
		}
	}
	if cost := v.policy.Cost; cost.Surcharge && !cost.Refund && (v.readCleanly || v.Get("cost", "refund") == nil) {
		v.in.fail(place(v.Entry("cost", "surcharge").Key), "surcharge needs refund, since both measure the response", "add refund: true")
	}
	for _, q := range v.policy.Quotas {
		q.Walk(func(n *Node) {
			for _, rule := range n.Rules {
				if q.FreeIfReturned != "" && rule.Unit != Fields {
					v.in.fail(rule.At, "free_if_returned gives back uses of a field, and this rule counts "+rule.Unit.String(),
						"write fields: N, with when: {field: Type.field}, or move the rule to another quota")
				}
			}
		})
	}
}

// addOutcomes notes the units that are counted, and the surcharge.
func (n *Needs) addOutcomes(p *Policy, used map[Unit]bool) {
	for _, u := range p.Units {
		if used[Unit(u.Name)] {
			n.Units, n.Refundable = append(n.Units, u), true
			n.HeaderReports, n.ExtensionReports = n.HeaderReports || u.Header != "", n.ExtensionReports || u.Extension != ""
		}
	}
	n.Surcharge = n.Refund && p.Cost.Surcharge
}

// addReturns asks for the proofs by which a rule of the quota gives uses back.
func (n *Needs) addReturns(q *Quota, r *Rule) {
	for _, field := range r.Fields {
		if rule := (operation.ReturnRule{Field: field, Path: q.FreeIfReturned}); rule.Path != "" && !slices.Contains(n.Returns, rule) {
			n.Returns = append(n.Returns, rule)
		}
	}
}

// Reports reports whether a unit of the policy's own is counted.
func (n Needs) Reports() bool { return n.HeaderReports || n.ExtensionReports }

// FetchEnds reports whether anything comes of the response to a fetch.
func (n Needs) FetchEnds() bool { return n.FetchLeases || n.AdaptsFetches || n.Reports() }

// Corrects reports whether a response can change what its request was charged.
func (n Needs) Corrects() bool { return n.Refund || n.Reports() || len(n.Returns) > 0 }

// CorrectsUpward reports whether a request can turn out to owe more than was taken.
func (n Needs) CorrectsUpward() bool { return n.Surcharge || n.Reports() }

// Holds lists the holds of the units that are counted.
func (n Needs) Holds() (holds []operation.HoldRule) {
	for _, u := range n.Units {
		holds = append(holds, u.Holds...)
	}
	return holds
}

// Estimates reports whether what one of a quota's rules charges is corrected by the response.
func (p *Policy) Estimates(q *Quota, r *Rule) bool {
	return r.Unit == CostUnits && p.Cost.Refund || r.Unit.Reported() || q.FreeIfReturned != ""
}

// DescribeHold puts a hold into words: "maxTokens (or 4000) tokens for Query.ask".
func DescribeHold(h operation.HoldRule) string {
	if h.Argument != "" {
		return fmt.Sprintf("%s (or %d) %s for %s", h.Argument, h.Amount, h.Unit, h.Field)
	}
	return fmt.Sprintf("%d %s for %s", h.Amount, h.Unit, h.Field)
}
