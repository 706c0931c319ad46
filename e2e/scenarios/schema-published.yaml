description: A field that the router has newly published meets its quota from the first request, with no edit to the policy.
skip_on: {hive: The router does not send its supergraph., proxy: It asks for the schema once a minute.}
policy:
  version: 1
  graph: {schema: ../graph/supergraph.graphql, schema_from_router: true}
  for_instance:
    prices:
      when: {field: Product.price}
      by: [caller]
      rules: [{fields: 10, per: 1h}]
steps:
  - name: this request is still in flight when the schema changes
    query: '{ products(first: 2) { price } }'
    fetches: [catalog, {legacy_pricing: 2}]
    hold: legacy_pricing
    expect: {headers: {ratelimit: '"prices.fields.1h";r=8;t=*'}}
  - schema: ../graph/next-supergraph.graphql
  - name: only the new schema says that featured leads to products
    query: &featured '{ featured(first: 3) { price } }'
    fetches: [catalog, {legacy_pricing: 3}]
    expect: {headers: {ratelimit: '"prices.fields.1h";r=5;t=*'}}
  - release: legacy_pricing
  - query: *featured
    fetches: [catalog, {legacy_pricing: 3}]
    repeat: 2
    expect: {status: {200: 1, 429: 1}, quota: prices, calls: {catalog: 1, legacy_pricing: 1}}
