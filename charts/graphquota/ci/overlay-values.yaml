# The ConfigMaps for a router on Apollo's own chart.
mode: overlay
image: {repository: registry.example/platform/graphquota}
policy: |
  version: 1
  store: {url: "${VALKEY_URL}"}
  for_environment:
    callers:
      by: [caller]
      rules: [{requests: 2000, per: 1m}]
valkey: {existingSecret: valkey}
