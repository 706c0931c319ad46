description: extensions.cost has the estimate and the caller's own quotas, also for each entry of a batch.
policy:
  version: 1
  store: {url: '${VALKEY_URL}'}
  graph: {schema: ../graph/supergraph.graphql}
  responses: {cost: extensions}
  for_environment:
    callers:
      by: [caller]
      rules: [{cost: 100, per: 1h}]
    everyone:
      rules: [{cost: 5000, per: 1h}]
steps:
  - name: the figures of the shared quota are not told
    query: &prices '{ products(first: 2) { price } }'
    expect:
      headers: {query-cost: '12'}
      extensions:
        cost: {estimated: 12, actual: null, quotas: [{name: callers.cost.1h, limit: 100, remaining: 88, resetAt: '*:00:00Z'}]}
  - stop_on: {hive: The router has no batches.}
    batch: [{query: *prices}, {query: '{ __typename }'}]
    expect:
      headers: {query-cost: '13'}
      extensions:
        - cost: {estimated: 12, quotas: [{remaining: 75}]}
        - cost: {estimated: 1, quotas: [{remaining: 75}]}
  - persisted: &hash 26880960162b3587f22ebdc8bc4084ef85ad17a4149ce85c4ca05ebfabbc33b4
    query: 'query Names { products(first: 2) { name } }'
  - {persisted: *hash, expect: {extensions: {cost: {estimated: 2, quotas: [{remaining: 71}]}}}}
