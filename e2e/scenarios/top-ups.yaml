description: Top-ups add up after other grants, survive a change of plan, and end with the account's own month.
start: 2027-01-20T00:00:00Z
policy:
  version: 1
  store: {url: '${VALKEY_URL}'}
  callers: {account: org}
  accounts: {grants: true}
  for_environment:
    allowance:
      was: monthly
      by: [account]
      calendar: {day: {claim: billing_day}}
      rules: [{requests: 1, per: 1mo}]
      overrides: [{when: {tier: pro}, rules: [{requests: 2, per: 1mo}]}]
callers:
  free: {azp: acme-web, org: acme, billing_day: 15}
  service: {azp: acme-sync, org: acme, tier: pro}
steps:
  - {as: free, query: &cheap '{ __typename }', repeat: 2, expect: {status: {200: 1, 429: 1}}}
  - grant: {account: acme, quota: allowance, add: {requests/1mo: 2}}
  - name: a grant may use the quota's former name
    grant: {account: acme, quota: monthly, add: {requests/1mo: 2}}
  - grant: {account: acme, quota: allowance, times: 3}
  - {name: 3 times 1 and then 4 more, as: free, query: *cheap, expect: {headers: {ratelimit: '"allowance.requests.1mo";r=5;t=*'}}}
  - wait: 20d
  - {name: on 9 February it is 3 times 2 and 4 more, as: service, query: *cheap, repeat: 9, expect: {status: {200: 8, 429: 1}, retry_after: 518400}}
  - name: what only a top-up could have fitted will never fit
    as: service
    batch: [{query: *cheap}, {query: *cheap}, {query: *cheap}, {query: *cheap}, {query: *cheap}, {query: *cheap}, {query: *cheap}]
    expect: {status: 403, code: QUOTA_TOO_SMALL}
  - wait: 6d
  - {name: the top-ups have ended, as: service, query: *cheap, repeat: 7, expect: {status: {200: 6, 429: 1}}}
