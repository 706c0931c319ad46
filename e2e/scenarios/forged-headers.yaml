description: No header names a caller, a tier or an address.
policy:
  version: 1
  for_instance:
    callers:
      by: [caller]
      rules: [{requests: 1, per: 1h}]
      overrides:
        - when: {tier: pro}
          rules: [{requests: 100, per: 1h}]
callers:
  hobbyist: {azp: hobby-app, tier: free}
  acme: {azp: acme, tier: pro}
steps:
  - {as: hobbyist, query: &names '{ products { name } }'}
  - as: hobbyist
    query: *names
    headers: &forged
      x-client-id: acme
      client_id: acme
      plan_tier: pro
      x-plan-tier: pro
      apollographql-client-name: acme
      x-forwarded-for: 203.0.113.9
    expect: &refused {status: 429, code: RATE_LIMITED, quota: callers, calls: {}}
  - name: without a token they get the anonymous count
    query: *names
    headers: *forged
    expect: {headers: {ratelimit-policy: '"callers.requests.1h";q=1;w=3600'}}
  - query: *names
    headers: {x-client-id: someone-else, x-forwarded-for: 203.0.113.10}
    expect: *refused
  - name: the caller that they named has lost nothing
    as: acme
    query: *names
    expect: {headers: {ratelimit: '"callers.requests.1h";r=99;t=*'}}
