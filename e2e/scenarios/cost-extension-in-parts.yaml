description: extensions.cost is in the first part of a deferred response, and in a response of which a fetch was refused.
needs_router: true
skip_on: {hive: The router has no @defer., proxy: It passes the parts of a response on unread.}
policy:
  version: 1
  graph: {schema: ../graph/supergraph.graphql}
  cost: {refund: true}
  responses: {cost: extensions, quotes: true}
  for_instance:
    callers:
      by: [caller]
      rules: [{cost: 100, per: 1h}]
    pricing:
      when: {subgraph: legacy_pricing}
      rules: [{fetches: 1, per: 1h}]
steps:
  - query: '{ products(first: 2) { name ... @defer { price } } }'
    headers: {accept: 'multipart/mixed;deferSpec=20220824, application/json'}
    expect: {extensions: {cost: {estimated: 12, actual: null, quotas: [{remaining: 88}]}}, body: '*"incremental"*"price":1*'}
  - query: '{ products(first: 2) { name price } }'
    expect: {status: 429, quota: pricing, extensions: {cost: {estimated: 12}}, calls: {catalog: 1}}
  - name: the actual cost and a quote stand together
    query: '{ orders { id } }'
    extensions: {quote: {query: 'mutation { placeOrder(product: "1") { id } }'}}
    expect: {extensions: {cost: {estimated: 10, actual: 2}, quote: {estimated: 11}}, calls: {orders: 1}}
