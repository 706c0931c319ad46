description: The answers of a connector and of a subscription's start are seen too, so they are no timeouts.
needs_router: true
skip_on: {hive: It sets up Apollo Router's subscriptions., proxy: It needs Apollo Router.}
router:
  subscription:
    enabled: true
    mode: {callback: {public_url: 'http://router.invalid/callback', heartbeat_interval: disabled}}
policy:
  version: 1
  for_instance:
    each:
      by: [subgraph]
      rules: [{fetches: 25, per: 1h}]
      adapt: {latency: 2s, failures: 50%}
steps:
  - {query: &carriers '{ carriers { name } }', repeat: 24}
  - query: &placed 'subscription { orderPlaced { id } }'
    headers: &stream {accept: 'multipart/mixed;subscriptionSpec=1.0, application/json'}
    repeat: 24
  - wait: 4s
  - {query: *carriers, expect: {calls: {shipping: 1}}}
  - {query: *placed, headers: *stream, expect: {calls: {orders: 1}}}
