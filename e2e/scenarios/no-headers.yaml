description: With quota headers off, a refusal still says how long to wait.
policy:
  version: 1
  responses: {headers: none}
  for_instance:
    callers:
      by: [caller]
      rules: [{requests: 1, per: 1h}]
steps:
  - {query: &cheap '{ __typename }', expect: {headers: &none {ratelimit: null, ratelimit-policy: null}}}
  - {query: *cheap, expect: {status: 429, retry_after: [3400, 3600], headers: *none}}
