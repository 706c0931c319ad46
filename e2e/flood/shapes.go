package main

import (
	"fmt"
	"net/url"
	"strings"
	"time"
)

// shape is one kind of flood. Its sizes are within the router's default limits, such as 2 MB for a
// client's body.
type shape struct {
	name, about string
	// inFlight is how many requests are sent at once.
	inFlight int
	// interval is the least time between the starts of two requests in one of those places. It keeps
	// the largest shapes to a rate that a router could forward.
	interval time.Duration
	// calls builds the calls of one request, in order.
	calls    func() []*template
	delivery delivery
	// stalled, in place of calls, builds all that is sent on each connection. atOps sends it to the ops port.
	stalled func() string
	atOps   bool
	// message, in place of calls, builds what is sent over and over on each WebSocket.
	message func() string
	// h2c puts the flood and the light callers on one HTTP/2 connection.
	h2c bool
	// anonymous adds a row in which the flood has no token.
	anonymous bool
	policy    policyOptions
}

var shapes = []shape{
	{name: "none", about: "no flood, to compare with"},

	{
		name: "small-requests", about: "a cached operation, as fast as it is answered",
		inFlight: 64, calls: one(func() string { return cachedRequest }), anonymous: true,
	},
	{
		name: "batch-over-cap", about: "33 new documents of 8 kB, under caps.batch: 10",
		inFlight: 20, interval: time.Second, calls: batch(33, repeatedFields(8_000)), policy: policyOptions{batchCap: 10},
	},
	{
		name: "batch", about: "33 new documents of 8 kB, with no cap",
		inFlight: 20, calls: batch(33, repeatedFields(8_000)), anonymous: true,
	},
	{
		name: "wide-interface", about: "a batch of 1,000 new documents of 256 bytes, on an interface of 250 types",
		inFlight: 8, calls: batch(1000, wideDocument),
	},
	{
		name: "shared-keys", about: "new documents of 2 kB, whose shared response keys take the most steps allowed",
		inFlight: 64, calls: one(func() string { return request(sharedKeysDocument(), "") }), anonymous: true,
	},
	{
		name: "large-documents", about: "new documents of 60 kB",
		inFlight: 64, calls: one(largeRequest), anonymous: true,
	},
	{
		name: "medium-documents", about: "new documents of 200 bytes to 6 kB, some just too cheap to wait for a turn",
		inFlight: 64, calls: mediumDocuments, anonymous: true,
	},
	{
		name: "deep-document", about: "new documents that are nested 490 deep",
		inFlight: 64, calls: one(func() string {
			return request("{n"+numberMark+":"+strings.Repeat("a{", 490)+"id"+strings.Repeat("}", 491), "")
		}),
	},
	{
		name: "long-get", about: "GET with a new query string of 60 kB",
		inFlight: 64, calls: func() []*template {
			return []*template{get("query=%7Bn" + numberMark + url.QueryEscape(":id "+longNamedFields(2300)+"}"))}
		},
	},
	{
		name: "large-headers", about: "400 kB of X-Forwarded-For",
		inFlight: 32, anonymous: true, calls: func() []*template { return []*template{postClaiming(40_000, cachedRequest)} },
	},

	{
		name: "control-bytes", about: "2 MB of the byte 1, which the router spells in 12 MB",
		inFlight: 50, interval: time.Second, calls: one(controlBytes), anonymous: true,
	},
	{
		name: "escapes", about: "a new document with a comment of 2 MB, all in \\u escapes",
		inFlight: 32, interval: 200 * time.Millisecond, calls: one(func() string {
			return `{"query":"{n` + numberMark + `:id} #` + strings.Repeat(`\u0061`, 330_000) + `"}`
		}),
	},
	{
		name: "large-variables", about: "a cached operation with 1.9 MB of variables",
		inFlight: 32, interval: 200 * time.Millisecond, calls: one(func() string { return request(cachedQuery, largeVariables()) }),
	},
	{
		name: "deep-variables", about: "a cached operation with variables that are nested 900,000 deep",
		inFlight: 32, interval: 200 * time.Millisecond, calls: one(func() string {
			return request(cachedQuery, `{"x":`+strings.Repeat("[", 900_000)+strings.Repeat("]", 900_000)+"}")
		}),
	},
	{
		name: "argument-values", about: "a list of 100,000 values, under a quota by argument",
		inFlight: 32, interval: 200 * time.Millisecond, policy: policyOptions{byArgument: true}, calls: one(func() string {
			emails := joined(100_000, ",", func(i int) string { return fmt.Sprintf(`"%d@a.example"`, i) })
			return request("mutation($emails:[String]){invite(emails:$emails)}", `{"emails":[`+emails+"]}")
		}),
	},
	{
		name: "cluster-slots", about: "a batch of 100 manifest operations on Cluster, with by: [caller, operation]",
		inFlight: 8, policy: policyOptions{onCluster: true}, calls: one(func() string {
			return "[" + joined(manifestSize, ",", func(i int) string {
				return fmt.Sprintf(`{"extensions":{"persistedQuery":{"version":1,"sha256Hash":%q}}}`, manifestID(i))
			}) + "]"
		}),
	},

	{
		name: "plan-conditions", about: "a plan of 100 conditions, with 1.9 MB of variables",
		inFlight: 16, interval: 200 * time.Millisecond, calls: afterRequest(func() *template {
			conditions := joined(100, ",", func(i int) string {
				return fmt.Sprintf(`{"kind":"Condition","condition":"c%d","ifClause":%s,"elseClause":null}`, i, fetchNode)
			})
			return plan(request(cachedQuery, largeVariables()), `{"kind":"Parallel","nodes":[`+conditions+"]}")
		}),
	},
	{
		name: "deep-plan", about: "a plan that is nested 400 deep, with 20 fetches at each level",
		inFlight: 16, calls: afterRequest(func() *template {
			level := `{"kind":"Sequence","nodes":[` + strings.Repeat(fetchNode+",", 20)
			return plan(cachedRequest, strings.Repeat(level, 400)+fetchNode+strings.Repeat("]}", 400))
		}),
	},
	{
		name: "representations", about: "a fetch of 200,000 entities, in 7 MB",
		inFlight: 32, interval: time.Second, calls: afterRequest(func() *template {
			const query = "query($representations:[_Any!]!){_entities(representations:$representations){...on Product{name}}}"
			return fetch(request(query, `{"representations":`+list(200_000, `{"__typename":"Product","id":"10"}`)+"}"))
		}),
	},
	{
		name: "response-values", about: "a response of 15 MB, to be measured for a refund",
		inFlight: 40, interval: time.Second, calls: afterRequest(func() *template {
			return response(`{"data":{"products":` + list(440_000, `{"name":"a","related":[{"id":1}]}`) + "}}")
		}),
	},
	{
		name: "response-errors", about: "a response of 15 MB, all errors",
		inFlight: 40, interval: time.Second, calls: afterRequest(func() *template {
			return response(`{"data":null,"errors":` + list(200_000, `{"message":"no","path":["products",1],"extensions":{"code":"RATE_LIMITED"}}`) + "}")
		}),
	},

	{
		name: "hang-ups", about: "new documents of 60 kB, whose senders leave at once",
		inFlight: 16, calls: one(largeRequest), delivery: hangUp,
	},
	{
		name: "stalls", about: "calls of 12 MB that stop just before their end",
		inFlight: 50, interval: time.Second, calls: one(controlBytes), delivery: stall,
	},
	{
		name: "no-length", about: "calls of 12 MB without a Content-Length",
		inFlight: 50, interval: time.Second, calls: one(controlBytes), delivery: chunked,
	},
	{
		name: "h2c", about: "calls of 12 MB on the HTTP/2 connection of the light callers",
		inFlight: 20, interval: time.Second, calls: one(controlBytes), h2c: true,
	},

	{
		name: "chain", about: "documents of 60 kB through chain, to a coprocessor that takes 300 ms over each",
		inFlight: 400, interval: time.Second, calls: one(largeRequest), policy: policyOptions{chained: true, block: true},
	},
	{
		name: "shadow-block", about: "valid bodies of 2 MB from a blocked caller, in shadow mode",
		inFlight: 30, interval: 200 * time.Millisecond, policy: policyOptions{shadow: true, block: true},
		calls: one(func() string { return request(cachedQuery, largeVariables()) }),
	},

	{
		name: "ops-headers", about: "connections to the ops port with 1 MB of headers, and a body that never comes",
		inFlight: 400, interval: time.Second, stalled: stalledRequest(1_000_000), atOps: true,
	},
	{
		name: "ops-stalls", about: "the same with 15 kB of headers, which are taken",
		inFlight: 400, interval: 500 * time.Millisecond, stalled: stalledRequest(15_000), atOps: true,
	},
	{
		name: "stage-stalls", about: "the same on the stage port",
		inFlight: 400, interval: 500 * time.Millisecond, stalled: stalledRequest(15_000),
	},
}

// senders lists who sends the shape, a row for each.
func (s shape) senders() []sender {
	switch {
	case s.stalled != nil:
		return []sender{anonymous}
	case s.policy.shadow:
		return []sender{blocked}
	case s.policy.proxied && s.anonymous:
		return []sender{anonymous, thousand}
	case s.calls == nil || s.policy.proxied:
		return []sender{withRoom}
	case s.policy.block:
		return []sender{blocked, thousand, anonymous}
	case s.anonymous:
		return []sender{spent, withRoom, thousand, anonymous}
	default:
		return []sender{spent, withRoom, thousand}
	}
}

const fetchNode = `{"kind":"Fetch","serviceName":"catalog","variableUsages":[],"operation":"{id}","operationKind":"query"}`

// one is a request that makes one call, with a body.
func one(body func() string) func() []*template {
	return func() []*template { return []*template{post(body())} }
}

// afterRequest is a small request whose call at a later stage is the large one.
func afterRequest(later func() *template) func() []*template {
	return func() []*template {
		return []*template{post(request(cachedQuery, `{"first":1000000}`)), later()}
	}
}

// batch is a request with n documents that differ from each other.
func batch(n int, document func(i int) string) func() []*template {
	return one(func() string {
		return "[" + joined(n, ",", func(i int) string { return request(document(i), "") }) + "]"
	})
}

// repeatedFields makes new documents that have as many fields as fit in a size.
func repeatedFields(size int) func(i int) string {
	return func(i int) string {
		return fmt.Sprintf("{n%s_%d:id %s}", numberMark, i, strings.Repeat("a{a}", size/4))
	}
}

// wideDocument selects fields that must each be looked up in every type of the interface.
func wideDocument(i int) string {
	fields := joined(19, "", func(j int) string { return fmt.Sprintf("%c:next{id}", 'a'+j) })
	return fmt.Sprintf("{n%s_%d:node{...F}}fragment F on Node{...on T0{id}%s}", numberMark, i, fields)
}

// sharedKeysDocument has another set of fragments at each path of response keys, and a million such paths.
func sharedKeysDocument() string {
	const levels = 20
	fragments := joined(levels, "", func(i int) string {
		return fmt.Sprintf("fragment S%d on Query{a{...S%[2]d ...U0}b:a{...S%[2]d}}fragment U%[1]d on Query{a{...U%[2]d}b:a{...U%[2]d}}", i, i+1)
	})
	return fmt.Sprintf("{n%s:node{...on T1{id}}...S0}%sfragment S%d on Query{id}fragment U%[3]d on Query{a{id}}", numberMark, fragments, levels)
}

func largeRequest() string { return request("{n"+numberMark+":id "+longNamedFields(3000)+"}", "") }

// longNamedFields selects n fields of 20 bytes each. Shorter ones would be over the limit on tokens.
func longNamedFields(n int) string {
	return joined(n, "", func(i int) string { return fmt.Sprintf("field%09d:a{id}", i) })
}

// mediumDocuments covers a range of sizes, so that some are near the bound on any machine.
func mediumDocuments() (calls []*template) {
	for _, size := range []int{200, 400, 700, 1000, 1500, 2000, 3000, 4000, 6000} {
		calls = append(calls, post(request(repeatedFields(size)(size), "")))
	}
	return calls
}

func controlBytes() string { return strings.Repeat("\x01", 2_000_000) }

// largeVariables puts the variable that the price needs after 160,000 others.
func largeVariables() string {
	return "{" + joined(160_000, ",", func(i int) string { return fmt.Sprintf(`"v%06d":1`, i) }) + `,"first":2}`
}
