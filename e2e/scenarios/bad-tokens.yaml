description: A token that the router rejects spends nobody's quota.
needs_router: true
skip_on: {hive: It expects the statuses with which Apollo Router rejects a token., proxy: It rejects no token.}
policy:
  version: 1
  for_instance:
    callers:
      by: [caller]
      rules: [{requests: 1, per: 1h}]
callers:
  expired: {azp: acme, exp: 1000000000}
  elsewhere: {azp: acme, aud: another-api}
  acme: {azp: acme}
steps:
  - {as: expired, query: &cheap '{ __typename }', expect: {status: 401}}
  - {as: elsewhere, query: *cheap, expect: {status: 401}}
  - {query: *cheap, headers: {authorization: Bearer nonsense}, expect: {status: 400}}
  - {as: acme, query: *cheap}
  - {query: *cheap}
