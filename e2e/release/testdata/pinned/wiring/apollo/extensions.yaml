# Merge this into router.yaml, then run: coprocessor check POLICY --router-config router.yaml
coprocessor:
  url: "http://127.0.0.1:8081"
  timeout: 41s
  client:
    pool_idle_timeout: 15s
  router:
    request:
      body: true
      path: true
      context:
        selective:
          - "apollo::authentication::jwt_claims"
          - "client_id"
          - "plan_tier"
    response:
      condition: {gt: [{response_status: code}, 399]}
      status_code: true
      body: true
      context:
        selective:
          - "apollo::authentication::jwt_claims"
          - "client_id"
          - "plan_tier"
          - "graphquota::request"
          - "graphquota::entry"
          - "apollo::supergraph::operation_kind"
          - "apollo::supergraph::operation_name"
          - "graphquota::held"
          - "graphquota::settle"
  supergraph:
    request:
      condition: {exists: {request_context: "graphquota::unpriced"}}
      body: true
      context:
        selective:
          - "apollo::authentication::jwt_claims"
          - "client_id"
          - "plan_tier"
          - "graphquota::request"
          - "graphquota::entry"
          - "apollo::supergraph::operation_kind"
          - "apollo::supergraph::operation_name"
          - "graphquota::extensions"
    response:
      condition: {exists: {response_context: "graphquota::settle"}}
      headers: true
      body: true
      status_code: true
      context: all

# The scripts in graphquota's rhai folder name the caller and add the quota headers.
rhai:
  scripts: rhai
  main: main.rhai

# A browser hides response headers from scripts unless they are listed here.
cors:
  expose_headers:
    - retry-after
    - ratelimit
    - ratelimit-policy
    - query-cost
