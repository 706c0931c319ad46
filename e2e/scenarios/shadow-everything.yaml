description: In shadow mode no cap, safelist or quota refuses anything, at any stage.
policy:
  version: 1
  mode: shadow
  graph: {persisted_queries: ../graph/manifest.json, safelist: true, reserve_from_plan: true}
  caps: {depth: 1, batch: 1}
  for_instance:
    callers:
      by: [caller]
      rules: [{requests: 1, per: 1h}, {cost: 5, per: 1h}, {concurrent: 1}]
    subgraphs:
      rules: [{fetches: 1, per: 1h}, {entities: 1, per: 1h}]
steps:
  - query: '{ products(first: 3) { price } }'
    fetches: [catalog, {legacy_pricing: 3}]
    repeat: 3
    expect: {headers: {ratelimit: null, retry-after: null}, calls: {catalog: 3, legacy_pricing: 3}}
  - stop_on: {hive: The router has no batches.}
    batch: [{persisted: rate-v1, fetches: [legacy_pricing]}, {query: '{ orders { id } }', fetches: [orders]}]
    expect: {calls: {legacy_pricing: 1, orders: 1}}
  - {persisted: &hash cb15fd120e6a47def0588bb321781ad539f97c9050c1a6c541a7dbcdcfec082e, query: '{ products(first: 10) { related(first: 9) { name } } }'}
  - {persisted: *hash, fetches: [catalog], expect: {calls: {catalog: 1}}}
