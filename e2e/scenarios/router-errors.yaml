description: The router's own errors keep their status at every stage, spend requests, and hold no place.
needs_router: true
skip_on: {hive: It expects Apollo Router's own errors., proxy: It needs Apollo Router.}
policy:
  version: 1
  graph: {schema: ../graph/supergraph.graphql}
  cost: {refund: true}
  for_instance:
    callers:
      by: [caller]
      rules: [{requests: 11, per: 1h}, {cost: 1000, per: 1h}, {concurrent: 1, lease: 10m}]
    subgraphs:
      rules: [{fetches: 100, per: 1h}]
steps:
  - {query: '{ products {', expect: {status: 400, code: PARSING_ERROR}}
  - {query: '{ nothing }', expect: {status: 400, code: GRAPHQL_VALIDATION_FAILED}}
  - {query: 'query($id: ID!) { product(id: $id) { name } }', expect: {status: 400, code: VALIDATION_INVALID_TYPE_VARIABLE}}
  - {body: 'not JSON', expect: {status: 400, code: INVALID_GRAPHQL_REQUEST}}
  - {query: 'mutation { login(password: "x") }', method: GET, expect: {status: 405}}
  - {query: &names '{ products { name } }', headers: {content-type: application/xml}, expect: {status: 415}}
  - {query: *names, method: GET, headers: {content-type: text/plain, apollo-require-preflight: 'true'}, expect: {status: 415}}
  - {query: *names, headers: {accept: text/plain}, expect: {status: 406}}
  - {query: '{ products { name ... @defer { price } } }', expect: {status: 406}}
  - {persisted: 26880960162b3587f22ebdc8bc4084ef85ad17a4149ce85c4ca05ebfabbc33b4, expect: {code: PERSISTED_QUERY_NOT_FOUND}}
  - {query: *names, repeat: 2, expect: {status: {200: 1, 429: 1}, retry_after: [3400, 3600]}}
