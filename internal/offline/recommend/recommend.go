// Package recommend proposes limits from recorded traffic. A rate is what one caller used in one
// window in which it was active, or what one subgraph served in one second; a limit is a multiple of
// the 99th percentile of such rates.
package recommend

import (
	"cmp"
	"context"
	"errors"
	"time"

	"graphquota/internal/observe/record"
)

// The defaults of the command.
const (
	DefaultMultiple = 2.5
	DefaultWindow   = time.Minute
)

// By says whose traffic shares one count. Its values are spelled as in a policy's `by`.
type By string

// The values of By. Under ByAccount, a caller without an account is counted by itself.
const (
	ByCaller  By = "caller"
	ByAccount By = "account"
)

// Options are the choices behind a proposal.
type Options struct {
	// Multiple is the headroom above the p99; at least 1.
	Multiple float64
	// Window is the `per` of the callers' rules.
	Window time.Duration
	// By is ByCaller if empty.
	By By
	// Into is nil for a proposal that stands alone.
	Into *Existing
}

// Proposal is a set of limits, with the evidence for each.
type Proposal struct {
	Recording *record.Summary `json:"recording"`
	By        By              `json:"by"`
	Multiple  float64         `json:"multiple"`
	Tiers     []Tier          `json:"tiers"`
	// Expensive is empty when no operations are much more expensive than the rest.
	Expensive []Expensive `json:"expensive"`
	Subgraphs []Subgraph  `json:"subgraphs"`
	// Notes says what to know before trusting the limits.
	Notes []string `json:"notes"`
	// Policy is the text of a policy file that holds the limits.
	Policy string `json:"policy"`

	into *Existing
}

// Tier holds the limits for each caller of a tier. Its name is empty for callers who have none.
type Tier struct {
	Name   string  `json:"tier"`
	Limits []Limit `json:"limits"`
	// Standouts were left out of the tier's figures.
	Standouts []Standout `json:"standouts"`
}

// Standout is a caller or an account that, like a batch job, often uses far more than the rest of its tier.
type Standout struct {
	record.Who
	Limits []Limit `json:"limits"`
}

// Expensive limits each caller's operations above a cost, or its uses of a root field.
type Expensive struct {
	CostAbove int64  `json:"cost_above,omitempty"`
	Field     string `json:"field,omitempty"`
	// Operations is about how many it would have applied to.
	Operations int64   `json:"operations"`
	Limits     []Limit `json:"limits"`
}

// Subgraph holds the limits for all callers of one subgraph together.
type Subgraph struct {
	Name   string  `json:"subgraph"`
	Limits []Limit `json:"limits"`
}

// Limit is one proposed rule, and the rates that it rests on.
type Limit struct {
	Unit  string `json:"unit"`
	Per   string `json:"per"`
	Limit int64  `json:"limit"`

	P50  int64 `json:"p50"`
	P99  int64 `json:"p99"`
	Peak int64 `json:"peak"`
	// Windows is the number of rates, and Over how many of them exceed the limit.
	Windows int64 `json:"windows"`
	Over    int64 `json:"over"`
	// Thin is true when there are too few rates to tell the p99 from the peak.
	Thin bool `json:"thin"`

	series *series
	per    time.Duration
}

// From reads a recording and proposes limits for it.
func From(ctx context.Context, in record.Input, o Options) (*Proposal, error) {
	traffic := newTraffic(o.Window, cmp.Or(o.By, ByCaller))
	summary, err := record.Read(ctx, in, traffic.add)
	if err != nil {
		return nil, err
	}
	traffic.finish()
	p := propose(traffic, summary, o.Multiple)
	if len(p.Tiers)+len(p.Subgraphs) == 0 {
		return nil, errors.New("the recording has no admitted requests to take limits from")
	}
	if o.By == ByAccount && traffic.withAccount == 0 {
		return nil, errors.New("no caller in the recording has an account; set callers.account in the policy that records, and record again")
	}
	p.into = o.Into
	p.Notes = p.notes(traffic)
	p.Policy, err = p.policyText()
	return p, err
}
