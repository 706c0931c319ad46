# A policy that needs every stage.
version: 1
callers: {trusted_proxies: 1}
graph: {reserve_from_plan: true}
cost: {refund: true}
for_instance:
  addresses:
    by: [ip]
    rules: [{requests: 100, per: 1s}, {cost: 10000, per: 1s}, {concurrent: 10}]
  subgraphs:
    by: [subgraph]
    rules: [{fetches: 100, per: 1s}, {entities: 1000, per: 1s}, {concurrent_fetches: 10}]
