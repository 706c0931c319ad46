description: Behind a router that validates no tokens the sidecar does, and an unverified one is anonymous.
needs_router: true
router: {authentication: null}
policy:
  version: 1
  callers:
    jwt: {jwks: 'https://issuer.invalid/jwks.json', issuer: 'https://issuer.invalid', audience: graph}
  for_instance:
    callers:
      by: [caller]
      rules: [{requests: 1, per: 1h}]
      overrides:
        - when: {tier: pro}
          rules: [{requests: 3, per: 1h}]
    fetches:
      when: {caller: globex}
      rules: [{fetches: 2, per: 1h}]
callers:
  acme: {azp: acme, tier: pro}
  globex: {azp: globex, tier: pro}
  expired: {azp: initech, tier: pro, exp: 1000000000}
  other-audience: {azp: initech, tier: pro, aud: another-api}
  other-issuer: {azp: initech, tier: pro, iss: 'https://elsewhere.invalid'}
steps:
  - {as: acme, query: &cheap '{ __typename }', repeat: 4, expect: {status: {200: 3, 429: 1}, quota: callers}}
  - {query: &names '{ products { name } }'}
  - name: later stages know the caller without the token
    skip_on: {hive: The router does not show its fetches to a coprocessor.}
    as: globex
    query: *names
    repeat: 3
    expect: {status: {200: 2, 429: 1}, quota: fetches}
  - {as: expired, query: *cheap, expect: &anonymous {status: 429, quota: callers}}
  - {as: other-audience, query: *cheap, expect: *anonymous}
  - {as: other-issuer, query: *cheap, expect: *anonymous}
  - name: 'an unsigned token for {"azp":"initech","tier":"pro"}'
    query: *cheap
    headers: {authorization: Bearer eyJhbGciOiJub25lIn0.eyJhenAiOiJpbml0ZWNoIiwidGllciI6InBybyJ9.}
    expect: *anonymous
