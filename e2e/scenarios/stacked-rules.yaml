description: Every rule must have room, a refusal spends from none of them, in either scope.
policy:
  version: 1
  store: {url: '${VALKEY_URL}'}
  for_instance:
    callers:
      by: [caller]
      rules: [{requests: 2, per: 1h}, {requests: 3, per: 1d}]
  for_environment:
    everyone:
      rules: [{requests: 5, per: 12h, algorithm: sliding_window}]
callers:
  greedy: {azp: greedy}
  acme: {azp: acme}
  globex: {azp: globex}
steps:
  - as: greedy
    query: &cheap '{ __typename }'
    repeat: 20
    expect:
      status: {200: 2, 429: 18}
      quota: callers
      retry_after: [3400, 3600]
      headers: {ratelimit-policy: '*"callers.requests.1h";q=2;w=3600*'}
  - {as: acme, query: *cheap, repeat: 2}
  - name: one place of the shared five is left
    as: globex
    query: *cheap
    repeat: 2
    expect: {status: {200: 1, 429: 1}, quota: everyone, retry_after: [43000, 43200]}
