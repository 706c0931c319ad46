description: A subscription holds its place, on any replica, until it ends. A block ends it at once.
skip_on: {apollo: It does not say when a client leaves., hive: It does not say when a client leaves.}
replicas: 2
policy:
  version: 1
  store: {url: '${VALKEY_URL}'}
  accounts: {grants: true}
  for_environment:
    streams:
      by: [caller]
      rules: [{subscriptions: 2}]
callers:
  ticker: {azp: ticker}
steps:
  - {as: ticker, query: &placed 'subscription { orderPlaced { id } }', hold: first}
  - {as: ticker, query: *placed, hold: second, expect: {code: CALLER_BLOCKED}}
  - wait: 1d
  - {name: both are still open, as: ticker, query: *placed, expect: {status: 429, code: RATE_LIMITED, quota: streams}}
  - {name: a query needs no place, as: ticker, query: '{ products { name } }'}
  - release: first
  - {name: each ends before the next, as: ticker, query: *placed, repeat: 3}
  - grant: {caller: ticker, block: true, reason: abuse}
  - release: second
