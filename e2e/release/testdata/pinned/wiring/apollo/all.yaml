# Merge this into router.yaml, then run: coprocessor check POLICY --router-config router.yaml
coprocessor:
  url: "http://127.0.0.1:8081"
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
      condition: {any: [{exists: {response_context: "graphquota::held"}}, {gt: [{response_status: code}, 399]}]}
      headers: true
      status_code: true
      context: all
  supergraph:
    request:
      condition: {exists: {request_context: "graphquota::unpriced"}}
      body: true
      context: all
    response:
      condition: {any: [{eq: [{on_graphql_error: true}, true]}, {exists: {response_context: "graphquota::settle"}}]}
      headers: true
      body: true
      status_code: true
      context: all
  execution:
    request:
      query_plan: true
      body: true
      context: all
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
        context: all
  connector:
    all:
      request:
        condition: {eq: [{request_context: "graphquota::skip_fetch_requests", default: false}, false]}
        service_name: true
        context: all
      response:
        service_name: true
        context: all

# The scripts in graphquota's rhai folder name the caller and add the quota headers.
rhai:
  scripts: rhai
  main: main.rhai

# The router counts the 503s of on_failure: closed, and by default reports itself unready after 100.
health_check:
  readiness:
    allowed: 1000000000

# A browser hides response headers from scripts unless they are listed here.
cors:
  expose_headers:
    - retry-after
    - ratelimit
    - ratelimit-policy
    - x-ratelimit-limit
    - x-ratelimit-remaining
    - x-ratelimit-reset
    - query-cost
