description: A field is counted once for each use, through aliases, fragments, batches and enclosing lists.
policy:
  version: 1
  graph: {schema: ../graph/supergraph.graphql}
  for_instance:
    login:
      when: {field: Mutation.login}
      by: [caller]
      rules: [{fields: 6, per: 1h}]
    prices:
      when: {field: Product.price}
      by: [caller]
      rules: [{fields: 30, per: 1h}]
steps:
  - query: 'mutation { a: login(password: "1") b: login(password: "2") ...More } fragment More on Mutation { c: login(password: "3") }'
    expect: {headers: {ratelimit: '"login.fields.1h";r=3;t=*'}}
  - query: 'mutation { a: login(password: "4") b: login(password: "5") @skip(if: true) }'
    expect: {headers: {ratelimit: '"login.fields.1h";r=2;t=*'}}
  - batch: [&login {query: 'mutation { login(password: "6") }'}, *login, *login]
    expect: {status: 429, quota: login, calls: {}}
    skip_on: {hive: The router has no batches.}
  - {batch: [*login, *login], stop_on: {hive: The router has no batches.}}
  - {query: 'mutation { login: placeOrder(product: "1") { id } }'}
  - query: '{ products(first: 5) { related(first: 4) { price } } }'
    repeat: 2
    expect: {status: {200: 1, 429: 1}, quota: prices, headers: {ratelimit: '"prices.fields.1h";r=10;t=*'}}
