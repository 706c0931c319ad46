description: A batch whose first entry is refused after the split keeps status 200, since a retry would repeat the others.
skip_on: {hive: The router has no batches., proxy: It sees no query plan.}
policy:
  version: 1
  graph: {reserve_from_plan: true}
  for_instance:
    weight:
      rules: [{cost: 150, per: 1h}]
    pricing:
      when: {subgraph: legacy_pricing}
      rules: [{fetches: 1, per: 1h}]
steps:
  - &rate {query: '{ rate(currency: "EUR") }', fetches: [legacy_pricing]}
  - name: for its plan
    batch: [*rate, &order {query: 'mutation { placeOrder(product: "1") { id } }', fetches: [orders]}]
    expect: {status: 200, code: RATE_LIMITED, quota: pricing, retry_after: [3400, 3600], calls: {orders: 1}}
  - persisted: &hash cb15fd120e6a47def0588bb321781ad539f97c9050c1a6c541a7dbcdcfec082e
    query: '{ products(first: 10) { related(first: 9) { name } } }'
  - name: for the cost of a hash
    batch: [{persisted: *hash, fetches: [catalog]}, *order]
    expect: {status: 200, code: RATE_LIMITED, quota: weight, retry_after: [3400, 3600], calls: {orders: 1}}
