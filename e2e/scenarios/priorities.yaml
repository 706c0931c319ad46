description: Batch work takes what is idle, up to its part of the limit, and the rest is kept for others.
skip_on: {hive: The router does not show its fetches to a coprocessor.}
replicas: 2
policy:
  version: 1
  store: {url: '${VALKEY_URL}'}
  for_environment:
    pricing:
      when: {subgraph: legacy_pricing}
      rules: [{fetches: 10, per: 1h}]
      priorities: [{when: {scope: batch}, up_to: 70%}, {when: {authenticated: false}, up_to: 70%}]
callers:
  export: {azp: acme-export, scope: read batch}
  person: {azp: acme-web, scope: read}
steps:
  - {as: person, query: &rate '{ rate(currency: "EUR") }', fetches: [legacy_pricing]}
  - name: there is one count, so batch work gets what is left of its part
    as: export
    query: *rate
    fetches: [legacy_pricing]
    repeat: 9
    parallel: true
    expect: {status: {200: 6, 429: 3}, code: RATE_LIMITED, quota: pricing, retry_after: [1, 7200], calls: {legacy_pricing: 6}}
  - {as: export, query: *rate, fetches: [legacy_pricing], expect: {status: 429, shortage: yielded}}
  - {name: others may use all of the limit, as: person, query: *rate, fetches: [legacy_pricing], repeat: 3}
  - {as: person, query: *rate, fetches: [legacy_pricing], expect: {status: 429, quota: pricing}}
