description: A quota in shadow mode changes no status and no header, while its neighbour is enforced.
policy:
  version: 1
  for_instance:
    proposed:
      mode: shadow
      by: [caller]
      rules: [{requests: 1, per: 1h}]
    proposed-fetches:
      mode: shadow
      rules: [{fetches: 1, per: 1h}]
    current:
      by: [caller]
      rules: [{requests: 3, per: 1h}]
steps:
  - query: &names '{ products { name } }'
    fetches: [catalog]
    repeat: 3
    expect:
      headers: {ratelimit-policy: '"current.requests.1h";q=3;w=3600', retry-after: null}
      calls: {catalog: 3}
  - {query: *names, expect: {status: 429, quota: current}}
