description: Without a schema, operations above a cost get a quota of their own.
policy:
  version: 1
  for_instance:
    expensive:
      when: {cost_above: 100}
      by: [caller]
      rules: [{requests: 1, per: 1h}]
steps:
  - query: '{ products(first: 10) { related(first: 10) { name } } }'
    repeat: 2
    expect: {status: {200: 1, 429: 1}, quota: expensive}
  - {name: exactly 100, query: '{ products(first: 10) { related(first: 9) { name } } }', repeat: 3}
