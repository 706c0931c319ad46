description: A month starts at midnight in its zone on each account's billing day, or on the last day of a short month.
start: 2028-02-28T12:00:00Z
policy:
  version: 1
  store: {url: '${VALKEY_URL}'}
  callers: {account: org}
  for_environment:
    allowance:
      by: [account]
      calendar: {day: {claim: billing_day}, zone: America/New_York}
      rules: [{requests: 2, per: 1mo}]
callers:
  on-the-31st: {azp: acme-web, org: acme, billing_day: 31}
  on-the-1st: {azp: globex-web, org: globex}
  moved-to-the-2nd: {azp: acme-web, org: acme, billing_day: 2}
steps:
  - name: 17 hours until 29 February begins in New York
    as: on-the-31st
    query: &cheap '{ __typename }'
    repeat: 3
    expect: {status: &two {200: 2, 429: 1}, quota: allowance, retry_after: 61200}
  - {name: a day more until 1 March, as: on-the-1st, query: *cheap, repeat: 3, expect: {status: *two, retry_after: 147600}}
  - wait: 61199s
  - {as: on-the-31st, query: *cheap, expect: {status: 429, retry_after: 1}}
  - wait: retry_after
  - name: 31 days until 31 March, less the hour that the clocks go forward
    as: on-the-31st
    query: *cheap
    repeat: 3
    expect: {status: *two, retry_after: 2674800}
  - {as: on-the-1st, query: *cheap, expect: {status: 429, retry_after: 86400}}
  - wait: 3d
  - {name: a new billing day moves the end to 2 April, as: moved-to-the-2nd, query: *cheap, expect: {status: 429, retry_after: 2588400}}
