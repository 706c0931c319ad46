description: Requests that share one refused fetch all get 429 and Retry-After.
needs_router: true
skip_on: {hive: The router does not show its fetches to a coprocessor., proxy: It needs Apollo Router.}
policy:
  version: 1
  for_instance:
    pricing:
      when: {subgraph: legacy_pricing}
      rules: [{fetches: 1, per: 1h}]
steps:
  - {query: &prices '{ products { price } }'}
  - name: they leave catalog together, so all but one follow another's fetch
    query: *prices
    repeat: 12
    parallel: true
    identical: true
    hold: catalog
    expect: {status: 429, code: RATE_LIMITED, quota: pricing, retry_after: [3400, 3600]}
  - release: catalog
