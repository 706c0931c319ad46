description: A request refused at its plan gets its cost back, keeps its request charged, and frees its place.
skip_on: {hive: The router does not show its fetches to a coprocessor., proxy: It sees no query plan.}
policy:
  version: 1
  graph: {schema: ../graph/supergraph.graphql, reserve_from_plan: true}
  cost: {weights: {Query.rate: 70}}
  for_instance:
    weight:
      by: [caller]
      rules: [{cost: 200, per: 1h}]
    requests:
      by: [caller]
      rules: [{requests: 8, per: 1d}, {concurrent: 1, lease: 10m}]
    pricing:
      when: {subgraph: legacy_pricing}
      rules: [{fetches: 1, per: 1h}]
steps:
  - query: &rate '{ rate(currency: "EUR") }'
    fetches: [legacy_pricing]
    repeat: 4
    expect: {status: {200: 1, 429: 3}, quota: pricing, retry_after: [3400, 3600], calls: {legacy_pricing: 1}}
  - {query: &cheap '{ __typename }', expect: {headers: {ratelimit: '*"weight.cost.1h";r=129;*'}}}
  - name: nor does a plan that starts elsewhere run or cost anything
    query: '{ products(first: 10) { price } }'
    fetches: [catalog, {legacy_pricing: 10}]
    expect: {status: 429, calls: {}}
  - {query: *cheap, expect: {headers: {ratelimit: '*"weight.cost.1h";r=128;*'}}}
  - name: this spends the day's last request, so a retry must wait for that too
    query: *rate
    fetches: [legacy_pricing]
    expect: {status: 429, retry_after: [86200, 86400]}
