description: A response that is smaller than the work behind it earns no refund.
policy:
  version: 1
  graph: {schema: ../graph/supergraph.graphql}
  cost: {refund: true, lists: {Mutation.placeOrder: {arguments: [product]}}}
  for_instance:
    callers:
      by: [caller]
      rules: [{cost: 1000, per: 1h}]
steps:
  - name: a size that stands for no list stays charged, 10 + 40
    query: 'mutation { placeOrder(product: "40") { id } }'
    fetches: [orders]
    data: {placeOrder: {id: '0'}}
  - {query: &cheap '{ __typename }', expect: {headers: {ratelimit: '"callers.cost.1h";r=949;t=*'}}}
  - name: so does a page whose list is not selected
    query: '{ shelf(first: 30) { total } }'
    fetches: [catalog]
    data: {shelf: {total: 1}}
  - {query: *cheap, expect: {headers: {ratelimit: '"callers.cost.1h";r=918;t=*'}}}
