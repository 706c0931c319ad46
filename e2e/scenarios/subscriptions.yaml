description: A subscription is charged when it opens, and holds its place only until it is set up.
needs_router: true
skip_on: {hive: It sets up Apollo Router's subscriptions., proxy: It needs Apollo Router.}
router:
  subscription:
    enabled: true
    mode: {callback: {public_url: 'http://router.invalid/callback', heartbeat_interval: disabled}}
policy:
  version: 1
  for_instance:
    in-flight:
      by: [caller]
      rules: [{concurrent: 1, lease: 10m}]
    subscriptions:
      when: {kind: subscription}
      by: [caller]
      rules: [{requests: 4, per: 1h}]
    orders:
      when: {subgraph: orders}
      rules: [{fetches: 3, per: 1h}, {concurrent_fetches: 1, lease: 10m}]
steps:
  - query: &placed 'subscription { orderPlaced { id } }'
    headers: &stream {accept: 'multipart/mixed;subscriptionSpec=1.0, application/json'}
    repeat: 2
    expect: {calls: {orders: 2}}
  - {name: the word defer changes nothing, query: 'subscription deferred { orderPlaced { id } }', headers: *stream}
  - name: its fetch is refused
    query: *placed
    headers: *stream
    expect: {status: 429, code: RATE_LIMITED, quota: orders, retry_after: [3400, 3600], calls: {}}
  - {query: *placed, headers: *stream, expect: {status: 429, quota: subscriptions}}
  - {query: '{ products { name } }'}
