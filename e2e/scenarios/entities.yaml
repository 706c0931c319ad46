description: A subgraph's quota can count the entities in a fetch, rather than fetches.
skip_on: {hive: The router does not show its fetches to a coprocessor.}
policy:
  version: 1
  for_instance:
    pricing:
      when: {subgraph: legacy_pricing}
      rules: [{entities: 8, per: 1h}]
steps:
  - query: &prices 'query Prices($size: Int) { products(first: $size) { price } }'
    variables: {size: 5}
    fetches: [catalog, {legacy_pricing: 5}]
    repeat: 2
    expect: {status: {200: 1, 429: 1}, code: RATE_LIMITED, quota: pricing, calls: {catalog: 2, legacy_pricing: 1}}
  - query: *prices
    variables: {size: 9}
    fetches: [catalog, {legacy_pricing: 9}]
    expect: {status: 403, code: QUOTA_TOO_SMALL, headers: {retry-after: null}, calls: {catalog: 1}}
  - {query: *prices, variables: {size: 3}, fetches: [catalog, {legacy_pricing: 3}]}
  - {query: *prices, variables: {size: 1}, fetches: [catalog, {legacy_pricing: 1}], expect: {status: 429}}
