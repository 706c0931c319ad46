description: A subscription that runs out of events ends with the usual error.
skip_on: {hive: It does not show events.}
replicas: 2
policy:
  version: 1
  store: {url: '${VALKEY_URL}'}
  for_environment:
    streams:
      by: [caller]
      rules: [{events: 10, per: 1m}]
callers:
  ticker: {azp: ticker}
steps:
  - {name: its events come at its release, as: ticker, query: &placed 'subscription { orderPlaced { id } }', hold: later, events: 10, expect: {events: 10}}
  - name: the third is ended after two events
    as: ticker
    query: *placed
    repeat: 3
    events: 4
    expect: {events: 10, code: RATE_LIMITED, quota: streams, retry_after: 60}
  - wait: retry_after
  - release: later
