description: The header query-cost tells a client the estimate, however the operation is sent.
policy:
  version: 1
  graph: {schema: ../graph/supergraph.graphql}
  responses: {cost: header}
  for_instance:
    callers:
      by: [caller]
      rules: [{cost: 50, per: 1h}]
steps:
  - query: &prices '{ products(first: 2) { price } }'
    expect: {headers: {query-cost: '12'}, extensions: {cost: null}}
  - {query: *prices, method: GET, expect: {headers: {query-cost: '12'}}}
  - {name: a batch gets the sum, batch: [{query: *prices}, {query: '{ __typename }'}], expect: {headers: {query-cost: '13'}}, stop_on: {hive: The router has no batches.}}
  - persisted: &hash 26880960162b3587f22ebdc8bc4084ef85ad17a4149ce85c4ca05ebfabbc33b4
    query: 'query Names { products(first: 2) { name } }'
  - {name: a hash alone is priced once the router has found its text, persisted: *hash, expect: {headers: {query-cost: '2'}}}
  - {name: a refusal says what was asked for, query: *prices, expect: {status: 429, quota: callers, headers: {query-cost: '12'}}}
