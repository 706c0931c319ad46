# The keys that the other policies here do not use. This one is checked, and never served.
version: 1
mode: enforce
callers:
  id: [{context: client_id}, azp, /app/id]
  tier: tier
  trusted_proxies: 2
  jwt: {jwks: "https://id.example.com/jwks.json", issuer: "https://id.example.com/", audience: [graph], audience_claim: client_id, algorithms: [RS256, EdDSA]}
graph: {schema: schema.graphql, persisted_queries: manifest.json, trust_operation_names: true, safelist: true, safelist_except: {scope: explorer}}
caps: {depth: 15, height: 200, aliases: 30, root_fields: 20, batch: 10, cost: 20_000}
cost: {list_size: 25, list_arguments: [first, page.size], weights: {Query.products: 50}, lists: {Query.carriers: {size: 5}}, requires: true}
responses: {headers: none}
store:
  topology: sentinel
  addresses: ["sentinel-0:26379", "sentinel-1:26379"]
  master_name: quotas
  username: graphquota
  password: ${VALKEY_PASSWORD}
  sentinel_username: watcher
  sentinel_password: ${SENTINEL_PASSWORD}
  tls: {server_name: valkey.example.com}
  prefix: staging
  timeout: 200ms
  on_failure: local
  circuit_breaker: {failures: 5, open_for: 5s}
  activation_gate: {requests: 100, per: 10s}
for_instance:
  readers: &readers
    when: {kind: query}
    by: caller
    mode: shadow
    rules: [{requests: 1e3, per: 1h30m}]
    overrides: [{when: {tier: internal}, rules: unlimited}]
  writers:
    <<: *readers
    when: {kind: mutation}
    mode: disabled
