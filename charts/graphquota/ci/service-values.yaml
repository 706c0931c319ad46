# Service mode with the bundled Valkey, for a router in another namespace.
mode: service
image: {repository: registry.example/platform/graphquota}
policy: |
  version: 1
  store: {url: "${VALKEY_URL}"}
  for_environment:
    callers:
      by: [caller]
      rules: [{requests: 2000, per: 1m}]
valkey: {bundled: {enabled: true}}
autoscaling: {enabled: true}
networkPolicy:
  router:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: edge}
      podSelector:
        matchLabels: {app: router}
