description: The estimate is reserved, and what the response did not use comes back, whatever its fields are called.
policy:
  version: 1
  store: {url: '${VALKEY_URL}'}
  graph: {schema: ../graph/supergraph.graphql}
  cost: {refund: true, list_size: 50}
  for_environment:
    callers:
      by: [caller]
      rules: [{cost: 100, per: 1h}]
steps:
  - name: each reserves 50, and uses 2
    query: '{ orders { id } }'
    fetches: [orders]
    data: {orders: [{id: '0'}, {id: '1'}]}
    repeat: 2
    hold: orders
  - {query: &cheap '{ __typename }', expect: {status: 429, quota: callers}}
  - release: orders
  - {query: *cheap, expect: {headers: {ratelimit: '"callers.cost.1h";r=95;t=*'}}}
  - name: an alias hides nothing
    query: '{ products: orders { id } }'
    fetches: [orders]
    data: {products: [{id: '0'}, {id: '1'}]}
  - {query: *cheap, expect: {headers: {ratelimit: '"callers.cost.1h";r=92;t=*'}}}
  - name: a full page gets nothing back
    query: '{ products(first: 2) { name } }'
    fetches: [catalog]
    data: {products: [{name: name}, {name: name}]}
  - {query: *cheap, expect: {headers: {ratelimit: '"callers.cost.1h";r=89;t=*'}}}
  - name: the estimate must still fit
    query: '{ a: orders { id } b: orders { id } }'
    expect: {status: 429, calls: {}}
