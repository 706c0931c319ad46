description: A load balancer's probe has a count of its own, which no query for data can reach.
policy:
  version: 1
  callers: {trusted_proxies: 1}
  for_instance:
    anonymous:
      when: {authenticated: false}
      by: [caller]
      rules: [{requests: 100, per: 1h}]
      overrides:
        - when: {introspection: true, not: {cost_above: 1}}
          rules: [{requests: 120, per: 1m}]
steps:
  - {name: the probe, query: &probe '{ __typename }', repeat: 101}
  - name: it has spent nothing of the anonymous count
    query: &data '{ products(first: 1) { name } }'
    expect: {headers: {ratelimit: '"anonymous.requests.1h";r=99;t=*'}}
  - name: data beside it
    query: '{ __typename products(first: 1) { name } }'
    expect: {headers: {ratelimit: '"anonymous.requests.1h";r=98;t=*'}}
  - name: data in a fragment
    query: '{ __typename ... on Query { products(first: 1) { name } } }'
    expect: {headers: {ratelimit: '"anonymous.requests.1h";r=97;t=*'}}
  - name: the schema
    query: '{ __schema { types { name } } }'
    expect: {headers: {ratelimit: '"anonymous.requests.1h";r=96;t=*'}}
  - name: the fields of one type
    query: '{ __type(name: "Product") { fields { name } } }'
    expect: {headers: {ratelimit: '"anonymous.requests.1h";r=95;t=*'}}
  - name: a client that probes has its own count
    query: *probe
    headers: {x-forwarded-for: 203.0.113.7}
    expect: {headers: {ratelimit: '"anonymous.requests.1m";r=119;t=*'}}
