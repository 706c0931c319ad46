description: A connector's fetches count under its subgraph's name.
needs_router: true
skip_on: {hive: The router does not show its fetches to a coprocessor.}
policy:
  version: 1
  for_instance:
    shipping:
      when: {subgraph: shipping}
      rules: [{fetches: 3, per: 1h}, {concurrent_fetches: 1, lease: 10m}]
steps:
  - {query: &carriers '{ carriers { name } }', fetches: [shipping], hold: shipping}
  - {query: *carriers, expect: {status: 429, code: RATE_LIMITED, quota: shipping, retry_after: 1, calls: {}}}
  - release: shipping
  - query: *carriers
    repeat: 3
    expect: {status: {200: 2, 429: 1}, code: RATE_LIMITED, quota: shipping, retry_after: [3400, 3600], calls: {shipping: 2}}
  - {query: '{ products { name } }'}
