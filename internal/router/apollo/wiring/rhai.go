package wiring

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"graphquota/internal/policy"
)

// The context keys to which the module's attribute function copies the claims azp and tier.
const (
	keyClientID = "client_id"
	keyPlanTier = "plan_tier"
)

// hook is a function of rhai/graphquota.rhai that the router's main script must call.
type hook struct {
	function, service string
	// loss says what goes wrong without the hook, and otherwise says how a policy can do without it.
	loss, otherwise string
	// severity applies to a router that runs no script at all.
	severity policy.Severity
}

// hooksFor lists the hooks that a policy needs, the most important first.
func hooksFor(p *policy.Policy) []hook {
	d := demandOf(p, false)
	const noSchema, ownSchema = "the router's schema never reaches the sidecar", "remove graph.schema_from_router from the policy"
	var hooks []hook
	for _, h := range []struct {
		needed bool
		hook
	}{
		{needsAttribution(p) && !chainMayNameCallers(p), hook{"attribute", "router_service", "nothing sets the context key that the policy's callers rely on", "list the claim itself in callers", policy.Error}},
		{d.Schema, hook{"name_schema", "router_service", noSchema, ownSchema, policy.Error}},
		{d.Schema, hook{"send_schema", "supergraph_service", noSchema, ownSchema, policy.Error}},
		{d.addsExtensions(), hook{"extend", "supergraph_service", "responses get no extensions.cost or extensions.quote", "remove responses.cost and responses.quotes from the policy", policy.Error}},
		{d.Events, hook{"extend", "supergraph_service", "a subscription that runs out of events ends with the router's INTERNAL_ERROR", "accept that", policy.Warning}},
		{p.Headers != policy.HeadersNone, hook{"publish", "router_service", "admitted requests get no quota headers", "say responses: {headers: none} in the policy", policy.Warning}},
		{p.Headers == policy.HeadersNone && d.CostHeader, hook{"publish", "router_service", "responses get no query-cost header", "remove responses.cost from the policy", policy.Warning}},
	} {
		if h.needed {
			hooks = append(hooks, h.hook)
		}
	}
	return hooks
}

// hasFallback reports whether the policy can do without a context key that our module copies from a
// claim. It can if it reads the key only for a caller's id or tier, and lists the claim there too.
func hasFallback(p *policy.Policy, key string) bool {
	needs := p.Needs()
	if slices.Contains(needs.Context, key) || slices.Contains(slices.Concat(needs.Numbers, p.Callers.Account), policy.Source{Context: key}) {
		return false
	}
	return key == keyClientID && slices.Contains(p.Callers.ID, policy.Source{Claim: "azp"}) ||
		key == keyPlanTier && slices.Contains(p.Callers.Tier, policy.Source{Claim: "tier"})
}

// needsAttribution reports whether the policy depends on a key that our module copies from a claim.
func needsAttribution(p *policy.Policy) bool {
	return slices.ContainsFunc(p.ContextKeys(), func(key string) bool {
		return (key == keyClientID || key == keyPlanTier) && !hasFallback(p, key)
	})
}

func (c *checker) rhai() {
	rhai, hooks := c.Root.Get("rhai"), hooksFor(c.Policy)
	if rhai.Node != nil {
		c.script(rhai, hooks)
	} else if len(hooks) > 0 {
		h := hooks[0]
		c.Report(h.severity, rhai, "there is no rhai block, so "+h.loss, "point rhai.scripts at graphquota's rhai folder, or "+h.otherwise)
	}
}

var lineComment = regexp.MustCompile(`(?m)^\s*//.*$`)

// script reads the main script, if its path leads to it from the current folder. It only warns, since
// the script may call the hooks through another module.
func (c *checker) script(rhai setting, hooks []hook) {
	path := filepath.Join(cmp.Or(rhai.Get("scripts").Text(), "rhai"), cmp.Or(rhai.Get("main").Text(), "main.rhai"))
	data, err := os.ReadFile(path)
	if err != nil {
		return
	}
	code := lineComment.ReplaceAllString(string(data), "")
	if strings.Contains(code, "apollo_authentication::JWT::claims") {
		c.Warn(rhai, path+" reads the claims under their 1.x key, where router 2 has nothing", "use Router.APOLLO_AUTHENTICATION_JWT_CLAIMS")
	}
	for _, h := range hooks {
		if !strings.Contains(code, "::"+h.function+"(") || !strings.Contains(code, h.service) {
			c.Warn(rhai, fmt.Sprintf("%s does not call graphquota::%s from %s", path, h.function, h.service), "call it as graphquota's own main.rhai does")
		}
	}
}
