package hive

import (
	"slices"
	"strconv"
	"strings"

	"graphquota/internal/policy"
)

// Gap is a part of a policy that Hive Router cannot enforce.
type Gap struct {
	// Part names it, and At is its place in the policy.
	Part string
	At   policy.Position
	// Cause says why, and what happens instead.
	Cause, Remedy string
	// Severity is an error if going without the part could let in a request that must be kept out.
	Severity policy.Severity
	// OnlyWithToken is true if the gap changes nothing for a request without a bearer token.
	OnlyWithToken bool
}

// Gaps lists the parts of a policy that Hive Router cannot enforce, however it is wired. seesFetches
// is true if its subgraphs are behind the sidecar.
func Gaps(p *policy.Policy, seesFetches bool) (gaps []Gap) {
	if p.Chain != nil {
		gaps = append(gaps, Gap{
			Part: "chain", At: p.Places["chain"], Severity: policy.Error,
			Cause:  "only Apollo Router's stages are passed on, so the other coprocessor is never called",
			Remedy: "remove chain from the policy of this router",
		})
	}
	if p.Mode == policy.Disabled {
		return gaps
	}
	if p.Callers.JWT == nil && readsClaims(p) {
		gaps = append(gaps, Gap{
			Part: "callers", At: p.Places["callers"], Severity: policy.Warning, OnlyWithToken: true,
			Cause:  "it sends no claims, so every caller with a token is anonymous",
			Remedy: "add callers.jwt, so that the sidecar verifies tokens itself",
		})
	}
	if p.Graph.SchemaFromRouter {
		gaps = append(gaps, Gap{
			Part: "graph.schema_from_router", At: p.Places["graph.schema_from_router"], Severity: policy.Warning,
			Cause:  "it does not send its supergraph, so only graph.schema is used",
			Remedy: "remove it, and keep the file of graph.schema equal to the router's",
		})
	}
	for _, quota := range p.Quotas {
		if quota.CountsFetches && !seesFetches && quota.Mode != policy.Disabled {
			gaps = append(gaps, Gap{
				Part: "quota " + strconv.Quote(quota.Name), At: quota.At, Severity: policy.Warning,
				Cause:  "it has no stage for a fetch from a subgraph, so the quota counts nothing",
				Remedy: "put the subgraph behind the sidecar, with --subgraph",
			})
		}
	}
	return gaps
}

// readsClaims reports whether anything that the policy does depends on a token's claims.
func readsClaims(p *policy.Policy) bool {
	isClaim := func(source policy.Source) bool { return source.Claim != "" }
	needs := p.Needs()
	if len(needs.Claims)+len(needs.Scopes) > 0 || slices.ContainsFunc(slices.Concat(needs.Numbers, p.Callers.Account), isClaim) {
		return true
	}
	// An id that is taken only from the context needs no token.
	return slices.ContainsFunc(p.Callers.ID, isClaim) && (needs.Grants || tellsCallersApart(p))
}

func tellsCallersApart(p *policy.Policy) bool {
	apart := slices.ContainsFunc(p.Quotas, func(q *policy.Quota) bool {
		return q.Mode != policy.Disabled && slices.ContainsFunc([]policy.DimensionKind{policy.ByCaller, policy.ByTier, policy.ByAccount}, q.KeepsBy)
	})
	p.WalkConditions(func(when *policy.When) {
		apart = apart || when.Caller != nil || when.Tier != nil || when.Authenticated != nil
	})
	return apart
}

// nameGaps lists the gaps that a request meets.
func nameGaps(gaps []Gap, hasToken bool) string {
	var parts []string
	for _, gap := range gaps {
		if hasToken || !gap.OnlyWithToken {
			parts = append(parts, gap.Part)
		}
	}
	return strings.Join(parts, ", ")
}
