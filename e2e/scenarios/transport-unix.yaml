description: Requests and fetches are limited over a unix socket.
needs_router: true
skip_on: {hive: It sets up Apollo Router's client., proxy: There are no stage calls.}
transport: unix
policy:
  version: 1
  for_instance:
    callers:
      by: [caller]
      rules: [{requests: 10, per: 1h}]
    subgraphs:
      rules: [{fetches: 6, per: 1h}]
steps:
  - query: '{ products { name } }'
    repeat: 20
    parallel: true
    expect: {status: {200: 6, 429: 14}, code: RATE_LIMITED, retry_after: [3400, 3600], calls: {catalog: 6}}
  - {query: '{ __typename }', expect: {status: 429, quota: callers}}
