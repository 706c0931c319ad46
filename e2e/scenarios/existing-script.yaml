description: The module works from an existing main.rhai, whose context keys and the claims survive parallel fetches.
needs_router: true
skip_on: {hive: The router runs no Rhai script., proxy: There is no context.}
rhai: scripts/existing.rhai
policy:
  version: 1
  graph: {schema: ../graph/supergraph.graphql}
  cost: {refund: true}
  for_instance:
    callers:
      by: [caller]
      rules: [{cost: 1000, per: 1h}, {concurrent: 50}]
    subgraphs:
      by: [caller, subgraph]
      rules: [{fetches: 10, per: 1h}, {concurrent_fetches: 50}]
callers:
  acme: {azp: acme}
steps:
  - as: acme
    query: &both '{ products { name } orders { id } }'
    fetches: [catalog, orders]
    repeat: 10
    parallel: true
    expect:
      headers: {x-context: hello acme asked+answered asked+answered, ratelimit: '*callers.cost.1h*'}
      calls: {catalog: 10, orders: 10}
  - name: they survive a refusal too
    as: acme
    query: *both
    expect: {status: 429, quota: subgraphs, headers: {x-context: hello acme asked+answered asked+answered}}
