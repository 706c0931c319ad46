description: With refunds, extensions.cost also has what the response really cost.
policy:
  version: 1
  graph: {schema: ../graph/supergraph.graphql}
  cost: {refund: true, list_size: 30}
  responses: {cost: extensions}
  for_instance:
    callers:
      by: [caller]
      rules: [{cost: 100, per: 1h}]
steps:
  - query: &orders '{ orders { id } }'
    fetches: [orders]
    data: &two-orders {orders: [{id: '0'}, {id: '1'}]}
    expect: {headers: {query-cost: '30'}, extensions: {cost: {estimated: 30, actual: 2, quotas: [{name: callers.cost.1h, limit: 100}]}}}
  - stop_on: {hive: The router has no batches.}
    batch:
      - {query: '{ products(first: 1) { name } }', fetches: [catalog], data: {products: [{name: name}]}}
      - {query: *orders, fetches: [orders], data: *two-orders}
    expect: {extensions: [{cost: {estimated: 1, actual: 1}}, {cost: {estimated: 30, actual: 2}}]}
  - name: only the actual costs stay charged
    query: '{ __typename }'
    expect: {extensions: {cost: {quotas: [{remaining: 94}]}}}
