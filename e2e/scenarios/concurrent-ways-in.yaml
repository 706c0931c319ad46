description: A batch, a hash and a deferred query each give back every place that they took.
needs_router: true
skip_on: {hive: The router has no batches.}
policy:
  version: 1
  store: {url: '${VALKEY_URL}'}
  for_environment:
    in-flight:
      by: [caller]
      rules: [{concurrent: 2, lease: 10m}]
    queries-in-flight:
      when: {kind: query}
      by: [caller]
      rules: [{concurrent: 2, lease: 10m}]
steps:
  - {batch: &pair [&names {query: '{ products { name } }'}, {query: '{ orders { id } }'}], hold: orders}
  - {batch: *pair, expect: {status: 429, retry_after: 1, calls: {}}}
  - release: orders
  - {batch: *pair, repeat: 3}
  - {name: an entry that is invalid, batch: [{query: '{ nothing }'}, *names], repeat: 3, expect: {status: 400}, skip_on: {proxy: Servers differ on the status.}}
  - {persisted: &hash cb15fd120e6a47def0588bb321781ad539f97c9050c1a6c541a7dbcdcfec082e, query: '{ products(first: 10) { related(first: 9) { name } } }'}
  - {persisted: *hash, repeat: 3}
  - {batch: [*names, {persisted: *hash}], repeat: 3}
  - {persisted: *hash, headers: &multipart {accept: multipart/mixed;deferSpec=20220824}, repeat: 3, skip_on: &no-defer {proxy: Its test servers have no @defer.}}
  - {query: '{ products { name ... @defer { price } } }', headers: *multipart, repeat: 3, skip_on: *no-defer}
  - {name: nothing is left to defer, query: '{ products { name ... @defer(if: false) { price } } }', headers: *multipart, repeat: 3, skip_on: *no-defer}
  - {name: the word alone, query: 'query deferred { nothing }', headers: *multipart, repeat: 3, expect: {status: 400}, skip_on: *no-defer}
  - {query: 'query deferred { __typename }', headers: *multipart, repeat: 3, skip_on: *no-defer}
  - {body: ['{"query":"{ orders { id } }"}', 255], repeat: 3, skip_on: {proxy: It refuses what servers read differently.}}
  - {name: both places are free, batch: *pair}
