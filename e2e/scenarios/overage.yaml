description: Overage admits requests past a month's limit, and headers describe the point of refusal.
policy:
  version: 1
  store: {url: '${VALKEY_URL}'}
  callers: {account: org}
  accounts: {grants: true}
  for_environment:
    allowance:
      by: [account]
      rules: [{requests: 2, per: 1mo, overage: 50%}]
      overrides:
        - {when: {tier: capped}, rules: [{requests: 2, per: 1mo, overage: {claim: spend_cap, default: 0}}]}
        - {when: {tier: metered}, rules: [{requests: 0, per: 1mo, overage: unlimited}]}
callers:
  acme: {azp: acme-web, org: acme}
  capped: {azp: globex-web, org: globex, tier: capped, spend_cap: 3}
  metered: {azp: globex-web, org: globex, tier: metered}
steps:
  - as: acme
    query: &cheap '{ __typename }'
    expect: {headers: {ratelimit: '"allowance.requests.1mo";r=2;t=*', ratelimit-policy: '"allowance.requests.1mo";q=3;w=*'}}
  - {as: acme, query: *cheap, repeat: 3, expect: {status: {200: 2, 429: 1}, quota: allowance}}
  - name: a percentage is of the limit after grants
    grant: {account: acme, quota: allowance, times: 2}
  - {as: acme, query: *cheap, repeat: 4, expect: {status: {200: 3, 429: 1}}}
  - {as: capped, query: *cheap, repeat: 6, expect: {status: {200: 5, 429: 1}}}
  - {name: pay as you go refuses nothing, as: metered, query: *cheap, repeat: 5, expect: {status: 200, headers: {ratelimit: null}}}
