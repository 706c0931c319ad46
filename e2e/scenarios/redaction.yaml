description: Our error alone escapes redaction, even when a subgraph uses our code itself, and partial data is kept.
needs_router: true
skip_on: {hive: It sets up Apollo Router's redaction of errors., proxy: It needs Apollo Router.}
failing: {orders: RATE_LIMITED}
policy:
  version: 1
  for_instance:
    pricing:
      when: {subgraph: legacy_pricing}
      rules: [{fetches: 1, per: 1h}]
steps:
  - name: the subgraph's own refusal is not ours
    query: '{ orders { id } }'
    expect:
      status: 200
      headers: {retry-after: null}
      body: '{"data":null,"errors":[{"message":"Subgraph errors redacted","path":[]}]*}'
  - {query: '{ rate(currency: "EUR") }'}
  - query: '{ products(first: 1) { name price } }'
    expect:
      status: 429
      code: RATE_LIMITED
      quota: pricing
      headers: {content-type: application/json*}
      body: '{"data":{"products":[{"name":"name","price":null}]},"errors":[*"path":["products",0]*]}'
  - name: both at once
    query: '{ orders { id } products { price } }'
    expect: {status: 429, retry_after: [3400, 3600], body: '*"Subgraph errors redacted"*'}
