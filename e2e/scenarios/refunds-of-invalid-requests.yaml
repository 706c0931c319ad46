description: A request that the router rejects with 400 gets its cost back, but not its request, and not as part of a batch.
needs_router: true
skip_on: {hive: The router rejects an invalid request before it calls the sidecar.}
policy:
  version: 1
  store: {url: '${VALKEY_URL}'}
  graph: {schema: ../graph/supergraph.graphql}
  cost: {refund: true}
  for_environment:
    callers:
      by: [caller]
      rules: [{requests: 100, per: 1h}, {cost: 100, per: 1h}]
steps:
  - name: failed validation
    query: &invalid '{ products(first: 60) { name nothing } }'
    repeat: 2
    expect: {status: 400, code: GRAPHQL_VALIDATION_FAILED, calls: {}}
  - query: &cheap '{ __typename }'
    expect: {headers: {ratelimit: '"callers.requests.1h";r=97;t=*, "callers.cost.1h";r=99;t=*'}}
  - name: bad variables
    stop_on: {proxy: It expects Apollo Router's own errors.}
    query: 'query($text: String!) { search(text: $text, first: 60) { __typename } }'
    variables: {text: 7}
    repeat: 2
    expect: {status: 400, code: VALIDATION_INVALID_TYPE_VARIABLE, calls: {}}
  - query: *cheap
    expect: {headers: {ratelimit: '"callers.requests.1h";r=94;t=*, "callers.cost.1h";r=98;t=*'}}
  - name: a batch has the status of its first entry, while the others run
    batch: [{query: *invalid}, {query: '{ products(first: 10) { name } }'}]
    expect: {status: 400, calls: {catalog: 1}}
  - query: *cheap
    expect: {headers: {ratelimit: '"callers.requests.1h";r=91;t=*, "callers.cost.1h";r=27;t=*'}}
