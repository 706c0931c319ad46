description: A caller may have two requests in flight across replicas, and a finished one frees its place.
policy:
  version: 1
  store: {url: '${VALKEY_URL}'}
  for_environment:
    in-flight:
      by: [caller]
      rules: [{concurrent: 2, lease: 10m}]
replicas: 2
callers:
  acme: {azp: acme}
  globex: {azp: globex}
steps:
  - as: acme
    query: '{ orders { id } }'
    fetches: [orders]
    repeat: 2
    hold: orders
    expect: {calls: {orders: 2}}
  - as: acme
    query: &names '{ products { name } }'
    fetches: [catalog]
    expect: {status: 429, code: RATE_LIMITED, quota: in-flight, retry_after: 1, calls: {}}
  - {as: globex, query: *names}
  - release: orders
  - {as: acme, query: *names, repeat: 5}
