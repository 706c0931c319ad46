description: Operations spend what they weigh, and one that does not fit leaves the rest for one that does.
policy:
  version: 1
  store: {url: '${VALKEY_URL}'}
  graph: {schema: ../graph/supergraph.graphql}
  cost: {weights: {Query.rate: 7}}
  for_environment:
    callers:
      by: [caller]
      rules: [{cost: 100, per: 1h}]
steps:
  - name: ten products at 1, each with a price at 5
    query: '{ products(first: 10) { price } }'
    expect: {headers: {ratelimit: '"callers.cost.1h";r=40;t=*'}}
  - name: the schema's default page
    query: '{ products { name } }'
    expect: {headers: {ratelimit: '"callers.cost.1h";r=30;t=*'}}
  - query: &page 'query Page($size: Int) { products(first: $size) { name } }'
    variables: {size: 50}
    expect: {status: 429, code: RATE_LIMITED, quota: callers, retry_after: [1, 3600], calls: {}}
  - query: *page
    variables: {size: 1000000}
    expect: {status: 403, code: QUOTA_TOO_SMALL, headers: {retry-after: null}, calls: {}}
  - name: a weight from the policy
    query: '{ rate(currency: "EUR") }'
    expect: {headers: {ratelimit: '"callers.cost.1h";r=23;t=*'}}
  - name: a connection's size goes to its nodes
    query: '{ shelf(first: 4) { total nodes { name } } }'
    expect: {headers: {ratelimit: '"callers.cost.1h";r=18;t=*'}}
  - name: a union costs its dearest member
    query: '{ search(first: 1) { ... on Product { price } ... on Brand { products(first: 2) { name } } } }'
    expect: {headers: {ratelimit: '"callers.cost.1h";r=12;t=*'}}
  - name: a mutation adds 10
    query: 'mutation { placeOrder(product: "1") { id } }'
    expect: {headers: {ratelimit: '"callers.cost.1h";r=1;t=*'}}
  - {query: '{ __typename }', repeat: 2, expect: {status: {200: 1, 429: 1}}}
