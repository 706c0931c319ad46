description: The places of requests that never finish come back when their leases expire.
policy:
  version: 1
  for_instance:
    in-flight:
      by: [caller]
      rules: [{concurrent: 2, lease: 8s}]
steps:
  - {query: '{ orders { id } }', fetches: [orders], repeat: 2, parallel: true, hold: orders}
  - {query: &cheap '{ __typename }', expect: {status: 429, quota: in-flight, retry_after: 1}}
  - wait: 8100ms
  - {query: *cheap}
  - release: orders
