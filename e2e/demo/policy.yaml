# yaml-language-server: $schema=../../config/policy.schema.json
#
# The policy of `make demo` and e2e/compose.yaml, with limits low enough to reach by hand.
version: 1

graph:
  schema: ../graph/supergraph.graphql

callers: {account: org}

caps: {depth: 10, cost: 5000}

accounts: {records: true, grants: true, history: 400d}

store:
  url: ${VALKEY_URL}

for_environment:
  callers:
    by: [caller]
    rules: [{requests: 5, per: 10s, algorithm: sliding_window}]
    overrides:
      - when: {tier: pro}
        rules: [{requests: 1000, per: 10s}, {cost: 20000, per: 10s}]
      - when: {tier: [team, enterprise]}
        rules: [{requests: 30, per: 10s}]

  pricing:
    when: {subgraph: legacy_pricing}
    rules: [{fetches: 3, per: 10s, algorithm: sliding_window}]

  # The made-up customers whose traffic fills the console are on these two plans.
  allowance:
    when: {tier: [team, enterprise]}
    by: [account]
    rules: [{cost: 50000, per: 1mo}]
    overrides:
      - when: {tier: enterprise}
        rules: [{cost: 500000, per: 1mo}]
