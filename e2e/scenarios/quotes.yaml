description: A quote gives an operation's price and the refusal that it would get. It spends nothing, and never reaches a subgraph.
policy:
  version: 1
  store: {url: '${VALKEY_URL}'}
  graph: {schema: ../graph/supergraph.graphql}
  responses: {quotes: true}
  caps: {cost: 500}
  for_environment:
    callers:
      by: [caller]
      rules: [{cost: 30, per: 1h}]
steps:
  - query: &cheap '{ __typename }'
    extensions: &quote-an-order {quote: {query: &order 'mutation { placeOrder(product: "1") { id } }'}}
    expect:
      extensions: {quote: {estimated: 11, code: null}, cost: null}
      headers: {ratelimit: '"callers.cost.1h";r=29;t=*'}
      calls: {}
  - {query: *cheap, method: GET, extensions: *quote-an-order, expect: {extensions: {quote: {estimated: 11}}, calls: {}}}
  - name: beside an operation that runs
    query: '{ products(first: 1) { name } }'
    fetches: [catalog]
    extensions: *quote-an-order
    expect: {extensions: {quote: {estimated: 11}}, calls: {catalog: 1}}
  - query: *cheap
    extensions: {quote: {query: &page 'query($size: Int) { products(first: $size) { name } }', variables: {size: 31}}}
    expect: {extensions: {quote: {estimated: 31, code: QUOTA_TOO_SMALL}}}
  - query: *cheap
    extensions: {quote: {query: *page, variables: {size: 501}}}
    expect: {extensions: {quote: {estimated: 501, code: OPERATION_TOO_LARGE}}}
  - name: a bad quote does not fail its request
    query: *cheap
    extensions: {quote: {query: '{ products {'}}
    expect: {extensions: {quote: {estimated: null, code: OPERATION_UNREADABLE}}}
  - name: any entry of a batch may carry the quote
    stop_on: {hive: The router has no batches.}
    batch: [{query: *cheap}, &quoting {query: *cheap, extensions: *quote-an-order}]
    expect: {extensions: [{quote: null}, {quote: {estimated: 11}}], calls: {}}
  - {name: but only one is answered, batch: [*quoting, *quoting], expect: {extensions: [{quote: {estimated: 11}}, {quote: null}], calls: {}}}
  - {query: *order, fetches: [orders], expect: {headers: {ratelimit: '"callers.cost.1h";r=9;t=*'}, extensions: {quote: null}}}
  - {query: *cheap, extensions: *quote-an-order, expect: {extensions: {quote: {estimated: 11, code: RATE_LIMITED}}, calls: {}}}
  - persisted: &hash 26880960162b3587f22ebdc8bc4084ef85ad17a4149ce85c4ca05ebfabbc33b4
    query: 'query Names { products(first: 2) { name } }'
    fetches: [catalog]
  - name: beside a hash alone
    persisted: *hash
    fetches: [catalog]
    extensions: *quote-an-order
    expect: {extensions: {quote: {estimated: 11, code: RATE_LIMITED}}, calls: {catalog: 1}}
  - {name: the quote was true, query: *order, expect: {status: 429, code: RATE_LIMITED, calls: {}}}
