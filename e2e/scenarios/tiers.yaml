description: Each caller has its own count, at the limit of its tier or of an override that names it.
policy:
  version: 1
  store: {url: '${VALKEY_URL}'}
  for_environment:
    callers:
      by: [caller]
      rules: [{requests: 2, per: 1h}]
      overrides:
        - when: {caller: nightly-export}
          rules: unlimited
        - when: {tier: [pro, enterprise]}
          rules: [{requests: 4, per: 1h}]
callers:
  hobbyist: {azp: hobby-app, tier: free}
  student: {azp: student-app, tier: free}
  acme: {azp: acme, tier: pro}
  export: {azp: nightly-export, tier: free}
steps:
  - as: hobbyist
    query: &names '{ products { name } }'
    fetches: [catalog]
    repeat: 3
    expect:
      status: {200: 2, 429: 1}
      code: RATE_LIMITED
      quota: callers
      retry_after: [1, 3600]
      headers:
        ratelimit: '"callers.requests.1h";r=0;t=*'
        ratelimit-policy: '"callers.requests.1h";q=2;w=3600'
      calls: {catalog: 2}
  - name: another caller of the same tier is untouched
    as: student
    query: *names
    expect:
      headers: {ratelimit: '"callers.requests.1h";r=1;t=*', retry-after: null}
  - as: acme
    query: *names
    repeat: 6
    expect: {status: {200: 4, 429: 2}}
  - as: export
    query: *names
    repeat: 6
    expect: {headers: {ratelimit: null}}
