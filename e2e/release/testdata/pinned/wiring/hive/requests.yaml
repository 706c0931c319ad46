# Merge this into router.config.yaml, then run:
#   coprocessor check POLICY --router hive --router-config router.config.yaml
# Hive Router cannot enforce callers: it sends no claims, so every caller with a token is anonymous.
coprocessor:
  url: "http://127.0.0.1:8081"
  protocol: http1
  timeout: 41s
  stages:
    graphql:
      # This stage names the caller, prices the operation and charges it.
      request:
        include:
          headers: true
          context: true
      # This stage counts each operation on a WebSocket.
      analysis:
        include:
          headers: true
          context: ["graphquota::admitted", "client_id", "plan_tier"]
      # This stage adds the quota headers, frees leases and refunds cost.
      response:
        include:
          headers: true
          context: true
