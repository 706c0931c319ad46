description: Mutations and introspection have quotas of their own, which other queries do not spend.
policy:
  version: 1
  for_instance:
    writes:
      when: {kind: mutation}
      rules: [{requests: 1, per: 1h}]
    introspection:
      when: {introspection: true}
      rules: [{requests: 1, per: 1h}]
steps:
  - {query: 'mutation { placeOrder(product: "1") { id } }', repeat: 2, expect: {status: {200: 1, 429: 1}, quota: writes}}
  - query: &both 'query Read { orders { id } } mutation Write { placeOrder(product: "1") { id } }'
    operation_name: Write
    expect: {status: 429, quota: writes, calls: {}}
  - {query: *both, operation_name: Read, repeat: 2}
  - {query: '{ __typename }'}
  - {query: '{ __schema { types { name } } }', expect: &introspection {status: 429, quota: introspection}}
  - {query: '{ ...Hidden } fragment Hidden on Query { products: __schema { types { name } } }', expect: *introspection}
  - {name: an ordinary field does not hide it, query: '{ orders { id } __schema { types { name } } }', expect: *introspection}
  - {name: a name is not introspection, query: 'query IntrospectionQuery { __typename orders { id } }'}
