description: A change of plan changes the limit and keeps what the account has used.
policy:
  version: 1
  store: {url: '${VALKEY_URL}'}
  callers: {account: org}
  for_environment:
    allowance:
      by: [account]
      rules: [{requests: 2, per: 1mo}]
      overrides:
        - when: {tier: pro}
          rules: [{requests: 5, per: 1mo}]
callers:
  before: {azp: acme-web, org: acme, tier: free}
  upgraded: {azp: acme-web, org: acme, tier: pro}
steps:
  - {as: before, query: &cheap '{ __typename }'}
  - {as: upgraded, query: *cheap, repeat: 2, expect: {headers: {ratelimit: '"allowance.requests.1mo";r=2;t=*'}}}
  - {name: going back gives no new allowance, as: before, query: *cheap, expect: {status: 429, quota: allowance}}
  - {as: upgraded, query: *cheap, repeat: 3, expect: {status: {200: 2, 429: 1}, quota: allowance}}
