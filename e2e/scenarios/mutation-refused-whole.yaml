description: With reserve_from_plan, a mutation that would reach a spent subgraph is refused before any of it runs.
skip_on: {hive: The router does not show its fetches to a coprocessor., proxy: It sees no query plan.}
policy:
  version: 1
  store: {url: '${VALKEY_URL}'}
  graph: {reserve_from_plan: true}
  for_environment:
    subgraphs:
      by: [subgraph]
      rules: [{fetches: 3, per: 1h}]
      overrides:
        - when: {subgraph: legacy_pricing}
          rules: [{fetches: 1, per: 1h}]
steps:
  - query: &both 'mutation { placeOrder(product: "1") { id } reprice(id: "1") }'
    fetches: [orders, legacy_pricing]
  - query: *both
    fetches: [orders, legacy_pricing]
    repeat: 3
    expect: {status: 429, code: RATE_LIMITED, quota: subgraphs, retry_after: [1, 3600], calls: {}}
  - name: the refusals took nothing from orders, and the first fetch was charged once
    query: '{ orders { id } }'
    fetches: [orders]
    repeat: 3
    expect: {status: {200: 2, 429: 1}}
  - name: a branch of the plan that the variables turn off is not reserved
    query: 'query($priced: Boolean!) { products { name price @include(if: $priced) } }'
    variables: {priced: false}
    fetches: [catalog]
