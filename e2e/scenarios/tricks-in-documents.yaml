description: With 50 left, no way of writing an operation that costs 100 gets it run.
policy:
  version: 1
  graph: {schema: ../graph/supergraph.graphql}
  for_instance:
    callers:
      by: [caller]
      rules: [{cost: 150, per: 1h}]
steps:
  - {query: '{ products(first: 10) { related(first: 9) { name } } }'}
  - name: a borrowed name
    query: 'query IntrospectionQuery { products(first: 10) { related(first: 9) { name } } }'
    expect: &refused {status: 429, code: RATE_LIMITED, calls: {}}
  - name: aliases that look like other fields
    query: '{ rate: products(first: 10) { name: related(first: 9) { id } } }'
    expect: *refused
  - name: split over aliases
    query: '{ a: products(first: 5) { related(first: 9) { name } } b: products(first: 5) { related(first: 9) { name } } }'
    expect: *refused
  - name: split over a batch
    skip_on: {hive: The router has no batches.}
    batch: [&half {query: '{ products(first: 5) { related(first: 9) { name } } }'}, *half]
    expect: *refused
  - name: fragments
    query: |
      { ...Root }
      fragment Root on Query { ... { products(first: 10) { ... on Named { ...More } } } }
      fragment More on Product { related(first: 9) { name } }
    expect: *refused
  - name: behind a cheap operation
    query: 'query A { __typename } query B { products(first: 10) { related(first: 9) { name } } }'
    operation_name: B
    expect: *refused
  - name: sizes in variables
    query: &sized 'query($a: Int = 10, $b: Int = 9) { products(first: $a) { related(first: $b) { name } } }'
    variables: {a: 10, b: 9}
    expect: *refused
  - {name: sizes in the variables' defaults, query: *sized, expect: *refused}
  - {name: variables in another case, query: *sized, variables: {A: 1, B: 1}, expect: *refused}
  - {name: a null size, query: *sized, variables: {a: null}, expect: *refused}
  - {name: a negative size, query: *sized, variables: {a: -10}, expect: *refused}
  - name: the schema's default size
    query: 'query($a: Int) { products(first: $a) { related(first: 9) { name } } }'
    expect: *refused
  - name: a negative size beside it
    query: '{ products(first: 10) { related(first: 9) { name } } credit: products(first: -1000) { name } }'
    expect: *refused
  - name: a skip that does not hold
    query: 'query($s: Boolean = true) { products(first: 10) @skip(if: $s) { related(first: 9) { name } } }'
    variables: {s: false}
    expect: *refused
  - name: a fragment skipped in one place only
    query: '{ ...F @skip(if: true) ...F } fragment F on Query { products(first: 10) { related(first: 9) { name } } }'
    expect: *refused
  - name: a comment ended by a bare carriage return
    query: "{ __typename # note\r products(first: 10) { related(first: 9) { name } }\n}"
    skip_on: {proxy: It refuses what servers read differently.}
    expect: *refused
  - name: a string that looks like a comment
    query: '{ a: product(id: "\"#") { id } b: product(id: """\"""#""") { id } products(first: 10) { related(first: 9) { name } } }'
    expect: *refused
  - name: sizes that overflow
    query: '{ products(first: 2147483647) { related(first: 2147483647) { related(first: 2147483647) { name } } } }'
    expect: {status: 403, code: QUOTA_TOO_SMALL, calls: {}}
  - name: none of them changed the balance
    query: '{ __typename }'
    expect: {headers: {ratelimit: '"callers.cost.1h";r=49;t=*'}}
