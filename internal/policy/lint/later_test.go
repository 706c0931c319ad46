package lint

import (
	"strings"
	"testing"
)

const knowsCallers = "callers: {account: org, trusted_proxies: 1}\n"

func TestReachOfLaterConditions(t *testing.T) {
	const hidden = "5: can never match: the one on line 4"
	for _, when := range []string{"account: a", "scope: a", "context: {k: a}", "ip: 10.0.0.0/8", "not: {tier: a}"} {
		expect(t, matching(when, when+", kind: query")+knowsCallers, hidden)
	}
	expect(t, quota("when: {account: a}, "+ten, "when: {account: b}, "+ten)+knowsCallers, "4: its account is ruled out")

	expect(t, matching("not: {tier: a}", "not: {tier: b}", "tier: a"))
	expect(t, quota("when: {ip: 10.0.0.0/8, scope: a, context: {k: a}, not: {tier: a}}, "+ten,
		"when: {ip: 10.1.0.0/16, scope: b, context: {k: b}, not: {tier: b}}, "+ten)+knowsCallers)
	expect(t, quota("when: {cost_above: 50}, "+ten)+graph+"caps: {cost: 50, overrides: [{when: {tier: a}, cost: 90}]}")
	expect(t, matching("persisted: false")+strings.Replace(safelisted, "}", ", safelist_except: {tier: a}}", 1))
}

func TestChoicesUnderNot(t *testing.T) {
	expect(t, quota("when: {not: {field: Query.orders}}, "+ten), "3: escapes this quota by adding Query.orders")
	expect(t, quota(ten, "when: {not: {tier: free}}, "+hundred), "4: by leaving out its token")
	expect(t, quota(ten, "when: {not: {persisted: true}}, "+hundred)+graph, "4: by editing its document")
	expect(t, quota("when: {not: {field: Query.ordrs, tier: a}}, "+ten)+graph, `3: did you mean "Query.orders"?`)

	expect(t, quota("when: {not: {ip: 10.0.0.0/8}}, "+ten, "when: {tier: pro, not: {scope: trial}}, "+hundred)+knowsCallers)
}

func TestKeysThatClientsChoose(t *testing.T) {
	const (
		key     = "'apollo::telemetry::client_name'"
		logins  = "when: {field: Query.orders}, by: {argument: first}, rules: [{fields: 5, per: 1m}]"
		chooses = ": the client chooses"
	)
	expect(t, quota("by: {context: "+key+"}, "+ten), "3"+chooses)
	expect(t, quota("fair: {by: {context: "+key+"}}, "+ten), "3"+chooses)
	expect(t, matching("not: {context: {"+key+": a}}"), "4"+chooses)
	expect(t, quota("by: caller, rules: [{requests: {context: "+key+", default: 1}, per: 1s}]"), "3"+chooses)
	expect(t, quota(ten)+"callers: {account: {context: "+key+"}}", "4"+chooses)
	expect(t, quota("fair: {by: [caller, kind]}, "+ten), "3: a further share")

	const beside = "  other: {by: caller, " + ten + "}\n"
	expect(t, quota(logins), "3: a new count for Query.orders with each value")
	expect(t, quota(logins)+"  other: {by: caller, when: {field: Query.a}, "+ten+"}\n", "3: with each value")
	expect(t, quota(logins)+beside)
	expect(t, quota(strings.Replace(logins, "first", "frist", 1))+beside+graph, `3: has no argument "frist"`)
}

func TestExceptionsToCapsAndTheSafelist(t *testing.T) {
	caps := func(overrides ...string) string {
		return "version: 1\ncaps: {depth: 5, overrides: [" + lines(overrides) + "]}\n"
	}
	expect(t, caps("when: {field: Query.a}, depth: 9"), "3: raises depth, and a client can choose it by adding Query.a")
	expect(t, caps("when: {tier: a}, depth: 9", "when: {tier: a, kind: query}, height: 9"), "4: can never match")
	expect(t, caps("when: {introspection: true}, depth: 20", "when: {field: Query.a, tier: a}, depth: unlimited", "when: {field: Query.b}, depth: 2"))

	except := func(when string) string {
		return quota(ten) + strings.Replace(safelisted, "}", ", safelist_except: {"+when+"}}", 1)
	}
	expect(t, except("kind: query"), "4: any client can meet these conditions")
	expect(t, except("not: {tier: free}"), "4: any client can meet these conditions")
	expect(t, except("introspection: true"))
	expect(t, except("scope: explorer"))
}

func TestPlans(t *testing.T) {
	const (
		monthly = "rules: [{requests: 10, per: 1mo}]"
		stored  = "store: {url: memory}\n"
		hook    = "accounts: {webhook: {url: 'https://h.example', secret: whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIz}}\n"
	)
	expect(t, quota(monthly, "when: {tier: a}, "+monthly), "3: all tiers and accounts share one count")
	expect(t, quota("by: caller, "+monthly, "when: {tier: a}, "+monthly))
	expect(t, quota("keep_counts: false, "+monthly, "when: {tier: a}, "+monthly))
	expect(t, quota("rules: [{requests: 0, per: 1mo, overage: 50%}]"), "3: on no statement", "3: a percentage of a limit of 0")
	expect(t, quota("notify: 150%, "+monthly)+hook+stored, "3: a share above 100%")
	expect(t, quota("keep_counts: true, "+monthly, "when: {tier: a}, "+monthly))
	expect(t, quota("rules: [{requests: {claim: n, default: 1}, per: 1s}]"), "3: each caller brings its own limit")
	expect(t, quota("by: caller, rules: [{cost: {claim: n, default: 1}, per: 1s}]")+graph+"caps: {cost: 50}")
	expect(t, quota("notify: 80%, "+monthly)+hook, "4: without a store")
	expect(t, quota(ten)+hook+stored, "4: no quota has notify")
	expect(t, quota("notify: 80%, "+monthly)+hook+stored)
	expect(t, quota("notify: 80%, "+monthly)+strings.Replace(hook, "MDEy", "", 1)+stored, "4: shorter than 24 bytes")
}

func TestPriceSettings(t *testing.T) {
	const routed = "graph: {schema_from_router: true}\n"
	expect(t, quota(ten)+"cost: {lists: {Query.prodcts: {size: 2}}}\n"+graph, `4: did you mean "Query.products"?`)
	expect(t, quota(ten)+"cost: {lists: {Query.products: {arguments: frist}}}\n"+graph, "4: frist")
	expect(t, quota(ten)+"cost: {lists: {Product.reviews: {size: 2}}}", "4: without a schema, the size of Product.reviews")
	expect(t, quota(ten)+"cost: {requires: true}", "4: requires has no effect")
	expect(t, quota(ten)+"responses: {cost: header}", "4: without a schema, a list")
	expect(t, quota("when: {field: Product.price}, "+ten)+routed, "4: until the router's schema has arrived")
	expect(t, quota("rules: [{cost: 9, per: 1s}]")+routed+"cost: {requires: true, weights: {Product.price: 2}}")
}
