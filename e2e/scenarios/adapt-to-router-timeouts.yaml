description: A fetch counts as bad when the router gives up on its request, and makes no further call.
needs_router: true
skip_on: {hive: The router does not show its fetches to a coprocessor., proxy: It needs Apollo Router.}
router:
  traffic_shaping: {router: {timeout: 3s}}
replicas: 2
policy:
  version: 1
  store: {url: '${VALKEY_URL}'}
  for_environment:
    orders:
      when: {subgraph: orders}
      rules: [{fetches: 60, per: 1h, algorithm: sliding_window}]
      adapt: {latency: 2s, failures: 50%, floor: 70%}
steps:
  - {query: &orders '{ orders { id } }', fetches: [orders], repeat: 24}
  - wait: 4s
  - name: answers in time have left the limit as it was
    query: *orders
    fetches: [orders]
    repeat: 24
    hold: orders
    expect: {status: 504, calls: {orders: 24}}
  - wait: 6s
  - name: the count has 48 of 60, but the limit is now 42
    query: *orders
    fetches: [orders]
    repeat: 2
    expect: {status: 429, code: RATE_LIMITED, quota: orders, shortage: lowered, calls: {}}
  - release: orders
