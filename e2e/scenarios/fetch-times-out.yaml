description: A fetch that the router gives up on has no response stage, and still frees its place.
needs_router: true
skip_on: {hive: The router does not show its fetches to a coprocessor., proxy: It needs Apollo Router.}
router:
  traffic_shaping: {subgraphs: {orders: {timeout: 2s}}}
policy:
  version: 1
  for_instance:
    fetches:
      rules: [{concurrent_fetches: 1, lease: 10m}]
steps:
  - {query: '{ orders { id } }', hold: orders, expect: {body: '*"errors"*'}}
  - wait: 4s
  - release: orders
  - {query: '{ products { name } }', repeat: 2}
