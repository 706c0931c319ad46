package release

import "slices"

// flow is the stage calls of one or more requests from one caller, in the order that a router makes
// them. Only its last request may be refused by a quota, because a replica answers from its own copy of the
// counts for a second after a refusal.
type flow struct {
	name  string
	calls []call
}

func flowOf(name string, parts ...[]call) flow { return flow{name, slices.Concat(parts...)} }

// The operations. Each gets less data than it asks for, so that there is something to refund.
var (
	names    = object{"query": "query($n: Int) { products(first: $n) { name } }", "variables": object{"n": 8}}
	prices   = object{"query": "{ products(first: 9) { name price } }"}
	deferred = object{"query": "{ products(first: 2) { name ... @defer { price } } }"}
	order    = object{"query": `mutation { placeOrder(product: "1") { id } reprice(id: "1") }`}
	carriers = object{"query": "{ carriers { id } }"}
	tooDear  = object{"query": "{ products(first: 2000) { name } }"}
	tooDeep  = object{"query": "{ products(first: 1) { related(first: 1) { related(first: 1) { related(first: 1) { name } } } } }"}
	// hashOnly is an automatic persisted query, whose text only the router has. listed is in the manifest.
	hashOnly = persisted("ecf4edb46db40b5132295c0291d62fb65d6759a9eedfa4d5d612dd5ec54a6b38")
	listed   = persisted("names-v1")

	twoNames  = object{"products": []any{object{"name": "a"}, object{"name": "b"}}}
	twoPrices = object{"products": []any{object{"name": "a", "price": 1}, object{"name": "b", "price": 1}}}
	jsonType  = object{"content-type": []string{"application/json"}}
)

func persisted(id string) object {
	return object{"extensions": object{"persistedQuery": object{"version": 1, "sha256Hash": id}}}
}

func arrives(body any) []call { return arrivesAs(encode(body), "application/json") }

func arrivesAs(body, accept string) []call {
	headers := object{"content-type": []string{"application/json"}, "accept": []string{accept}, "x-forwarded-for": []string{"203.0.113.7"}}
	return []call{{stage: "RouterRequest", fields: object{"method": "POST", "path": "/", "headers": headers, "body": body}}}
}

func parsed(operation object) []call {
	return []call{{stage: "SupergraphRequest", fields: object{"method": "POST", "headers": jsonType, "body": operation}}}
}

func planned(operation object, subgraphs ...string) []call {
	var nodes []any
	for _, subgraph := range subgraphs {
		nodes = append(nodes, object{"kind": "Fetch", "serviceName": subgraph})
	}
	plan := object{"root": object{"kind": "Sequence", "nodes": nodes}}
	return append(parsed(operation), call{stage: "ExecutionRequest", fields: object{"body": operation, "queryPlan": plan}})
}

// tries is a fetch that gets no response. Without entities it is a root fetch.
func tries(subgraph string, entities int) []call {
	body := object{"query": "{ __typename }"}
	if entities > 0 {
		body = object{
			"query":     "query($representations: [_Any!]!) { _entities(representations: $representations) { __typename } }",
			"variables": object{"representations": slices.Repeat([]any{object{"__typename": "Product"}}, entities)},
		}
	}
	return []call{{stage: "SubgraphRequest", fields: object{"method": "POST", "serviceName": subgraph, "subgraphRequestId": subgraph, "body": body}}}
}

func fetches(subgraph string, entities int) []call {
	return append(tries(subgraph, entities),
		call{stage: "SubgraphResponse", fields: object{"statusCode": 200, "serviceName": subgraph, "subgraphRequestId": subgraph}})
}

func answers(data any) []call {
	return []call{{stage: "SupergraphResponse", fields: object{"statusCode": 200, "headers": object{"vary": []string{"origin"}}, "body": object{"data": data}}}}
}

func leaves(status int) []call {
	return []call{{stage: "RouterResponse", fields: object{"statusCode": status, "headers": jsonType, "body": "{}"}}}
}

func asSecondEntry(calls []call) []call {
	calls = slices.Clone(calls)
	for i := range calls {
		calls[i].entry = 1
	}
	return calls
}

var (
	runsNames  = slices.Concat(planned(names, "catalog"), fetches("catalog", 0), answers(twoNames))
	runsPrices = slices.Concat(planned(prices, "catalog", "legacy_pricing"), fetches("catalog", 0), fetches("legacy_pricing", 2), answers(twoPrices))

	plainFlow    = flowOf("plain", arrives(prices), runsPrices, leaves(200))
	hashOnlyFlow = flowOf("hash-only", arrives(hashOnly), runsPrices, leaves(200))
	batchFlow    = flowOf("batch", arrives([]any{names, prices}), runsNames, asSecondEntry(runsPrices), leaves(200))
	deferFlow    = flowOf("defer", arrivesAs(encode(deferred), "multipart/mixed;deferSpec=20220824, application/json"), runsDeferred())
)

// runsDeferred has the calls of a response in two parts. Only the first has a status and headers,
// and when RouterResponse has a condition, the router calls it only for the first.
func runsDeferred() []call {
	multipart := object{"content-type": []string{`multipart/mixed;boundary="graphql";deferSpec=20220824`}}
	plan := object{"root": object{
		"kind": "Defer", "primary": object{"node": object{"kind": "Fetch", "serviceName": "catalog"}},
		"deferred": []any{object{"node": object{"kind": "Flatten", "node": object{"kind": "Fetch", "serviceName": "legacy_pricing"}}}},
	}}
	last := object{"hasNext": false, "incremental": []any{object{"data": object{"price": 1}, "path": []any{"products", 0}}}}
	return slices.Concat(
		parsed(deferred), []call{{stage: "ExecutionRequest", fields: object{"body": deferred, "queryPlan": plan}}}, fetches("catalog", 0),
		[]call{
			{stage: "SupergraphResponse", fields: object{"statusCode": 200, "headers": object{}, "hasNext": true, "body": object{"data": twoNames, "hasNext": true}}},
			{stage: "RouterResponse", fields: object{"statusCode": 200, "headers": multipart, "body": "first part"}},
		},
		fetches("legacy_pricing", 2),
		[]call{{stage: "SupergraphResponse", fields: object{"hasNext": false, "body": last}}})
}

// flows lists the flows for each policy of testdata/inputs.
var flows = map[string][]flow{
	"every-unit": {
		plainFlow, hashOnlyFlow, batchFlow, deferFlow,
		flowOf("unknown-hash", arrives(hashOnly), leaves(200)),
		flowOf("batch-with-hash", arrives([]any{names, hashOnly}), runsNames, asSecondEntry(runsPrices), leaves(200)),
		flowOf("batch-entry-refused", arrives([]any{names, hashOnly}), runsNames, asSecondEntry(parsed(tooDear)), leaves(200)),
		flowOf("unreadable-body", arrivesAs("{not JSON", "application/json"), leaves(400)),
		flowOf("unreadable-body-that-runs", arrivesAs("\x1f\x08 compressed", "application/json"), runsNames, asSecondEntry(runsNames), leaves(200)),
		flowOf("unusual-accept", arrivesAs(encode(names), "APPLICATION/JSON"), runsNames, leaves(200)),
		flowOf("connector", arrives(carriers), planned(carriers, "shipping_Query_carriers_0"), []call{
			{stage: "ConnectorRequest", fields: object{"serviceName": "shipping.api"}},
			{stage: "ConnectorResponse", fields: object{"serviceName": "shipping.api"}},
		}, answers(object{"carriers": []any{object{"id": "1"}}}), leaves(200)),
		flowOf("refused-fetch", arrives(prices), planned(prices, "catalog", "legacy_pricing"), fetches("catalog", 0), fetches("legacy_pricing", 4), answers(twoPrices), leaves(200),
			arrives(prices), planned(prices, "catalog", "legacy_pricing"), fetches("catalog", 0), tries("legacy_pricing", 4), answers(twoNames), leaves(429)),
		flowOf("refused-first-fetch", arrives(prices), planned(prices, "legacy_pricing"), tries("legacy_pricing", 9), answers(nil), leaves(403)),
		flowOf("too-many-at-once", arrives(names), arrives(names), arrives(names)),
		flowOf("too-large", arrives(tooDeep)),
		flowOf("too-large-by-hash", arrives(hashOnly), parsed(tooDeep), leaves(400)),
		flowOf("too-dear", arrives(tooDear)),
		flowOf("too-dear-by-hash", arrives(hashOnly), parsed(tooDear), leaves(403)),
		flowOf("unreadable-operation", arrives(hashOnly), parsed(object{"query": "{ products {"}), leaves(400)),
	},
	"reserve": {
		plainFlow, hashOnlyFlow, deferFlow,
		flowOf("refused-plan",
			arrives(order), planned(order, "orders", "legacy_pricing"), fetches("orders", 0), fetches("legacy_pricing", 0), answers(object{"reprice": 1}), leaves(200),
			arrives(order), planned(order, "orders", "legacy_pricing"), leaves(429)),
	},
	"extensions": {plainFlow, hashOnlyFlow, batchFlow},
	"requests":   {plainFlow, hashOnlyFlow, batchFlow, flowOf("rate-limited", arrives(names), arrives(names), arrives(names))},
	"shadow":     {plainFlow, hashOnlyFlow},
	"safelist":   {flowOf("listed", arrives(listed), arrives(names), arrives(hashOnly))},
	"store-away": {flowOf("closed", arrives(order), arrives(names))},
}
