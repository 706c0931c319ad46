description: Work whose result the response does not show is not refunded, and each entry of a batch is settled by itself.
needs_router: true
skip_on: {hive: 'Its test has no failing subgraphs, and the router has no batches.'}
failing: {orders: INTERNAL}
policy:
  version: 1
  graph: {schema: ../graph/supergraph.graphql}
  cost: {refund: true}
  for_instance:
    callers:
      by: [caller]
      rules: [{cost: 1000, per: 1h}]
steps:
  - name: one failed field blanks the data, though catalog did its work
    query: '{ products(first: 10) { related(first: 9) { name } } orders { id } }'
    expect: {body: '*"data":null*', calls: {catalog: 1, orders: 1}}
  - {query: &cheap '{ __typename }', expect: {headers: {ratelimit: '"callers.cost.1h";r=889;t=*'}}}
  - name: the first chunk is nearly empty
    stop_on: {proxy: Its test servers have no @defer.}
    query: '{ products(first: 10) { id ... @defer { price } } }'
    headers: {accept: multipart/mixed;deferSpec=20220824}
  - {query: *cheap, expect: {headers: {ratelimit: '"callers.cost.1h";r=828;t=*'}}}
  - name: 100 and 200 are reserved, and each gets ten products
    batch: [{query: '{ products(first: 100) { name } }'}, {query: '{ products(first: 200) { name } }'}]
  - {query: *cheap, expect: {headers: {ratelimit: '"callers.cost.1h";r=807;t=*'}}}
