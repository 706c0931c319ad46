description: While the store is away each quota fails as it chose to, and per-process quotas hold.
policy:
  version: 1
  store: {url: '${VALKEY_URL}'}
  for_instance:
    safety-valve:
      by: [caller]
      rules: [{requests: 4, per: 1h}]
  for_environment:
    callers:
      when: {caller: acme}
      rules: [{requests: 1, per: 1h}]
    partners:
      when: {caller: globex}
      on_failure: local
      rules: [{requests: 2, per: 1h}]
    login:
      when: {field: Mutation.login}
      on_failure: closed
      rules: [{fields: 5, per: 1h}]
callers:
  acme: {azp: acme}
  globex: {azp: globex}
steps:
  - {query: &login 'mutation { login(password: "x") }', fetches: [orders]}
  - store: down
  - {as: acme, query: &names '{ products { name } }', repeat: 5, expect: {status: {200: 4, 429: 1}, quota: safety-valve}}
  - {as: globex, query: *names, repeat: 3, expect: {status: {200: 2, 429: 1}, quota: partners}}
  - {query: *login, fetches: [orders], expect: {status: 503, code: QUOTA_UNAVAILABLE, retry_after: [1, 5], calls: {}}}
