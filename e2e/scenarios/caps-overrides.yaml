description: The first override of the caps that matches changes those that it names, and no others.
policy:
  version: 1
  caps:
    depth: 2
    aliases: 1
    batch: 1
    overrides:
      - {when: {tier: internal}, depth: unlimited, batch: 2}
      - {when: {authenticated: true}, depth: 3, aliases: 2}
callers:
  staff: {azp: console, tier: internal}
  customer: {azp: acme, tier: pro}
steps:
  - {query: &three '{ products { related { name } } }', expect: &too-large {status: 400, code: OPERATION_TOO_LARGE, calls: {}}}
  - {as: customer, query: *three}
  - {as: customer, query: &four '{ shelf { nodes { related { name } } } }', expect: *too-large}
  - {as: staff, query: *four}
  - {as: customer, query: &aliases '{ products { a: name b: name } }'}
  - {name: the second override is not added to the first, as: staff, query: *aliases, expect: *too-large}
  - {as: staff, batch: &pair [{query: *three}, {query: *three}], stop_on: {hive: The router has no batches.}}
  - {as: customer, batch: *pair, expect: *too-large}
