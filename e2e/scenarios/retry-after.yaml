description: A client that waits as long as Retry-After says is admitted.
policy:
  version: 1
  for_instance:
    callers:
      by: [caller]
      rules: [{requests: 2, per: 8s}]
callers:
  acme: {azp: acme}
steps:
  - as: acme
    query: &cheap '{ __typename }'
    repeat: 3
    parallel: true
    expect: {status: {200: 2, 429: 1}, code: RATE_LIMITED, retry_after: [1, 8]}
  - wait: retry_after
  - {as: acme, query: *cheap}
