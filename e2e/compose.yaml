# The demo with the real Apollo Router, which needs a GraphOS key. From the top of the checkout:
#
#   go run ./cmd/coprocessor token --caller hobby-app --tier free    # makes the key set; prints a token
#   APOLLO_KEY=... APOLLO_GRAPH_REF=... docker compose --file e2e/compose.yaml up --build
#
# The router then answers at http://127.0.0.1:4000/. It serves the test graph, and takes only its
# licence from your graph. This file passes `docker compose config`, but has not been run.
name: graphquota-demo

services:
  router:
    image: ghcr.io/apollographql/router:v2.17.0
    environment:
      APOLLO_KEY: ${APOLLO_KEY:?the router runs coprocessors only with a GraphOS key}
      APOLLO_GRAPH_REF: ${APOLLO_GRAPH_REF:?name the graph that the key belongs to, as graph@variant}
      APOLLO_ROUTER_CONFIG_PATH: /etc/graphquota/router.yaml
      APOLLO_ROUTER_SUPERGRAPH_PATH: /etc/graphquota/supergraph.graphql
      GRAPHQUOTA_URL: http://graphquota:8081
      JWKS_URL: file:///etc/graphquota/jwks.json
      RHAI_SCRIPTS: /etc/graphquota/rhai
      ROUTER_LISTEN: 0.0.0.0:4000
    volumes:
      - ../config/router.yaml:/etc/graphquota/router.yaml:ro
      - ../rhai:/etc/graphquota/rhai:ro
      - ./graph/supergraph.graphql:/etc/graphquota/supergraph.graphql:ro
      # The private key stays outside. A missing file is an error, rather than a new empty folder.
      - type: bind
        source: ../.graphquota-dev/jwks.json
        target: /etc/graphquota/jwks.json
        read_only: true
        bind: {create_host_path: false}
    ports:
      - 127.0.0.1:4000:4000
    depends_on: [graphquota]

  graphquota:
    build: ..
    command: [serve, --config=/e2e/demo/policy.yaml, "--listen=:8081", "--ops-listen=:8082"]
    environment:
      # Port 8081 is not published, and only the containers of this file share its network.
      GRAPHQUOTA_STAGE_SECRET: none
      VALKEY_URL: redis://valkey:6379
    volumes:
      - ./demo:/e2e/demo:ro
      - ./graph:/e2e/graph:ro
    # Only probes and metrics are published: whoever reaches 8081 can spend any caller's quota.
    ports:
      - 127.0.0.1:8082:8082
    depends_on:
      valkey: {condition: service_healthy}

  valkey:
    image: valkey/valkey:9.1
    command: [valkey-server, --save, ""]
    healthcheck:
      test: [CMD, valkey-cli, ping]
      interval: 1s

  # The supergraph names 127.0.0.1:4100, so these share the router's network. They answer once
  # they have compiled.
  subgraphs:
    image: golang:1.26
    working_dir: /src
    command: [go, run, -C, e2e, ./demo/subgraphs]
    init: true
    volumes:
      - ..:/src:ro
    network_mode: service:router
