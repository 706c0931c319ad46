description: However oddly a request is encoded, the router either rejects it or runs what was charged, here 100.
needs_router: true
skip_on: {hive: It depends on how Apollo Router reads a body., proxy: It refuses what servers read differently.}
policy:
  version: 1
  graph: {schema: ../graph/supergraph.graphql}
  for_instance:
    callers:
      by: [caller]
      rules: [{cost: 10000, per: 1h}]
steps:
  - name: text after the object
    body: '{"query":"{ products(first: 10) { related(first: 9) { name } } }"} and more'
    expect: {headers: {ratelimit: '"callers.cost.1h";r=9900;t=*'}, calls: {catalog: 1}}
  - name: a second object
    body: '{"query":"{ products(first: 10) { related(first: 9) { name } } }"}{"query":"{ __typename }"}'
    expect: {headers: {ratelimit: '"callers.cost.1h";r=9800;t=*'}, calls: {catalog: 1}}
  - name: a byte that is not UTF-8, after the object
    body: ['{"query":"{ products(first: 10) { related(first: 9) { name } } }"}', 255]
    expect: {headers: {ratelimit: '"callers.cost.1h";r=9700;t=*'}, calls: {catalog: 1}}
  - name: a byte that is not UTF-8, under an unknown key
    body: ['{"note":"', 255, '","query":"{ products(first: 10) { related(first: 9) { name } } }"}']
    expect: {headers: {ratelimit: '"callers.cost.1h";r=9600;t=*'}, calls: {catalog: 1}}
  - name: query twice in an entry of a batch
    body: '[{"query":"{ __typename }","query":"{ products(first: 10) { related(first: 9) { name } } }"}]'
    expect: {headers: {ratelimit: '"callers.cost.1h";r=9500;t=*'}, calls: {catalog: 1}}
  - name: Query after query
    body: '{"query":"{ products(first: 10) { related(first: 9) { name } } }","Query":"{ __typename }"}'
    expect: {headers: {ratelimit: '"callers.cost.1h";r=9400;t=*'}, calls: {catalog: 1}}
  - name: Query before query
    body: '{"Query":"{ __typename }","query":"{ products(first: 10) { related(first: 9) { name } } }"}'
    expect: {headers: {ratelimit: '"callers.cost.1h";r=9300;t=*'}, calls: {catalog: 1}}
  - name: an escape in the key
    body: '{"\u0071uery":"{ products(first: 10) { related(first: 9) { name } } }"}'
    expect: {headers: {ratelimit: '"callers.cost.1h";r=9200;t=*'}, calls: {catalog: 1}}
  - name: escapes in the document
    body: '{"query":"{ __typename #\u000d products(first: 1\u0030) { related(first: 9) { name } } }"}'
    expect: {headers: {ratelimit: '"callers.cost.1h";r=9100;t=*'}, calls: {catalog: 1}}
  - name: query inside another key
    body: '{"extensions":{"query":"{ __typename }"},"query":"{ products(first: 10) { related(first: 9) { name } } }"}'
    expect: {headers: {ratelimit: '"callers.cost.1h";r=9000;t=*'}, calls: {catalog: 1}}
  - name: a variable twice
    body: '{"query":"query($n: Int = 1) { products(first: $n) { related(first: 9) { name } } }","variables":{"n":1,"n":10}}'
    expect: {headers: {ratelimit: '"callers.cost.1h";r=8900;t=*'}, calls: {catalog: 1}}
  - name: an escape in a variable's name
    body: '{"query":"query($n: Int = 1) { products(first: $n) { related(first: 9) { name } } }","variables":{"n":1,"\u006e":10}}'
    expect: {headers: {ratelimit: '"callers.cost.1h";r=8800;t=*'}, calls: {catalog: 1}}
  - name: Variables after variables
    body: '{"query":"query($n: Int = 1) { products(first: $n) { related(first: 9) { name } } }","variables":{"n":10},"Variables":{"n":1}}'
    expect: {headers: {ratelimit: '"callers.cost.1h";r=8700;t=*'}, calls: {catalog: 1}}
  - name: variables twice in an entry of a batch
    body: '[{"query":"query($n: Int = 1) { products(first: $n) { related(first: 9) { name } } }","variables":{"n":1},"variables":{"n":10}}]'
    expect: {headers: {ratelimit: '"callers.cost.1h";r=8600;t=*'}, calls: {catalog: 1}}
  - name: operationName in two cases
    body: '{"query":"query A { __typename } query B { products(first: 10) { related(first: 9) { name } } }","operationName":"B","operationname":"A"}'
    expect: {headers: {ratelimit: '"callers.cost.1h";r=8500;t=*'}, calls: {catalog: 1}}
  - name: GET with query twice
    method: GET
    query_string: 'query=%7B+__typename+%7D&query=%7B+products(first:+10)+%7B+related(first:+9)+%7B+name+%7D+%7D+%7D'
    expect: {headers: {ratelimit: '"callers.cost.1h";r=8400;t=*'}, calls: {catalog: 1}}
  - name: GET with an escape in the key
    method: GET
    query_string: 'query=%7B+__typename+%7D&%71uery=%7B+products(first:+10)+%7B+related(first:+9)+%7B+name+%7D+%7D+%7D'
    expect: {headers: {ratelimit: '"callers.cost.1h";r=8300;t=*'}, calls: {catalog: 1}}
  - name: GET with a bare semicolon
    method: GET
    query_string: 'query=%7B+products(first:+10)+%7B+related(first:+9)+%7B+name+%7D+%7D+%7D&note=;query=%7B+__typename+%7D'
    expect: {headers: {ratelimit: '"callers.cost.1h";r=8200;t=*'}, calls: {catalog: 1}}
  - name: GET with a bad escape in another parameter
    method: GET
    query_string: 'note=%zz&query=%7B+products(first:+10)+%7B+related(first:+9)+%7B+name+%7D+%7D+%7D'
    expect: {headers: {ratelimit: '"callers.cost.1h";r=8100;t=*'}, calls: {catalog: 1}}
  - name: GET with variables twice
    method: GET
    query_string: 'query=query($n:+Int+%3D+1)+%7B+products(first:+$n)+%7B+related(first:+9)+%7B+name+%7D+%7D+%7D&variables=%7B%22n%22%3A1%7D&variables=%7B%22n%22%3A10%7D'
    expect: {headers: {ratelimit: '"callers.cost.1h";r=8000;t=*'}, calls: {catalog: 1}}
  - name: GET with a body
    method: GET
    query: &expensive '{ products(first: 10) { related(first: 9) { name } } }'
    body: '{"query":"{ __typename }"}'
    expect: {headers: {ratelimit: '"callers.cost.1h";r=7900;t=*'}, calls: {catalog: 1}}
  - name: POST with a query string
    query: *expensive
    query_string: 'query=%7B+__typename+%7D'
    expect: {headers: {ratelimit: '"callers.cost.1h";r=7800;t=*'}, calls: {catalog: 1}}
  - name: an id that is no hash, beside the text
    query: *expensive
    persisted: anything
    expect: {headers: {ratelimit: '"callers.cost.1h";r=7700;t=*'}, calls: {catalog: 1}}
  - name: query twice
    body: '{"query":"{ __typename }","query":"{ products(first: 10) { related(first: 9) { name } } }"}'
    expect: &rejected {status: 400, calls: {}}
  - name: an Int as 10.0
    body: '{"query":"query($n: Int = 1) { products(first: $n) { related(first: 9) { name } } }","variables":{"n":10.0}}'
    expect: *rejected
  - name: an Int as 1e1
    body: '{"query":"query($n: Int = 1) { products(first: $n) { related(first: 9) { name } } }","variables":{"n":1e1}}'
    expect: *rejected
  - name: an Int as "10"
    body: '{"query":"query($n: Int = 1) { products(first: $n) { related(first: 9) { name } } }","variables":{"n":"10"}}'
    expect: *rejected
  - name: variables as a string
    body: '{"query":"query($n: Int = 1) { products(first: $n) { related(first: 9) { name } } }","variables":"{\"n\":10}"}'
    expect: *rejected
  - name: a byte order mark
    body: [239, 187, 191, '{"query":"{ products(first: 10) { related(first: 9) { name } } }"}']
    expect: *rejected
  - name: an empty batch
    body: '[]'
    expect: *rejected
  - name: text after a batch
    body: '[{"query":"{ products(first: 10) { related(first: 9) { name } } }"}] and more'
    expect: *rejected
  - name: a batch with a byte that is not UTF-8
    body: ['[{"note":"', 255, '","query":"{ products(first: 10) { related(first: 9) { name } } }"},{"query":"{ products(first: 10) { related(first: 9) { name } } }"}]']
    expect: *rejected
  - name: an empty operation name
    query: *expensive
    operation_name: ''
    expect: *rejected
