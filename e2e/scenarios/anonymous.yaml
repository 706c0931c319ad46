description: Callers with no token are counted by the address that the trusted proxy saw, however it is spelled.
policy:
  version: 1
  callers: {trusted_proxies: 1}
  for_instance:
    callers:
      by: [caller]
      rules: [{requests: 100, per: 1h}]
      overrides:
        - when: {tier: anonymous}
          rules: [{requests: 1, per: 1h}]
callers:
  lookalike: {azp: 203.0.113.7}
steps:
  - {query: &cheap '{ __typename }', headers: {x-forwarded-for: 203.0.113.7}}
  - name: what the client wrote stands to the left
    query: *cheap
    headers: {x-forwarded-for: '198.51.100.1, 203.0.113.7'}
    expect: &refused {status: 429, code: RATE_LIMITED, quota: callers}
  - {query: *cheap, headers: {x-forwarded-for: [198.51.100.2, 203.0.113.7]}, expect: *refused}
  - {query: *cheap, headers: {x-forwarded-for: '203.0.113.7:4711'}, expect: *refused}
  - {query: *cheap, headers: {x-forwarded-for: '[::ffff:203.0.113.7]:4711'}, expect: *refused}
  - {name: another address, query: *cheap, headers: {x-forwarded-for: 203.0.113.8}}
  - {query: *cheap, headers: {x-forwarded-for: '2001:db8:0:1::1'}}
  - {name: the same /64, query: *cheap, headers: {x-forwarded-for: '2001:DB8:0:1::ffff'}, expect: *refused}
  - name: an id that looks like an address shares nothing with it
    as: lookalike
    query: *cheap
    headers: {x-forwarded-for: 203.0.113.7}
    expect: {headers: {ratelimit: '"callers.requests.1h";r=99;t=*'}}
  - {name: no address at all, query: *cheap, repeat: 2, expect: {status: {200: 1, 429: 1}}}
