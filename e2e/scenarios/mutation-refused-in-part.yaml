description: A mutation that has run in part keeps status 200, since a retry would repeat it; one that has not run gets 429.
skip_on: {hive: The router does not show its fetches to a coprocessor.}
policy:
  version: 1
  for_instance:
    pricing:
      when: {subgraph: legacy_pricing}
      rules: [{fetches: 1, per: 1h}]
steps:
  - {query: &reprice 'mutation { reprice(id: "1") }', fetches: [legacy_pricing]}
  - query: 'mutation { placeOrder(product: "1") { id } reprice(id: "1") }'
    fetches: [orders, legacy_pricing]
    expect: &in-part {status: 200, code: RATE_LIMITED, quota: pricing, retry_after: [3400, 3600], calls: {orders: 1}}
  - name: the part that runs comes after the refused one
    query: 'mutation { reprice(id: "1") placeOrder(product: "1") { id } }'
    fetches: [legacy_pricing, orders]
    expect: *in-part
  - name: only reading its result is refused
    query: 'mutation { placeOrder(product: "1") { product { price } } }'
    fetches: [orders, {legacy_pricing: 1}]
    expect: *in-part
  - query: *reprice
    skip_on: {proxy: Only graph.schema could tell it that no other subgraph has run.}
    fetches: [legacy_pricing]
    expect: {status: 429, code: RATE_LIMITED, retry_after: [3400, 3600], calls: {}}
