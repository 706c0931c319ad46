description: With reserve_from_plan, a mutation that is over its account's share is refused before any of it runs.
skip_on: {hive: The router does not show its fetches to a coprocessor., proxy: It sees no query plan.}
policy:
  version: 1
  store: {url: '${VALKEY_URL}'}
  graph: {reserve_from_plan: true}
  callers: {account: org}
  for_environment:
    pricing:
      when: {subgraph: legacy_pricing}
      rules: [{fetches: 5, per: 1h}]
      fair: {by: [account], reserve: 20%}
callers:
  heavy: {azp: acme-web, org: acme}
  light: {azp: globex-web, org: globex}
  late: {azp: initech-web, org: initech}
steps:
  - as: heavy
    query: &both 'mutation { placeOrder(product: "1") { id } reprice(id: "1") }'
    fetches: [orders, legacy_pricing]
    repeat: 6
    expect: {status: {200: 4, 429: 2}, code: RATE_LIMITED, quota: pricing, calls: {orders: 4, legacy_pricing: 4}}
  - {as: light, query: *both, fetches: [orders, legacy_pricing]}
  - {as: late, query: *both, fetches: [orders, legacy_pricing], expect: {status: 429, quota: pricing, calls: {}}}
