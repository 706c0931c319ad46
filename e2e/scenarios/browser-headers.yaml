description: Browsers may read the quota headers of admitted and refused requests, here in the X-RateLimit style.
needs_router: true
policy:
  version: 1
  responses: {headers: x-ratelimit}
  for_instance:
    callers:
      by: [caller]
      rules: [{requests: 1, per: 1h}]
steps:
  - query: &cheap '{ __typename }'
    headers: &browser {origin: 'https://studio.apollographql.com'}
    expect:
      headers:
        x-ratelimit-limit: '1'
        x-ratelimit-remaining: '0'
        x-ratelimit-reset: '*'
        ratelimit: null
        access-control-expose-headers: '*x-ratelimit-limit*x-ratelimit-remaining*x-ratelimit-reset*'
  - query: *cheap
    headers: *browser
    expect:
      status: 429
      headers:
        content-type: application/json*
        x-ratelimit-remaining: '0'
        access-control-allow-origin: https://studio.apollographql.com
        access-control-expose-headers: '*retry-after*'
