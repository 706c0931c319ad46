# Apollo Router 2.x with graphquota. Coprocessors and JWT validation need a GraphOS licence.
#
#   router --config config/router.yaml --supergraph supergraph.graphql
#
# What differs by site comes from the environment. The defaults suit a trial on one machine, with
# the keys that `coprocessor token` makes.

supergraph:
  listen: ${env.ROUTER_LISTEN:-127.0.0.1:4000}
  path: /

health_check:
  listen: ${env.ROUTER_HEALTH_LISTEN:-127.0.0.1:8088}
  # By default the router reports itself unready after 100 responses of 503 or 504 in five seconds.
  # Quotas with `on_failure: closed` answer 503 while the store is away, on every router at once.
  readiness:
    allowed: 1000000000

# A request with a bad token is refused here. One with no token goes on as an anonymous caller.
authentication:
  router:
    jwt:
      jwks:
        # An https:// URL, or file:// and an absolute path.
        - url: ${env.JWKS_URL:-file:///etc/graphquota/jwks.json}
          issuers:
            - ${env.JWT_ISSUER:-https://graphquota.invalid/dev}
          audiences:
            - ${env.JWT_AUDIENCE:-graphquota-dev}

# Names the caller and the schema on the way in, and adds quota headers and extensions on the way out.
rhai:
  scripts: ${env.RHAI_SCRIPTS:-rhai}
  main: main.rhai

# Every stage that any policy can need, as `coprocessor router-config --all` prints it. The
# conditions skip the calls that today's policy has no use for, so most policies need two calls for each
# request. The output of `coprocessor router-config policy.yaml` needs one, and suits only that policy.
coprocessor:
  # Or unix:///path/to/socket.
  url: ${env.GRAPHQUOTA_URL:-http://127.0.0.1:8081}
  timeout: 1s
  client:
    pool_idle_timeout: 15s
  router:
    request:
      headers: true
      body: true
      path: true
      context: all
    response:
      condition:
        any:
          - exists: {response_context: "graphquota::held"}
          - gt: [{response_status: code}, 399]
          - eq: [{on_graphql_error: true}, true]
      headers: true
      status_code: true
      context: all
  supergraph:
    request:
      condition: {exists: {request_context: "graphquota::unpriced"}}
      body: true
      context: all
    response:
      condition:
        any:
          - eq: [{on_graphql_error: true}, true]
          - exists: {response_context: "graphquota::settle"}
          - eq: [{operation_kind: string}, subscription]
      headers: true
      body: true
      status_code: true
      context: all
  execution:
    request: {query_plan: true, body: true, context: all}
  subgraph:
    all:
      request:
        condition: {eq: [{request_context: "graphquota::skip_fetch_requests", default: false}, false]}
        service_name: true
        subgraph_request_id: true
        body: true
        context: all
      response:
        condition: {eq: [{response_context: "graphquota::skip_fetch_responses", default: false}, false]}
        service_name: true
        subgraph_request_id: true
        status_code: true
        headers: true
        # For units that are reported in extensions, add this line. It needs router 2.14.
        # body: {extensions: true}
        context: all
  connector:
    all:
      request:
        condition: {eq: [{request_context: "graphquota::skip_fetch_requests", default: false}, false]}
        service_name: true
        context: all
      response: {service_name: true, status_code: true, context: all}

# A browser hides response headers from scripts unless they are listed here.
cors:
  policies:
    - origins:
        - ${env.CORS_ORIGIN:-https://studio.apollographql.com}
  expose_headers:
    - retry-after
    - ratelimit
    - ratelimit-policy
    - x-ratelimit-limit
    - x-ratelimit-remaining
    - x-ratelimit-reset
    - query-cost

# The router's own rate limit. It counts per process, knows no callers, and answers 503 with no
# Retry-After, so keep it well above what the quotas admit.
traffic_shaping:
  router:
    timeout: 30s
    global_rate_limit:
      capacity: ${env.ROUTER_REQUESTS_PER_SECOND:-10000}
      interval: 1s
  all:
    timeout: 25s
    # Identical fetches in flight become one, which is counted once.
    deduplicate_query: true

# `include_subgraph_errors` is left off, so subgraphs' errors stay redacted. Clients still see
# graphquota's. Leave `batching.subgraph` off too: a refused fetch would stall its whole batch.
