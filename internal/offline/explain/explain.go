// Package explain shows how a policy treats one request, using the code that serves traffic.
package explain

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"graphquota/internal/accounts/records"
	"graphquota/internal/admission"
	"graphquota/internal/caller"
	"graphquota/internal/graphql"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/limiter"
	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
	"graphquota/internal/reply"
	"graphquota/internal/store/memory"
)

// Request is what to explain.
type Request struct {
	Evidence caller.Evidence
	// Records is nil unless a file of them was given.
	Records *records.Set
	Source  graphql.Request
	// Subgraphs adds one fetch to each.
	Subgraphs []string
}

// Report is the explanation.
type Report struct {
	Caller    Caller    `json:"caller"`
	Operation Operation `json:"operation"`
	Caps      []Cap     `json:"caps"`
	// CapOverride is set if one has changed the caps.
	CapOverride *CapOverride `json:"cap_override,omitempty"`
	Quotas      []Quota      `json:"quotas"`
	Unused      []Unused     `json:"unused_quotas"`
	Verdict     Verdict      `json:"verdict"`
	// Notes says what a running sidecar knows, and this command does not.
	Notes []string `json:"notes,omitempty"`
}

// Caller is who the request is attributed to.
type Caller struct {
	ID            string `json:"id"`
	Tier          string `json:"tier"`
	Authenticated bool   `json:"authenticated"`
	Address       string `json:"address"`
	// Claims holds those that the policy reads.
	Claims map[string][]string `json:"claims"`
	// Account is nil unless the policy has accounts, and empty for a caller who has none.
	Account *string `json:"account,omitempty"`
	// ExactAddress is the whole address of an IPv6 client, if the policy needs more than its /64.
	ExactAddress string `json:"exact_address,omitempty"`
	// Scopes holds those that the policy names.
	Scopes []string `json:"scopes,omitempty"`
	// Context holds the digest of each key that the policy's conditions and counts read, or "" if the key is not set.
	Context map[string]string `json:"context,omitempty"`
}

// Cap is one cap that the policy sets, beside the request's figure.
type Cap struct {
	Name     string `json:"name"`
	Value    int64  `json:"value"`
	Limit    int64  `json:"limit"`
	Exceeded bool   `json:"exceeded"`
}

// CapOverride is the entry of caps.overrides that matched.
type CapOverride struct {
	Line int    `json:"line"`
	When string `json:"when"`
}

// Verdict is what the request gets while nothing has been used.
type Verdict struct {
	Admitted bool `json:"admitted"`
	// Status, Code and Message describe a refusal, or if Admitted, one that shadow mode holds back.
	Status  int        `json:"status,omitempty"`
	Code    reply.Code `json:"code,omitempty"`
	Message string     `json:"message,omitempty"`
}

// Explain never calls the policy's store. It fails for an operation that cannot be priced.
func Explain(ctx context.Context, c *config.Config, request Request) (*Report, error) {
	counts, known := memory.New(memory.DefaultCapacity), func() *records.Set { return request.Records }
	// Recording has the operation priced even if the policy has no use for that.
	engine := admission.New(c, admission.Options{Options: limiter.Options{Instance: counts, Environment: counts, Records: known}, Recording: true})
	if err := checkSubgraphs(c, request.Subgraphs); err != nil {
		return nil, err
	}
	call := admission.NewCall(ctx, time.Now())
	who, why := engine.Identify(call, request.Evidence, "")
	facts, analyzed := engine.Schemas().Latest().Price(call.Work, request.Source)
	described, err := describeOperation(engine, request.Source, &facts, analyzed)
	if err != nil {
		return nil, err
	}
	described.Schema = c.Schema != nil
	caps := c.Policy.CapsFor(policy.Subject{Caller: &who, Operation: &facts})
	report := &Report{
		Caller: describeCaller(c.Policy, &who), Operation: described, Caps: compareCaps(caps, &facts), CapOverride: overrideOf(c.Policy, caps),
		Quotas: []Quota{}, Notes: append(notesOnRecords(c.Policy, request.Records, &who, why), notesOn(c.Policy)...),
	}
	for _, subgraph := range slices.Concat([]string{""}, request.Subgraphs) {
		for _, choice := range engine.Limiter().Choose(&who, &facts, subgraph) {
			report.Quotas = append(report.Quotas, describeChoice(choice, subgraph, &who, call.Now))
		}
	}
	report.Unused = unusedQuotas(c.Policy, report.Quotas, len(request.Subgraphs) > 0)
	arrival := &admission.Arrival{ID: "explain", Caller: who, WhyAnonymous: why, Source: admission.Priced{Operations: []operation.Facts{facts}}}
	report.Verdict = decide(engine, call, arrival, request.Subgraphs)
	return report, nil
}

func checkSubgraphs(c *config.Config, names []string) error {
	if c.Schema == nil {
		return nil
	}
	known := c.Schema.Subgraphs()
	for _, name := range names {
		if known != nil && !slices.Contains(known, name) {
			return fmt.Errorf("the schema has no subgraph %q; it has %s", name, strings.Join(known, ", "))
		}
	}
	return nil
}

func notesOnRecords(p *policy.Policy, known *records.Set, who *caller.Caller, why caller.Reason) []string {
	switch record := known.Get(who.Account); {
	case !p.Accounts.Records:
		return nil
	case known == nil:
		return []string{"Account records and API keys are left out, as they are kept in the store. Give a file of them with --accounts."}
	case why == caller.UnknownAPIKey:
		return []string{"No record has this API key."}
	case record != nil:
		return []string{"The account's record comes before the token: " + record.Summary() + "."}
	default:
		return nil
	}
}

func notesOn(p *policy.Policy) (notes []string) {
	if p.Accounts.Grants {
		notes = append(notes, "Grants and blocks are left out, as they are kept in the store. `coprocessor usage` shows the limits with them.")
	}
	if p.Needs().Events {
		notes = append(notes, "A rule of events takes nothing at first, and then 1 for each event that a subscription delivers.")
	}
	if p.Graph.SchemaFromRouter {
		notes = append(notes, "A sidecar prices by the router's schema, which may give another cost.")
	}
	return notes
}

func describeCaller(p *policy.Policy, c *caller.Caller) Caller {
	described := Caller{
		ID: c.ID, Tier: c.Tier, Authenticated: c.Authenticated(), Address: c.Address, ExactAddress: c.ExactAddress, Scopes: c.Scopes,
		Claims: map[string][]string{}, Context: map[string]string{},
	}
	if p.Callers.HaveAccounts() {
		described.Account = &c.Account
	}
	for _, key := range p.Needs().Context {
		described.Context[key] = c.ContextValue(key).Digest
	}
	for _, claim := range c.Claims {
		described.Claims[claim.Name] = claim.Values
	}
	return described
}

// overrideOf finds the override that the caps in force belong to, if any.
func overrideOf(p *policy.Policy, inForce *policy.Caps) *CapOverride {
	for _, override := range p.CapOverrides {
		if &override.Caps == inForce {
			return &CapOverride{Line: override.At.Line, When: override.When.String()}
		}
	}
	return nil
}

func compareCaps(inForce *policy.Caps, o *operation.Facts) []Cap {
	caps := []Cap{
		{Name: "depth", Value: o.Shape.Depth, Limit: inForce.Depth},
		{Name: "height", Value: o.Shape.Height, Limit: inForce.Height},
		{Name: "aliases", Value: o.Shape.Aliases, Limit: inForce.Aliases},
		{Name: "root_fields", Value: o.Shape.RootFields, Limit: inForce.RootFields},
		{Name: "cost", Value: o.Cost, Limit: inForce.Cost},
	}
	for i, c := range caps {
		caps[i].Exceeded = c.Value > c.Limit
	}
	return slices.DeleteFunc(caps, func(c Cap) bool { return c.Limit == policy.NoCap })
}

// decide takes the request through admission, and then each of its fetches.
func decide(engine *admission.Engine, call *admission.Call, arrival *admission.Arrival, subgraphs []string) Verdict {
	result := engine.Admit(call, arrival)
	ticket, refusal := result.Ticket, result.Shadow
	for _, subgraph := range subgraphs {
		if result.Refused() {
			break
		}
		if result = engine.AdmitFetch(call, ticket, admission.Fetch{ID: subgraph, Subgraph: subgraph}); refusal.Code == "" {
			refusal = result.Shadow
		}
	}
	if result.Refused() {
		refusal = result.Refusal
	}
	if refusal.Code == "" {
		return Verdict{Admitted: true}
	}
	return Verdict{!result.Refused(), refusal.Code.Status(), refusal.Code, refusal.Message}
}
