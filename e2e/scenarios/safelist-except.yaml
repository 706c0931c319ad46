description: safelist_except lets unlisted operations through for those who meet all of its conditions.
policy:
  version: 1
  graph:
    persisted_queries: ../graph/manifest.json
    safelist: true
    safelist_except: {scope: explore, kind: query}
callers:
  developer: {azp: explorer, scope: read explore}
  app: {azp: web, scope: read}
steps:
  - {as: developer, query: &orders '{ orders { id } }', fetches: [orders]}
  - {as: app, query: *orders, expect: &unlisted {status: 403, code: OPERATION_NOT_SAFELISTED, calls: {}}}
  - {as: app, persisted: rate-v1}
  - {as: developer, query: &reprice 'mutation { reprice(id: "1") }', expect: *unlisted}
  - {as: developer, batch: [{query: *orders}, {query: *reprice}], expect: *unlisted, skip_on: {hive: The router has no batches.}}
