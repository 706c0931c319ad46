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
