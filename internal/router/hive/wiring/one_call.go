package wiring

import (
	"fmt"
	"slices"
	"strings"

	"graphquota/internal/policy"
	"graphquota/internal/reply"
	"graphquota/internal/router/hive"
	"graphquota/internal/router/routerfile"
)

// copyExpression is what the router evaluates to give a response one of our headers.
func copyExpression(header string) string {
	return fmt.Sprintf(".request.headers.%q", hive.CarrierPrefix+header)
}

// admittedHeaders leaves out Retry-After, which only refusals have.
func admittedHeaders(cost bool, styles ...policy.HeaderStyle) []string {
	return reply.HeaderNames(cost, styles...)[1:]
}

// writeHeaderRules has a rule for the headers of every style, since a reload may change the policy's.
func writeHeaderRules(out *strings.Builder) {
	out.WriteString("# These rules give the response its quota headers. If the file has a headers block, add them to that.\nheaders:\n  all:\n    response:\n")
	for _, header := range admittedHeaders(true, policy.HeadersIETF, policy.HeadersXRateLimit) {
		fmt.Fprintf(out, "      - insert: {name: %s, expression: '%s'}\n", header, copyExpression(header))
	}
}

// saysOneCall reports whether the configuration tells the sidecar that no stage follows graphql.request.
func (c *checker) saysOneCall() bool {
	include := c.Root.Get(hive.GraphQLRequest.Path() + ".include")
	return include.Get("path").On() && !include.Get("method").MayBeOn()
}

// oneCall checks a configuration that says so.
func (c *checker) oneCall() {
	if c.Root.Get(hive.GraphQLResponse.Path()).Present() {
		path := c.Root.Get(hive.GraphQLRequest.Path() + ".include.path")
		c.Fail(path, path.Path+" without method tells the sidecar that no stage follows, so it takes no lease and refunds nothing", "remove it")
		return
	}
	rules := c.Root.Get("headers.all.response")
	wanted := admittedHeaders(c.Policy.Needs().CostHeader, c.Policy.Headers)
	missing := slices.DeleteFunc(slices.Clone(wanted), func(header string) bool {
		return slices.ContainsFunc(rules.Items(), func(rule routerfile.Setting) bool {
			return strings.EqualFold(rule.Get("insert.name").Text(), header) && strings.TrimSpace(rule.Get("insert.expression").Text()) == copyExpression(header)
		})
	})
	if len(missing) > 0 {
		c.Fail(rules, rules.Path+" has no rule that gives the response "+strings.Join(missing, ", "), regenerate+", with --no-websockets")
	}
	dedupe := c.Root.Get("traffic_shaping.router.dedupe")
	if headers := dedupe.Get("headers"); dedupe.Get("enabled").MayBeOn() && headers.Present() && headers.Text() != "all" {
		c.Fail(headers, "callers whose requests are deduplicated would see each other's quota headers", "set "+headers.Path+" to all, or wire the router with --all")
	}
}
