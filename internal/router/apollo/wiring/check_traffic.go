package wiring

import (
	"fmt"
	"slices"
	"time"

	"graphquota/internal/policy"
	"graphquota/internal/policy/yamltree"
)

// defaultRouterTimeout is how long the router lets a request run.
const defaultRouterTimeout = 30 * time.Second

// perSubgraph lists the `all` block under a setting, and the block of each subgraph.
func perSubgraph(s setting) []setting {
	blocks := []setting{s.Get("all")}
	for _, block := range s.Get("subgraphs").Entries {
		blocks = append(blocks, block)
	}
	return blocks
}

func (c *checker) batching() {
	batching := c.Root.Get("batching")
	if !batching.Get("enabled").On() {
		return
	}
	if !batching.Get("maximum_size").Present() && c.Policy.Caps.Batch == policy.NoCap {
		c.Warn(batching, "nothing bounds the size of a batch", "set batching.maximum_size here, or caps.batch in the policy")
	}
	refusing := c.quotas(func(q *policy.Quota) bool { return q.Mode == policy.Enforce && c.chargesEachFetch(q) })
	for _, block := range perSubgraph(batching.Get("subgraph")) {
		if enabled := block.Get("enabled"); enabled.On() && len(refusing) > 0 {
			c.Fail(enabled, fmt.Sprintf("with subgraph batching, a fetch that the quota %s refuses hangs its whole batch until the router's timeout", refusing[0].Name),
				"turn it off, or count only fetches and set graph.reserve_from_plan in the policy")
		}
	}
}

func (c *checker) trafficShaping() {
	shaping := c.Root.Get("traffic_shaping")
	personal := c.quotas(func(q *policy.Quota) bool {
		withoutPriorities := *q
		withoutPriorities.Priorities = nil
		return c.tellsCallersApart(&withoutPriorities) && c.chargesEachFetch(q)
	})
	yielding := c.quotas(func(q *policy.Quota) bool { return len(q.Priorities) > 0 && c.chargesEachFetch(q) })
	for _, block := range perSubgraph(shaping) {
		if retry := block.Get("experimental_retry"); retry.Node != nil {
			c.Fail(retry, "router 2 has no experimental_retry, and will not start", "remove it")
		}
		if dedup := block.Get("deduplicate_query"); dedup.On() && len(personal) > 0 {
			c.Fail(dedup, fmt.Sprintf("callers whose fetches are identical share one fetch, so the quota %s charges only the first and can refuse the others for it", personal[0].Name),
				"turn deduplicate_query off, or count only fetches and set graph.reserve_from_plan in the policy")
		} else if dedup.On() && len(yielding) > 0 {
			c.Warn(dedup, fmt.Sprintf("callers whose fetches are identical share one fetch, so one that joins a fetch which yields in the quota %s is refused with it", yielding[0].Name),
				"turn deduplicate_query off if batch work and other callers send the same fetches")
		}
	}
	c.routerRate(shaping.Get("router.global_rate_limit"), policy.Requests)
	c.routerRate(shaping.Get("all.global_rate_limit"), policy.Fetches)
	c.leases(shaping.Get("router.timeout"))
	c.responseCache()
}

// routerRate compares the router's own limit, which is per process, with the rules that are too.
func (c *checker) routerRate(limit setting, unit policy.Unit) {
	capacity, known := limit.Get("capacity").Number()
	interval, _ := limit.Get("interval").Duration(0)
	if !known || interval == 0 {
		return
	}
	for q, rule := range c.rules {
		perProcess := q.Scope == policy.ForInstance || c.Policy.Store.Memory
		if perProcess && rule.Unit == unit && float64(rule.Limit)*interval.Seconds() > capacity*rule.Per.Seconds() {
			c.Warn(limit, fmt.Sprintf("%s is below the %s of the quota %s, and refuses first, with no Retry-After", limit.Path, rule, q.Name), "raise it above the quotas")
			return
		}
	}
}

func (c *checker) leases(timeout setting) {
	longest, _ := timeout.Duration(defaultRouterTimeout)
	for q, rule := range c.rules {
		if rule.Unit == policy.Concurrent && rule.Per < longest {
			c.Warn(timeout, fmt.Sprintf("a request may run for %s, but the quota %s stops counting it after %s", policy.FormatDuration(longest), q.Name, policy.FormatDuration(rule.Per)),
				"lengthen the rule's lease, or shorten traffic_shaping.router.timeout")
			return
		}
	}
}

func (c *checker) responseCache() {
	counting := c.quotas(func(q *policy.Quota) bool { return q.CountsFetches })
	for _, path := range []string{"response_cache.enabled", "preview_response_cache.enabled"} {
		if enabled := c.Root.Get(path); enabled.On() && len(counting) > 0 {
			c.Warn(enabled, fmt.Sprintf("the quota %s also counts fetches that the response cache answers", counting[0].Name), "allow for cache hits in its limits")
		}
	}
}

// circuitBreaker looks at router 3's plugin, which takes a fetch that we refuse for a failure of its subgraph.
func (c *checker) circuitBreaker() {
	refusing := c.quotas(func(q *policy.Quota) bool { return q.Mode == policy.Enforce && q.CountsFetches })
	breaker := c.Root.Get("circuit_breaker")
	var blocks []setting
	if slices.ContainsFunc(refusing, c.chargesEachFetch) {
		blocks = perSubgraph(breaker)
	}
	// The plan never pays for the fetches of connectors.
	blocks = append(blocks, breaker.Get("connector.all"))
	for _, source := range breaker.Get("connector.sources").Entries {
		blocks = append(blocks, source)
	}
	for _, block := range blocks {
		if enabled := block.Get("enabled"); len(refusing) > 0 && block.Is(yamltree.Map) && (!enabled.Present() || enabled.On()) {
			c.Warn(block, fmt.Sprintf("%s counts the fetches that the quota %s refuses as failures, so one caller can open the circuit for all", block.Path, refusing[0].Name),
				"remove it where quotas count fetches")
		}
	}
}

// allowedRejections is a value of health_check.readiness.allowed that no router reaches in one interval.
const allowedRejections = 1_000_000_000

// failingClosed returns the quotas that answer 503 while the store is away.
func failingClosed(p *policy.Policy) []*policy.Quota {
	return quotasOf(p, func(q *policy.Quota) bool {
		return q.Mode == policy.Enforce && q.Scope == policy.ForEnvironment && q.OnFailure == policy.FailClosed && p.StoreTimeout() > 0
	})
}

// readiness looks at how many 503s the router answers before it reports itself unready.
func (c *checker) readiness() {
	// routerDefault applies to each interval of 5s, and plenty is more than a router answers in that time.
	const routerDefault, plenty = 100, 1_000_000
	allowed := c.Root.Get("health_check.readiness.allowed")
	count, known := allowed.Number()
	if !known {
		count = routerDefault
	}
	enabled := c.Root.Get("health_check.enabled")
	if closed := failingClosed(c.Policy); len(closed) > 0 && count < plenty && !allowed.Opaque() && (!enabled.Present() || enabled.On()) {
		c.Warn(allowed, fmt.Sprintf("the quota %s answers 503 while the store is away, and after %.0f of those in one interval the router reports itself unready, "+
			"which stops all other traffic too", closed[0].Name, count), fmt.Sprintf("set %s: %d", allowed.Path, allowedRejections))
	}
}
