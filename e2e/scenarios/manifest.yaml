description: An operation's name comes from the manifest, by id or by document, and never from the client.
policy:
  version: 1
  graph: {persisted_queries: ../graph/manifest.json}
  for_instance:
    bulk-quotes:
      when: {operation: BulkQuote}
      rules: [{requests: 2, per: 1h}]
    free-form:
      when: {persisted: false}
      rules: [{requests: 2, per: 1h}]
steps:
  - {persisted: &bulk-quote 8b7a3919887dd801e05ec89bd1d151a6c0c4e6c735d65bbfe13fe09289da5db8}
  - query: |
      # The same document, spaced another way.
      query BulkQuote {
        products(first:10) { price, }
      }
  - {persisted: *bulk-quote, expect: &spent {status: 429, quota: bulk-quotes, calls: {}}}
  - {persisted: *bulk-quote, method: GET, expect: *spent}
  - {name: another id beside the text, persisted: rate-v1, query: 'query BulkQuote { products(first: 10) { price } }', expect: *spent, skip_on: {proxy: It refuses a text that comes with a foreign id.}, stop_on: {hive: The router has no automatic persisted queries.}}
  - {name: the name alone means nothing, query: 'query BulkQuote { products { name } }', repeat: 2}
  - {name: a borrowed name, query: 'query Rate { orders { id } }', expect: &free-form {status: 429, quota: free-form, calls: {}}}
  - {name: a borrowed id, persisted: rate-v1, query: '{ orders { id } }', expect: *free-form, skip_on: {proxy: It refuses a text that comes with a foreign id.}}
  - {persisted: rate-v1, fetches: [legacy_pricing], repeat: 3, expect: {calls: {legacy_pricing: 3}}}
