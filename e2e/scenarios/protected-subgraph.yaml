description: A protected subgraph plateaus at its capacity, and operations that avoid it are untouched.
skip_on: {hive: The router does not show its fetches to a coprocessor.}
policy:
  version: 1
  store: {url: '${VALKEY_URL}'}
  for_environment:
    pricing:
      when: {subgraph: legacy_pricing}
      rules: [{fetches: 3, per: 1h}]
callers:
  acme: {azp: acme}
  globex: {azp: globex}
steps:
  - as: acme
    query: '{ products(first: 2) { name price } }'
    fetches: [catalog, {legacy_pricing: 2}]
    repeat: 8
    parallel: true
    expect:
      status: {200: 3, 429: 5}
      code: RATE_LIMITED
      quota: pricing
      retry_after: [1, 3600]
      calls: {catalog: 8, legacy_pricing: 3}
  - name: the capacity is shared, and its size is not told
    as: globex
    query: '{ rate(currency: "EUR") }'
    fetches: [legacy_pricing]
    expect: {status: 429, code: RATE_LIMITED, headers: {ratelimit: null, ratelimit-policy: null}, calls: {}}
  - as: acme
    query: '{ products { name } }'
    fetches: [catalog]
    repeat: 5
    expect: {calls: {catalog: 5}}
