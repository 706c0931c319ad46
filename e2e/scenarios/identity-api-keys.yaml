description: A script checks an API key and names its holder in the context. Each key is a caller, and keys share their account's limit.
needs_router: true
skip_on: {hive: The router runs no Rhai script., proxy: There is no context.}
rhai: scripts/api-keys.rhai
policy:
  version: 1
  callers:
    id: [{context: key_id}, sub]
    account: [{context: key_account}, org_id]
  for_instance:
    keys:
      by: [caller]
      rules: [{requests: 1000, per: 1h}]
    accounts:
      by: [account]
      rules: [{requests: 5000, per: 1h}]
callers:
  member: {sub: user-1, org_id: acme}
steps:
  - {headers: {x-api-key: example-key-1}, query: &cheap '{ __typename }', repeat: 2, expect: {headers: {ratelimit: '"keys*;r=998;*"accounts*;r=4998;*'}}}
  - {headers: {x-api-key: example-key-2}, query: *cheap, expect: {headers: {ratelimit: '"keys*;r=999;*"accounts*;r=4997;*'}}}
  - {name: a token of the same account, as: member, query: *cheap, expect: {headers: {ratelimit: '"keys*;r=999;*"accounts*;r=4996;*'}}}
  - {name: an invented key gets no count, headers: {x-api-key: invented}, query: '{ orders { id } }', expect: {status: 401, calls: {}}}
  - name: headers do not set the context, so this caller is anonymous
    headers: {key_id: acme-web, key_account: acme}
    query: *cheap
    expect: {headers: {ratelimit: '"keys*;r=999;*"accounts*;r=4999;*'}}
