description: Routers on two versions of the schema share one sidecar, which prices each request by its own router's version.
skip_on: {hive: The router does not send its supergraph., proxy: It asks for the schema once a minute.}
replicas: 2
shared_sidecar: true
policy:
  version: 1
  graph: {schema_from_router: true}
  responses: {cost: header}
  for_instance:
    callers:
      by: [caller]
      rules: [{cost: 120, per: 1h}]
steps:
  - {schema: ../graph/supergraph.graphql, replica: 1}
  - &old {replica: 1, query: &price '{ product(id: "1") { price } }', expect: {headers: {query-cost: '6'}}}
  - {schema: ../graph/next-supergraph.graphql, replica: 2}
  - &new {replica: 2, query: *price, expect: {headers: {query-cost: '21'}}}
  - *old
  - *new
  - {replica: 1, batch: [{query: *price}, {query: *price}], expect: {headers: {query-cost: '12'}}}
  - name: the rollout ends, and both versions have spent from one count
    schema: ../graph/next-supergraph.graphql
    replica: 1
  - {replica: 1, query: *price, expect: {headers: {query-cost: '21', ratelimit: '"callers.cost.1h";r=33;t=*'}}}
  - {query: *price, repeat: 2, expect: {status: {200: 1, 429: 1}, quota: callers}}
