description: Ids keep every digit on their way through Rhai, and any claim can choose or key a quota.
policy:
  version: 1
  for_instance:
    callers:
      by: [caller]
      rules: [{requests: 1, per: 1h}]
      overrides:
        - when: {claims: {groups: partner}}
          rules: unlimited
    tenants:
      when: {claims: {groups: partner}}
      by: [{claim: 'https://example.com/tenant'}]
      rules: [{requests: 2, per: 1h}]
callers:
  huge: {azp: 18446744073709551614}
  huge-plus-one: {azp: 18446744073709551615}
  large: {azp: 9007199254740992}
  large-plus-one: {azp: 9007199254740993}
  user: {sub: user-1}
  other-user: {sub: user-2}
  listed: {azp: a, groups: [staff, partner], 'https://example.com/tenant': north}
  scalar: {azp: b, groups: partner, 'https://example.com/tenant': north}
  south: {azp: c, groups: [partner], 'https://example.com/tenant': south}
  near-miss: {azp: d, groups: [partners], 'https://example.com/tenant': north}
steps:
  - {as: huge, query: &cheap '{ __typename }', repeat: 2, expect: &one {status: {200: 1, 429: 1}, quota: callers}}
  - {as: huge-plus-one, query: *cheap, repeat: 2, expect: *one}
  - {as: large, query: *cheap, repeat: 2, expect: *one}
  - {as: large-plus-one, query: *cheap, repeat: 2, expect: *one}
  - {as: user, query: *cheap, repeat: 2, expect: *one}
  - {as: other-user, query: *cheap, repeat: 2, expect: *one}
  - {as: listed, query: *cheap, repeat: 2}
  - {as: scalar, query: *cheap, expect: {status: 429, quota: tenants}}
  - {as: south, query: *cheap, repeat: 2}
  - {as: near-miss, query: *cheap, repeat: 2, expect: *one}
