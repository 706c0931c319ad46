description: A fetch counts as bad when its subgraph answers 503.
needs_router: true
skip_on: {hive: The router does not show its fetches to a coprocessor., proxy: It needs Apollo Router.}
failing: {orders: HTTP_503}
policy:
  version: 1
  for_instance:
    orders:
      when: {subgraph: orders}
      rules: [{fetches: 60, per: 1h, algorithm: sliding_window}]
      # No fetch can time out during the scenario, so only its failure can lower the limit.
      adapt: {latency: 20s, failures: 50%, floor: 70%}
steps:
  - {query: &orders '{ orders { id } }', fetches: [orders], repeat: 42, expect: {body: '*errors*', calls: {orders: 42}}}
  - wait: 6s
  - name: the count has 42 of 60, but the limit is now 42
    query: *orders
    fetches: [orders]
    expect: {status: 429, code: RATE_LIMITED, quota: orders, shortage: lowered, calls: {}}
