description: When several rules are broken, Retry-After is the longest of their waits.
policy:
  version: 1
  store: {url: '${VALKEY_URL}'}
  for_environment:
    callers:
      by: [caller]
      rules:
        - {requests: 2, per: 1h}
        - {requests: 12, per: 1d, algorithm: token_bucket, burst: 2}
steps:
  - query: '{ __typename }'
    repeat: 3
    expect: {status: {200: 2, 429: 1}, code: RATE_LIMITED, retry_after: [7000, 7200]}
