# yaml-language-server: $schema=policy.schema.json
#
# An example that runs as it is:
#
#   coprocessor check config/policy.yaml
#   coprocessor serve --config config/policy.yaml
#
# The running sidecar picks up edits within a second or two. docs/reference/policy.md describes every key.
version: 1

# Start with `shadow`, which counts and reports but refuses nothing.
mode: enforce

# The caller's id and tier come from the token that the router has validated. These are the defaults.
callers:
  # In most tokens `azp` names the app, so all users of one app are ONE caller and share its quota.
  # To give each user a quota instead, write:
  #   id: sub
  id: [{context: client_id}, azp, client_id, sub]
  tier: [{context: plan_tier}, tier]
  # To count the callers of one organisation together, with `by: [account]`, name its claim:
  # account: org_id
  # Callers without a token share one count. To tell them apart by address, say where the client stands
  # in X-Forwarded-For, counted from the right. That is 1 behind most load balancers, and 2 behind Google's:
  # trusted_proxies: 1

# With the supergraph, costs know which fields are lists, and follow @cost and @listSize.
# With the persisted-query manifest, quotas can name operations.
# graph:
#   schema: supergraph.graphql
#   persisted_queries: manifest.json

# The most that one request may ask for.
caps:
  depth: 15
  aliases: 30
  batch: 10
  cost: 20000

store:
  # `memory` suits one replica. For several, name a Valkey or Redis that they share:
  #   url: redis://127.0.0.1:6379
  # or, to keep a password out of this file:
  #   url: ${VALKEY_URL}
  url: memory
  # While the store is away: `open` admits, `local` gives each replica its share, `closed` refuses.
  on_failure: open

# Counted by each process for itself, so these hold whatever the store does.
for_instance:
  safety-valve:
    rules:
      - {requests: 5000, per: 1s}

# Counted by all replicas together.
for_environment:
  # Every quota that applies must have room, and so must every rule in it.
  callers:
    by: [caller]
    rules:
      - {requests: 600, per: 1m}
      - {cost: 50000, per: 1m}
    # The first override that matches replaces the rules above.
    overrides:
      - when: {tier: anonymous}
        rules:
          - {requests: 60, per: 1m}
          - {cost: 20000, per: 1m}
      - when: {tier: [pro, enterprise]}
        rules:
          - {requests: 6000, per: 1m}
          - {cost: 500000, per: 1m}

  expensive-operations:
    when: {cost_above: 1000}
    by: [caller]
    rules:
      - {requests: 20, per: 1m}

  # One sensitive field. Three aliases of it in one operation count three.
  invitations:
    when: {field: Mutation.sendInvitation}
    by: [caller]
    on_failure: closed
    rules:
      - {fields: 10, per: 1m}

  # What each subgraph can take, from all callers together.
  subgraphs:
    by: [subgraph]
    rules:
      - {fetches: 500, per: 1s}
    overrides:
      - when: {subgraph: legacy_pricing}
        rules:
          - {fetches: 50, per: 1s, algorithm: sliding_window}
