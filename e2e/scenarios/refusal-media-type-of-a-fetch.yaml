description: The refusal of a plan or a fetch has the media type that the client asked for, and a stream stays a stream.
needs_router: true
skip_on: {hive: The router does not show its fetches to a coprocessor.}
policy:
  version: 1
  graph: {reserve_from_plan: true}
  for_instance:
    orders:
      when: {subgraph: orders}
      rules: [{fetches: 1, per: 1h}]
    pricing:
      when: {subgraph: legacy_pricing}
      rules: [{entities: 2, per: 1h}]
steps:
  - query: &orders '{ orders { id } }'
  - name: at the plan
    query: *orders
    headers: &modern {accept: 'application/graphql-response+json, application/json;q=0.9'}
    expect: {status: 429, quota: orders, headers: &type {content-type: 'application/graphql-response+json*'}}
  - query: &prices '{ products { price } }'
  - name: at a fetch
    query: *prices
    headers: *modern
    expect: {status: 429, quota: pricing, headers: *type}
  - name: in the first part of a stream
    skip_on: {hive: The router has no @defer., proxy: Its test servers have no @defer.}
    query: '{ products { price } ... @defer { shelf: products { name } } }'
    headers: {accept: 'multipart/mixed;deferSpec=20220824, application/graphql-response+json, application/json;q=0.9'}
    expect: {status: 429, quota: pricing, headers: {content-type: 'multipart/mixed*'}}
