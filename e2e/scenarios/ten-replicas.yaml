description: Ten routers with ten sidecars on one store admit exactly the limit, where a per-process limit multiplies.
replicas: 10
policy:
  version: 1
  store: {url: '${VALKEY_URL}', on_failure: closed}
  for_instance:
    per-process:
      when: {caller: globex}
      rules: [{requests: 2, per: 1h}]
  for_environment:
    shared:
      when: {caller: acme}
      rules: [{requests: 50, per: 1h}]
callers:
  acme: {azp: acme}
  globex: {azp: globex}
steps:
  - as: acme
    query: &names '{ products { name } }'
    fetches: [catalog]
    repeat: 200
    parallel: true
    expect: {status: {200: 50, 429: 150}, code: RATE_LIMITED, quota: shared, calls: {catalog: 50}}
  - {as: globex, query: *names, repeat: 30, expect: {status: {200: 20, 429: 10}, quota: per-process}}
