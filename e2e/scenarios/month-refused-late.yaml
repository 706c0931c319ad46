description: A request or an entry that is refused before any fetch has run leaves its month, and stays in a shorter window.
skip_on: {hive: The router has no batches.}
policy:
  version: 1
  store: {url: '${VALKEY_URL}', timeout: 5s}
  graph: {schema: ../graph/supergraph.graphql}
  for_environment:
    plan:
      by: [caller]
      rules: [{requests: 100, per: 1mo}, {requests: 50, per: 1d}]
    queries:
      when: {kind: query}
      by: [caller]
      rules: [{requests: 80, per: 1mo}]
    pricing:
      when: {subgraph: legacy_pricing}
      rules: [{fetches: 1, per: 1h}]
steps:
  - &rate {query: '{ rate(currency: "EUR") }', fetches: [legacy_pricing]}
  - {query: '{ rate(currency: "EUR") }', fetches: [legacy_pricing], repeat: 2, expect: {status: 429, quota: pricing}}
  - batch: [*rate, {query: &cheap '{ __typename }'}, *rate]
    expect: {status: 200, code: RATE_LIMITED, calls: {}}
  - {query: *cheap, expect: {headers: {ratelimit: '*"plan.requests.1mo";r=97;*'}}}
  - {query: *cheap, expect: {headers: {ratelimit: '*"queries.requests.1mo";r=76;*'}}}
  - {query: *cheap, expect: {headers: {ratelimit: '*"plan.requests.1d";r=41;*'}}}
