# After editing a subgraph: rover supergraph compose --config supergraph.yaml > supergraph.graphql
federation_version: 2
subgraphs:
  catalog:
    routing_url: http://127.0.0.1:4100/catalog
    schema: {file: subgraphs/catalog.graphql}
  legacy_pricing:
    routing_url: http://127.0.0.1:4100/legacy_pricing
    schema: {file: subgraphs/legacy_pricing.graphql}
  orders:
    routing_url: http://127.0.0.1:4100/orders
    schema: {file: subgraphs/orders.graphql}
  shipping:
    routing_url: http://127.0.0.1:4100/shipping
    schema: {file: subgraphs/shipping.graphql}
