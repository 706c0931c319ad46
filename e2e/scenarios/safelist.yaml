description: With a safelist, only the manifest's operations run.
policy:
  version: 1
  graph: {persisted_queries: ../graph/manifest.json, safelist: true}
  for_instance:
    operations:
      by: [operation]
      rules: [{requests: 2, per: 1h}]
steps:
  - {persisted: rate-v1}
  - {query: 'query Rate { rate(currency: "EUR") }', repeat: 2, expect: {status: {200: 1, 429: 1}}}
  - {persisted: place-order-v1}
  - query: 'query Rate { rate(currency: "USD") }'
    expect: &unlisted {status: 403, code: OPERATION_NOT_SAFELISTED, headers: {retry-after: null}, calls: {}}
  - {name: a listed id beside other text, persisted: place-order-v1, query: '{ orders { id } }', expect: *unlisted, skip_on: {proxy: It refuses a text that comes with a foreign id.}, stop_on: {hive: The router has no automatic persisted queries.}}
  - {batch: [{persisted: place-order-v1}, {query: '{ orders { id } }'}], expect: *unlisted}
