description: An operation at a cap runs, and one past it is refused before it spends anything.
policy:
  version: 1
  caps: {depth: 3, height: 6, aliases: 2, root_fields: 3, cost: 500}
  for_instance:
    callers:
      by: [caller]
      rules: [{requests: 100, per: 1h}]
steps:
  - {query: '{ products { related { name } } }'}
  - name: depth
    query: '{ products { related { ...Deep } } } fragment Deep on Product { related { name } }'
    expect: &too-large {status: 400, code: OPERATION_TOO_LARGE, headers: {retry-after: null}, calls: {}}
  - {query: '{ products { id name price related { id } } }'}
  - {name: height, query: '{ products { id name price related { id name } } }', expect: *too-large}
  - {query: '{ products { a: name b: name } }'}
  - {name: aliases, query: '{ products { a: name b: name c: name } }', expect: *too-large}
  - {query: '{ orders { id } shelf { total } rate(currency: "EUR") }'}
  - {name: root fields, query: '{ orders { id } shelf { total } rate(currency: "EUR") __typename }', expect: *too-large}
  - {name: cost, query: &page 'query Page($size: Int) { products(first: $size) { name } }', variables: {size: 501}, expect: *too-large}
  - {name: one entry of a batch, batch: [{query: '{ __typename }'}, {query: *page, variables: {size: 501}}], expect: *too-large, skip_on: {hive: The router has no batches.}}
  - {query: *page, variables: {size: 500}, expect: {headers: {ratelimit: '"callers.requests.1h";r=95;t=*'}}}
