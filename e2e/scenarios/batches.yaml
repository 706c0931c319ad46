description: A batch counts each of its operations, and is admitted or refused whole.
skip_on: {hive: The router has no batches.}
policy:
  version: 1
  caps: {batch: 4}
  for_instance:
    callers:
      by: [caller]
      rules: [{requests: 3, per: 1h}]
steps:
  - batch: [&names {query: '{ products { name } }', fetches: [catalog]}, {query: '{ orders { id } }', fetches: [orders]}]
    expect: {headers: {ratelimit: '"callers.requests.1h";r=1;t=*'}, calls: {catalog: 1, orders: 1}}
  - batch: [*names, *names]
    expect: {status: 429, code: RATE_LIMITED, retry_after: [3400, 3600], calls: {}}
  - name: more than the limit can never fit
    batch: [*names, *names, *names, *names]
    expect: {status: 403, code: QUOTA_TOO_SMALL, headers: {retry-after: null}, calls: {}}
  - batch: [*names, *names, *names, *names, *names]
    expect: {status: 400, code: OPERATION_TOO_LARGE, calls: {}}
  - {query: '{ products { name } }', method: GET}
  - {query: '{ products { name } }', method: GET, expect: {status: 429}}
