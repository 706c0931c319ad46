description: The example policy admits ordinary traffic, and its caps hold.
policy: ../../config/policy.yaml
callers:
  acme: {azp: acme, tier: pro}
steps:
  - as: acme
    query: '{ products(first: 2) { name price } }'
    fetches: [catalog, {legacy_pricing: 2}]
    repeat: 5
    expect: {headers: {ratelimit-policy: '*"callers.requests.1m";q=6000;w=60*'}, calls: {catalog: 5, legacy_pricing: 5}}
  - {query: 'mutation { login(password: "x") }', fetches: [orders]}
  - as: acme
    query: '{ products(first: 1000) { related(first: 1000) { name } } }'
    expect: {status: 400, code: OPERATION_TOO_LARGE, calls: {}}
