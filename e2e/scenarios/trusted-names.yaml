description: With trusted names, a route of a subgraph is counted apart from the rest of it.
skip_on: {hive: The router does not show its fetches to a coprocessor.}
policy:
  version: 1
  graph: {trust_operation_names: true}
  for_instance:
    subgraphs:
      by: [subgraph]
      rules: [{fetches: 100, per: 1h}]
      overrides:
        - when: {subgraph: legacy_pricing}
          rules: [{fetches: 2, per: 1h}]
          overrides:
            - when: {operation: BulkQuote}
              rules: [{fetches: 1, per: 1h}]
steps:
  - query: 'query BulkQuote { products(first: 3) { price } }'
    fetches: &priced [catalog, {legacy_pricing: 3}]
    repeat: 2
    expect: {status: {200: 1, 429: 1}, calls: {catalog: 2, legacy_pricing: 1}}
  - name: the name is the one that the request chooses
    query: &two 'query Other { products(first: 3) { id price } } query BulkQuote { products(first: 3) { price } }'
    operation_name: BulkQuote
    fetches: *priced
    expect: {status: 429, calls: {catalog: 1}}
  - query: *two
    operation_name: Other
    fetches: *priced
    repeat: 3
    expect: {status: {200: 2, 429: 1}, calls: {catalog: 3, legacy_pricing: 2}}
