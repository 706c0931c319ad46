description: With reserve_from_plan, a connector's fetch is charged once, and a spent one stops the whole plan.
needs_router: true
skip_on: {hive: The router does not show its fetches to a coprocessor., proxy: It sees no query plan.}
policy:
  version: 1
  graph: {schema: ../graph/supergraph.graphql, reserve_from_plan: true}
  for_instance:
    shipping:
      when: {subgraph: shipping}
      rules: [{fetches: 2, per: 1h}]
steps:
  - query: '{ carriers { name } orders { id } }'
    repeat: 3
    expect: {status: {200: 2, 429: 1}, code: RATE_LIMITED, quota: shipping, calls: {shipping: 2, orders: 2}}
