description: One account gets all of a subgraph's limit but the reserve, so that others still get through.
skip_on: {hive: The router does not show its fetches to a coprocessor.}
replicas: 2
policy:
  version: 1
  store: {url: '${VALKEY_URL}'}
  callers: {account: org}
  for_environment:
    pricing:
      when: {subgraph: legacy_pricing}
      rules: [{fetches: 10, per: 1h}]
      fair: {by: [account], reserve: 20%}
callers:
  heavy: {azp: acme-web, org: acme}
  heavy-too: {azp: acme-export, org: acme}
  light: {azp: globex-web, org: globex}
  second-light: {azp: initech-web, org: initech}
  late: {azp: umbrella-web, org: umbrella}
steps:
  - as: heavy
    query: &rate '{ rate(currency: "EUR") }'
    fetches: [legacy_pricing]
    repeat: 12
    parallel: true
    expect:
      status: {200: 8, 429: 4}
      code: RATE_LIMITED
      quota: pricing
      retry_after: [1, 7200]
      headers: {ratelimit: null}
      calls: {legacy_pricing: 8}
  - name: another caller of the account has the same share
    as: heavy-too
    query: *rate
    fetches: [legacy_pricing]
    expect: &refused {status: 429, quota: pricing, calls: {}}
  - {name: the refusals are not held against others, as: light, query: *rate, fetches: [legacy_pricing]}
  - {as: second-light, query: *rate, fetches: [legacy_pricing]}
  - {name: the total is never over the limit, as: late, query: *rate, fetches: [legacy_pricing], expect: *refused}
