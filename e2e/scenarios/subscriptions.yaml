description: A subscription is charged when it opens, and holds its place only until it is set up.
needs_router: true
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
      rules: [{requests: 2, per: 1h}]
steps:
  - query: 'subscription { orderPlaced { id } }'
    headers: {accept: 'multipart/mixed;subscriptionSpec=1.0, application/json'}
    repeat: 3
    expect: {status: {200: 2, 429: 1}, code: RATE_LIMITED, quota: subscriptions, calls: {orders: 2}}
  - {query: '{ orders { id } }'}
