description: A hash alone is priced once the router has found its text, and nothing is charged twice.
skip_on: {hive: The router has no automatic persisted queries.}
policy:
  version: 1
  for_instance:
    requests:
      by: [caller]
      rules: [{requests: 10, per: 1h}]
    weight:
      by: [caller]
      rules: [{cost: 250, per: 1h}]
steps:
  - name: an unknown hash spends a request
    persisted: &hash cb15fd120e6a47def0588bb321781ad539f97c9050c1a6c541a7dbcdcfec082e
    expect: {code: PERSISTED_QUERY_NOT_FOUND, headers: {ratelimit: '*"requests.requests.1h";r=9;*'}}
  - persisted: *hash
    query: '{ products(first: 10) { related(first: 9) { name } } }'
    expect: {headers: {ratelimit: '*"weight.cost.1h";r=150;*'}}
  - persisted: *hash
    expect: {headers: {ratelimit: '*"weight.cost.1h";r=50;*'}}
  - persisted: *hash
    method: GET
    expect: {status: 429, code: RATE_LIMITED, quota: weight, retry_after: [3400, 3600], calls: {}}
  - name: four requests have been spent, the refused one too
    skip_on: {proxy: It knows the text at once and so spends nothing on a refusal.}
    query: '{ __typename }'
    repeat: 7
    expect: {status: {200: 6, 429: 1}, quota: requests}
