package explain

import (
	"slices"
	"time"

	"graphquota/internal/caller"
	"graphquota/internal/english"
	"graphquota/internal/limiter"
	"graphquota/internal/policy"
)

// Quota is how one quota applies to the request, or to its fetch from Subgraph.
type Quota struct {
	Name     string   `json:"name"`
	Scope    string   `json:"scope"`
	Mode     string   `json:"mode"`
	Subgraph string   `json:"subgraph,omitempty"`
	By       []string `json:"by"`
	// Key tells this count from the quota's others.
	Key string `json:"key"`
	// KeepCounts says that the overrides change only the limit, and share the count.
	KeepCounts bool `json:"keep_counts,omitempty"`
	// Share is set for a fair quota.
	Share *Share `json:"share,omitempty"`
	// Priority is set if the request yields to others, and Adapt describes a quota that adapts.
	Priority *Priority `json:"priority,omitempty"`
	Adapt    string    `json:"adapt,omitempty"`
	// Levels holds the quota itself, then each override that matched.
	Levels []Level `json:"levels"`
	// Charges is empty when the request is exempt.
	Charges []Charge `json:"charges"`
}

// Share names the member of a fair quota whose share is charged.
type Share struct {
	By     []string `json:"by"`
	Member string   `json:"member"`
}

// Priority is the entry of a quota's priorities that the request meets.
type Priority struct {
	Line int    `json:"line"`
	When string `json:"when"`
	UpTo string `json:"up_to"`
}

// Level is a quota or an override.
type Level struct {
	Line  int      `json:"line"`
	When  string   `json:"when"`
	Rules []string `json:"rules"`
	// Replaced says that a deeper level's rules are used instead.
	Replaced bool `json:"replaced"`
}

// Unused is a quota that does not apply.
type Unused struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

func describeChoice(choice limiter.Choice, subgraph string, who *caller.Caller, now time.Time) Quota {
	spec := choice.Quota
	q := Quota{
		Name: spec.Name, Scope: spec.Scope.String(), Mode: spec.Mode.String(), Subgraph: subgraph,
		By: english.Strings(spec.By), Key: choice.Key, KeepCounts: spec.KeepCounts, Charges: []Charge{},
	}
	if spec.Fair != nil {
		q.Share = &Share{By: english.Strings(spec.Fair.By), Member: choice.Member}
	}
	if p := choice.Priority; p != nil {
		q.Priority = &Priority{p.At.Line, p.When.String(), policy.FormatPercent(p.UpTo)}
	}
	if spec.Adapt != nil {
		q.Adapt = spec.Adapt.String()
	}
	for i, node := range choice.Path {
		level := Level{Line: node.At.Line, When: node.When.String(), Rules: english.Strings(node.Rules)}
		level.Replaced = hasRules(node) && slices.ContainsFunc(choice.Path[i+1:], hasRules)
		if node.Unlimited {
			level.Rules = []string{"unlimited"}
		}
		q.Levels = append(q.Levels, level)
	}
	for _, charge := range choice.Charges {
		q.Charges = append(q.Charges, describeCharge(spec, charge, who, now))
	}
	return q
}

func hasRules(node *policy.Node) bool { return node.Unlimited || len(node.Rules) > 0 }

func unusedQuotas(p *policy.Policy, used []Quota, withFetches bool) []Unused {
	unused := []Unused{}
	for _, spec := range p.Quotas {
		switch {
		case slices.ContainsFunc(used, func(q Quota) bool { return q.Name == spec.Name }):
		case spec.Mode == policy.Disabled:
			unused = append(unused, Unused{spec.Name, "disabled"})
		case spec.CountsFetches && !withFetches:
			unused = append(unused, Unused{spec.Name, "counts fetches; see it with --subgraph"})
		default:
			unused = append(unused, Unused{spec.Name, "only when " + spec.When.String()})
		}
	}
	return unused
}
