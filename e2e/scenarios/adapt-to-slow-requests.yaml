description: A quota on requests adapts to how long the graph takes to answer them.
replicas: 2
policy:
  version: 1
  store: {url: '${VALKEY_URL}'}
  for_environment:
    orders:
      rules: [{requests: 60, per: 1h, algorithm: sliding_window}]
      adapt: {latency: 2s, failures: 50%, floor: 70%}
steps:
  - {query: &orders '{ orders { id } }', fetches: [orders], repeat: 24}
  - wait: 4s
  - name: answers in time have left the limit as it was
    query: *orders
    fetches: [orders]
    repeat: 24
    hold: orders
    expect: {calls: {orders: 24}}
  - wait: 6s
  - name: the count has 48 of 60, but the limit is now 42
    query: *orders
    fetches: [orders]
    repeat: 2
    expect: {status: 429, code: RATE_LIMITED, quota: orders, shortage: lowered, calls: {}}
  - release: orders
