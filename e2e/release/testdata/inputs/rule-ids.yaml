# Each quota has one of the things that a rule's ID or a count's subject is made from. The tests send the
# operation Names, which meets every condition here.
version: 1
store: {url: "${VALKEY_URL}", timeout: 20s}
callers: {trusted_proxies: 1, account: org}
graph: {schema: schema.graphql, persisted_queries: manifest.json}
for_environment:
  by-nothing: {rules: [{requests: 100, per: 366d}]}
  by-caller: {by: [caller], rules: [{requests: 100, per: 366d}]}
  by-tier: {by: [tier], rules: [{requests: 100, per: 366d}]}
  by-ip: {by: [ip], rules: [{requests: 100, per: 366d}]}
  by-operation: {by: [operation], rules: [{requests: 100, per: 366d}]}
  by-kind: {by: [kind], rules: [{requests: 100, per: 366d}]}
  by-claim: {by: [{claim: org}], rules: [{requests: 100, per: 366d}]}
  by-pointer: {by: [{claim: /app/plan}], rules: [{requests: 100, per: 366d}]}
  by-list: {by: [{claim: groups}], rules: [{requests: 100, per: 366d}]}
  by-several: {by: [tier, caller, {claim: org}], rules: [{requests: 100, per: 366d}]}
  by-subgraph: {by: [subgraph], rules: [{fetches: 100, per: 366d}]}
  by-account: {by: [account], rules: [{requests: 100, per: 366d}]}
  by-context: {by: [{context: plan_tier}], rules: [{requests: 100, per: 366d}]}
  by-argument: {when: {field: Query.products}, by: [{argument: first}], rules: [{fields: 100, per: 366d}]}
  when-account: {overrides: [{when: {account: "42"}, rules: [{requests: 100, per: 366d}]}]}
  when-scope: {overrides: [{when: {scope: read}, rules: [{requests: 100, per: 366d}]}]}
  when-context: {overrides: [{when: {context: {plan_tier: pro}}, rules: [{requests: 100, per: 366d}]}]}
  when-ip: {overrides: [{when: {ip: [203.0.113.0/24, "2001:db8::/32"]}, rules: [{requests: 100, per: 366d}]}]}
  when-not: {overrides: [{when: {not: {tier: free}}, rules: [{requests: 100, per: 366d}]}]}
  when-caller: {overrides: [{when: {caller: [other, acme]}, rules: [{requests: 100, per: 366d}]}]}
  when-tier: {overrides: [{when: {tier: [pro, free]}, rules: [{requests: 100, per: 366d}]}]}
  when-claims: {overrides: [{when: {claims: {org: 42, groups: [a, z]}}, rules: [{requests: 100, per: 366d}]}]}
  when-authenticated: {overrides: [{when: {authenticated: true}, rules: [{requests: 100, per: 366d}]}]}
  when-anonymous: {overrides: [{when: {authenticated: false}, rules: [{requests: 100, per: 366d}]}]}
  when-operation: {overrides: [{when: {operation: Names}, rules: [{requests: 100, per: 366d}]}]}
  when-persisted: {overrides: [{when: {persisted: true}, rules: [{requests: 100, per: 366d}]}]}
  when-kind: {overrides: [{when: {kind: [query, mutation]}, rules: [{requests: 100, per: 366d}]}]}
  when-field: {overrides: [{when: {field: [Query.products, Product.price]}, rules: [{requests: 100, per: 366d}]}]}
  when-cost: {overrides: [{when: {cost_above: 1}, rules: [{requests: 100, per: 366d}]}]}
  when-introspection: {overrides: [{when: {introspection: false}, rules: [{requests: 100, per: 366d}]}]}
  when-several: {overrides: [{when: {tier: pro, kind: query}, rules: [{requests: 100, per: 366d}]}]}
  when-subgraph: {overrides: [{when: {subgraph: catalog}, rules: [{fetches: 100, per: 366d}]}]}
  nested: {overrides: [{when: {tier: pro}, overrides: [{when: {caller: acme}, rules: [{requests: 100, per: 366d}]}]}]}
  units:
    when: {field: Product.price}
    rules:
      - {requests: 100, per: 1h, algorithm: sliding_window}
      - {requests: 100, per: 1d, algorithm: sliding_window}
      - {requests: 100, per: 300d, algorithm: token_bucket}
      - {cost: 1000, per: 366d}
      - {fields: 100, per: 366d}
      - {concurrent: 100, lease: 1h}
  fetch-units:
    rules:
      - {entities: 100, per: 366d}
      - {concurrent_fetches: 100, lease: 1h}
