description: No way of writing an operation gets more than its price, or past a cap.
policy:
  version: 1
  graph: {schema: ../graph/supergraph.graphql}
  caps: {cost: 100, root_fields: 3}
  cost: {lists: {Query.search: {size: 5}}}
  responses: {cost: header}
  for_instance:
    orders:
      when: {field: Mutation.placeOrder}
      by: [caller]
      rules: [{fields: 1, per: 1h}]
steps:
  - name: an assumed size is the least that a list costs
    query: '{ search(first: 2) { __typename } }'
    expect: {headers: {query-cost: '5'}}
  - name: and not the most
    query: '{ search(first: 101) { __typename } }'
    expect: &too-large {status: 400, code: OPERATION_TOO_LARGE, calls: {}}
  - name: root fields in fragments
    query: '{ ... { a: orders { id } b: orders { id } } ...More } fragment More on Query { c: orders { id } d: orders { id } }'
    expect: *too-large
  - name: an empty page is still an object
    query: '{ shelf(first: 0) { total } again: shelf(first: 0) { total } }'
    expect: {headers: {query-cost: '2'}}
  - name: literal conditions under a variable one, which the planner strips
    query: |
      mutation($quiet: Boolean!) {
        ... @skip(if: $quiet) {
          first: placeOrder(product: "1") { id }
          second: placeOrder(product: "2") @include(if: false) { id }
        }
      }
    variables: {quiet: false}
    expect: {status: 403, code: QUOTA_TOO_SMALL, calls: {}}
