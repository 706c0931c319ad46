description: The request that brings a new schema may be a batch or an automatic persisted query, and is charged once, by that schema.
skip_on: {hive: The router does not send its supergraph., proxy: It asks for the schema once a minute.}
policy:
  version: 1
  graph: {schema: ../graph/supergraph.graphql, schema_from_router: true}
  responses: {cost: extensions}
  for_instance:
    callers:
      by: [caller]
      rules: [{requests: 10, per: 1h}, {cost: 1000, per: 1h}]
steps:
  - schema: ../graph/next-supergraph.graphql
  - batch: [&price {query: '{ product(id: "1") { price } }'}, *price]
    expect: {extensions: [{cost: {estimated: 21}}, {cost: {estimated: 21}}]}
  - query: &cheap '{ __typename }'
    expect: {headers: {ratelimit: '"callers.requests.1h";r=7;t=*, "callers.cost.1h";r=957;t=*'}}
  - schema: ../graph/supergraph.graphql
  - persisted: 8b7a3919887dd801e05ec89bd1d151a6c0c4e6c735d65bbfe13fe09289da5db8
    query: 'query BulkQuote { products(first: 10) { price } }'
    expect: {extensions: {cost: {estimated: 60}}}
  - query: *cheap
    expect: {headers: {ratelimit: '"callers.requests.1h";r=5;t=*, "callers.cost.1h";r=896;t=*'}}
