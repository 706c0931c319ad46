description: A policy that reads only the context gets its callers and tiers from the Rhai module.
needs_router: true
skip_on: {hive: The router runs no Rhai script., proxy: There is no context.}
policy:
  version: 1
  callers:
    id: [{context: client_id}]
    tier: [{context: plan_tier}]
  for_instance:
    callers:
      by: [caller]
      rules: [{requests: 1, per: 1h}]
      overrides:
        - when: {caller: '9007199254740993', tier: pro}
          rules: [{requests: 3, per: 1h}]
        - when: {tier: pro}
          rules: [{requests: 2, per: 1h}]
callers:
  acme: {azp: acme, tier: pro}
  numbered: {azp: 9007199254740993, tier: pro}
  untiered: {azp: hobby-app}
  odd: {azp: {name: acme}, tier: [pro]}
steps:
  - {as: acme, query: &cheap '{ __typename }', repeat: 4, expect: {status: {200: 2, 429: 2}}}
  - {as: numbered, query: *cheap, repeat: 4, expect: {status: {200: 3, 429: 1}}}
  - {as: untiered, query: *cheap, repeat: 2, expect: {status: {200: 1, 429: 1}}}
  - {query: *cheap}
  - {name: claims that are no id leave the caller anonymous, as: odd, query: *cheap, expect: {status: 429}}
