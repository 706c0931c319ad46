# The proxy in front of a GraphQL server that already runs, behind one ingress.
mode: proxy
image: {repository: registry.example/platform/graphquota}
proxy:
  upstream: http://shop:4000
  pass: [/health]
policy: |
  version: 1
  store: {url: "${VALKEY_URL}"}
  callers: {trusted_proxies: 1}
  for_environment:
    addresses:
      by: [ip]
      rules: [{requests: 2000, per: 1m}]
valkey: {existingSecret: valkey}
networkPolicy:
  clients:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: ingress}
