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
      context:
        selective:
          - "apollo::authentication::jwt_claims"
          - "client_id"
  supergraph:
    request:
      condition: {exists: {request_context: "graphquota::unpriced"}}
      body: true
      context:
        selective:
          - "apollo::authentication::jwt_claims"
          - "client_id"
          - "graphquota::request"
          - "graphquota::entry"
          - "apollo::supergraph::operation_kind"
          - "apollo::supergraph::operation_name"

# A browser hides response headers from scripts unless they are listed here.
cors:
  expose_headers:
    - retry-after
