description: The billing day and the zone belong to the account. A service token moves neither, and a first payment moves the running month.
start: 2027-01-10T12:00:00Z
policy:
  version: 1
  store: {url: '${VALKEY_URL}'}
  callers: {account: org}
  for_environment:
    allowance:
      by: [account]
      calendar: {anchor: {claim: anchor}, zone: {claim: tz}}
      rules: [{requests: 2, per: 1mo}]
      overrides: [{when: {tier: pro}, rules: [{requests: 4, per: 1mo}]}]
callers:
  trial: {azp: acme-web, org: acme}
  paying: {azp: acme-web, org: acme, tier: pro, anchor: '2027-01-20T07:00:00-05:00', tz: America/New_York}
  service: {azp: acme-sync, org: acme, tier: pro}
steps:
  - {name: 21.5 days until 1 February, as: trial, query: &cheap '{ __typename }', repeat: 3, expect: {status: {200: 2, 429: 1}, retry_after: 1857600}}
  - wait: 10d
  - name: the first payment keeps what was used, and the month now ends on 20 February
    as: paying
    query: *cheap
    repeat: 3
    expect: {status: {200: 2, 429: 1}, retry_after: 2678400}
  - wait: 12d
  - {name: 1 February brings nothing, as: service, query: *cheap, expect: {status: 429, retry_after: 1641600}}
  - wait: retry_after
  - name: the service renews until 07:00 on 20 March in New York, where the clocks have gone forward
    as: service
    query: *cheap
    repeat: 5
    expect: {status: {200: 4, 429: 1}, retry_after: 2415600}
  - {as: paying, query: *cheap, expect: {status: 429, retry_after: 2415600}}
