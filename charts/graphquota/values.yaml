# sidecar: the router and graphquota in one pod, over a unix socket.
# service: graphquota alone behind a Service, for a router that already runs.
# overlay: no pods, but ConfigMaps, one of them a values overlay that adds the sidecar to Apollo's own chart.
# proxy: graphquota alone in front of proxy.upstream, which is any GraphQL server.
mode: sidecar

proxy:
  # Proxy mode: the origin of your server, such as http://shop:4000. Let nothing but graphquota reach it.
  upstream: ""
  # Sidecar mode: stand in front of the pod's router, and not as its coprocessor. Apollo Router then needs no licence.
  inFront: false
  # Paths of the upstream that are not counted: exact, or prefixes that end in /.
  pass: []
  # Sidecar mode: the subgraphs whose fetches go through graphquota, as name: URL. Apollo Router needs inFront for this.
  subgraphs: {}

nameOverride: ""
fullnameOverride: ""

image:
  # No image is published. Build the Dockerfile, push it to your registry, and name it here.
  repository: your-registry.invalid/graphquota
  # Defaults to the chart's appVersion.
  tag: ""
  # sha256:...; takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The text of the policy file: --set-file policy=policy.yaml. An edit reloads in running pods.
policy: |
  version: 1
  mode: shadow   # count and report, but refuse nothing
  for_instance:
    callers:
      by: [caller]
      rules:
        - {requests: 100, per: 1s}

# Files beside the policy, which reload with it. Give each with --set-file.
graph:
  # The policy names it as `graph.schema: supergraph.graphql`.
  schema: ""
  # The policy names it as `graph.persisted_queries: manifest.json`.
  persistedQueries: ""
  # The same files when they are large: gzip -c FILE | base64 > FILE.b64. The policy names them as
  # supergraph.graphql.gz and manifest.json.gz.
  schemaGzip: ""
  persistedQueriesGzip: ""

# A ConfigMap of your own with the key policy.yaml, in place of `policy` and `graph`.
existingConfigMap: ""

# More files beside the policy, as the sources of a projected volume.
extraFiles: []
#  - secret: {name: jwks}
#  - configMap: {name: large-manifest}

# Sets VALKEY_URL, which the policy reads as `store: {url: "${VALKEY_URL}"}`.
valkey:
  # A Secret that holds the URL, password included.
  existingSecret: ""
  key: url
  # A Secret that holds only the password, for one that rotates. The policy names it as
  # `store.password_file: valkey-password`.
  passwordSecret: ""
  passwordKey: password
  # A Secret whose keys become files beside the policy, for `store.tls`: ca.crt, tls.crt and tls.key.
  tlsSecret: ""
  # One Valkey with no password or replica. It never evicts a key.
  bundled:
    enabled: false
    image:
      repository: valkey/valkey
      tag: "9.1"
      digest: ""
      pullPolicy: IfNotPresent
    maxMemory: 128mb
    # Keeps counts, grants and history through a restart. A crash loses about a second of writes.
    persistence:
      # true, false, or auto: on if the policy has `1mo` or `accounts`, or is in existingConfigMap.
      enabled: auto
      size: 1Gi
      # Empty means the cluster's default class.
      storageClass: ""
      # A claim of your own, in place of the chart's.
      existingClaim: ""
    resources:
      requests: {cpu: 50m, memory: 64Mi}
      limits: {memory: 256Mi}

# A Secret that holds the token for `coprocessor usage`. Without one the admin API is off.
admin:
  existingSecret: ""
  key: token
  # A Secret that holds a second token, which can read the console and the API, and change nothing.
  viewerSecret: ""
  viewerKey: token
  # Named operators, as `coprocessor token --operator NAME` prints them. They also turn the admin API on, and
  # changes apply without a restart. Or give a Secret that has them under operators.yaml.
  operators: []
  operatorsSecret: ""

# A Service for the console, which needs a token or operators. Its port also serves /metrics without a
# token, so route only /console/ to it from an Ingress, and add the Ingress's pods to networkPolicy.ops.
console:
  service:
    enabled: false
    type: ClusterIP
    port: 80
    annotations: {}

tracing:
  # An OTLP/HTTP collector, such as http://collector.observability:4318. Empty means no tracing.
  endpoint: ""

# The graphquota container.
logLevel: info
extraArgs: []
extraEnv: []
extraVolumeMounts: []
resources:
  # Under a flood of large requests the process may peak near the request. The limit adds room for
  # callers that fill --max-counts. The router fails every request if graphquota is killed.
  requests: {cpu: 250m, memory: 256Mi}
  limits: {memory: 1Gi}
# For every container that the chart makes.
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}

router:
  # apollo, or hive for Hive Router in sidecar or service mode.
  type: apollo
  # The output of `coprocessor router-config`, for a router that calls only the stages which today's
  # policy needs. Empty wires every stage, so that any later policy works as soon as it reloads.
  wiring: ""
  # Rhai files by name, beside graphquota.rhai. A main.rhai here replaces the chart's.
  scripts: {}

  # The rest of this block is for sidecar mode.
  image:
    repository: ghcr.io/apollographql/router
    tag: v2.17.0
    digest: ""
    pullPolicy: IfNotPresent
  # Takes the place of `image` when the type is hive.
  hiveImage:
    repository: ghcr.io/graphql-hive/router
    tag: "0.2.19"
    digest: ""
    pullPolicy: IfNotPresent
  # Apollo Router runs coprocessors only with a GraphOS licence.
  graphos:
    graphRef: ""
    existingSecret: ""
    key: api-key
  # Serve graph.schema, rather than the supergraph that GraphOS delivers.
  localSupergraph: false
  # Your router.yaml. The chart adds `coprocessor`, `rhai`, the listen addresses and, unless you set them,
  # `cors.expose_headers` and `health_check.readiness`. Callers are told apart by their tokens, so set
  # `authentication` here. For Hive Router the chart adds only `coprocessor`, the listen address and a local supergraph.
  configuration: {}
  extraEnv: []
  extraVolumeMounts: []
  resources:
    requests: {cpu: 500m, memory: 256Mi}

# The pods, in every mode but overlay.
replicaCount: 2
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  targetCPUUtilizationPercentage: 60
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1
# How long a stopping pod goes on serving while its Service forgets it.
drainSeconds: 10
# Covers drainSeconds, the router's longest request, and 10 s for graphquota.
terminationGracePeriodSeconds: 60
serviceAccountName: ""
podAnnotations: {}
podLabels: {}
podSecurityContext: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
extraVolumes: []

# Leads to graphquota, or in sidecar mode without proxy.inFront to the router.
service:
  # Service mode allows ClusterIP alone.
  type: ClusterIP
  port: 80
  annotations: {}

# Service mode. Stage calls must carry this secret, since one can spend or refund any caller's quota.
stageSecret:
  # Empty makes a Secret, and keeps it through upgrades. Tools that render the chart without a cluster,
  # such as Argo CD, need a Secret of your own: 16 to 128 letters, digits, - and _.
  existingSecret: ""
  key: secret
  # What else is taken while routers change over: the old secret, or none.
  previous: ""

networkPolicy:
  enabled: true
  # Who may reach the proxy, and the router's own ports. Empty means anyone.
  clients: []
  # Service mode: who may make stage calls. The default is Apollo's chart, in this namespace.
  router:
    - podSelector:
        matchLabels: {app.kubernetes.io/name: router}
  # Who may reach metrics, the admin API and the console.
  ops:
    - namespaceSelector: {}
      podSelector:
        matchLabels: {app.kubernetes.io/name: prometheus}

# These two need the Prometheus Operator. kube-prometheus-stack selects them by `labels: {release: NAME}`.
podMonitor:
  enabled: false
  interval: 30s
  labels: {}
alerts:
  enabled: false
  labels: {}
  # Where your team reads docs/runbook.md.
  runbookUrl: docs/runbook.md

# A ConfigMap for Grafana's dashboard loader.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
  annotations: {}

# `helm test` needs sh, grep and curl.
tests:
  image:
    repository: curlimages/curl
    tag: "8.11.1"
    digest: ""
    pullPolicy: IfNotPresent
