description: A slow subgraph is given two fetches at a time, while the others carry on.
skip_on: {hive: The router does not show its fetches to a coprocessor.}
policy:
  version: 1
  store: {url: '${VALKEY_URL}'}
  for_environment:
    subgraphs:
      by: [subgraph]
      rules: [{concurrent_fetches: 2, lease: 10m}]
replicas: 2
steps:
  - query: &prices '{ products(first: 2) { price } }'
    fetches: &priced [catalog, {legacy_pricing: 2}]
    repeat: 5
    hold: legacy_pricing
    expect:
      status: {200: 2, 429: 3}
      code: RATE_LIMITED
      quota: subgraphs
      retry_after: 1
      calls: {catalog: 5, legacy_pricing: 2}
  - {query: '{ products { name } }', fetches: [catalog], repeat: 3}
  - release: legacy_pricing
  - {query: *prices, fetches: *priced, repeat: 5}
