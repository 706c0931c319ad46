description: A refused fetch in one entry of a batch is that entry's error, wherever it stands, and the status stays 200.
skip_on: {hive: The router has no batches.}
policy:
  version: 1
  for_instance:
    pricing:
      when: {subgraph: legacy_pricing}
      rules: [{fetches: 1, per: 1h}]
steps:
  - &rate {query: '{ rate(currency: "EUR") }', fetches: [legacy_pricing]}
  - batch: [&order {query: 'mutation { placeOrder(product: "1") { id } }', fetches: [orders]}, *rate]
    expect: &one-entry {status: 200, code: RATE_LIMITED, quota: pricing, retry_after: [3400, 3600], calls: {orders: 1}}
  - {batch: [*rate, *order], expect: *one-entry}
