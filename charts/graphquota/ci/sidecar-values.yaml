# Sidecar mode as it might run in production.
mode: sidecar
image: {repository: registry.example/platform/graphquota}
imagePullSecrets: [{name: registry}]
policy: |
  version: 1
  store: {url: "${VALKEY_URL}"}
  for_environment:
    callers:
      by: [caller]
      rules: [{requests: 2000, per: 1m}]
valkey: {existingSecret: valkey}
admin: {existingSecret: graphquota-admin}
router:
  graphos: {graphRef: shop@production, existingSecret: graphos}
  configuration:
    authentication:
      router:
        jwt:
          jwks:
            - url: https://login.example/.well-known/jwks.json
              issuers: [https://login.example/]
              audiences: [shop-graph]
    traffic_shaping:
      all: {deduplicate_query: true}
autoscaling: {enabled: true}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: topology.kubernetes.io/zone
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {app.kubernetes.io/name: graphquota}
podMonitor: {enabled: true, labels: {release: monitoring}}
alerts: {enabled: true, labels: {release: monitoring}}
dashboard: {enabled: true}
