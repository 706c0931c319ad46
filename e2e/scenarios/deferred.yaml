description: A fetch refused after the first chunk has left is an error in the stream, and the stream holds its place to the end.
needs_router: true
skip_on: {hive: The router has no @defer., proxy: It passes the parts of a response on unread.}
policy:
  version: 1
  for_instance:
    in-flight:
      by: [caller]
      rules: [{concurrent: 1, lease: 10m}]
    pricing:
      when: {subgraph: legacy_pricing}
      rules: [{fetches: 1, per: 1h}]
steps:
  - query: &deferred '{ products { name ... @defer { price } } }'
    headers: &multipart {accept: multipart/mixed;deferSpec=20220824}
    hold: legacy_pricing
    expect: {body: '*"name":"name"*"incremental"*"price":1*', calls: {catalog: 1, legacy_pricing: 1}}
  - {query: &names '{ products { name } }', expect: {status: 429, quota: in-flight}}
  - release: legacy_pricing
  - query: *deferred
    headers: *multipart
    expect:
      status: 200
      code: RATE_LIMITED
      quota: pricing
      retry_after: [3400, 3600]
      body: '*"name":"name"*"hasNext":true*RATE_LIMITED*'
      calls: {catalog: 1}
  - {query: *names}
