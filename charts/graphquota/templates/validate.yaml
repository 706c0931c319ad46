{{- /* Mistakes that span several values, which the schema could refuse but not explain. */ -}}
{{- with .Values }}

{{- range $key, $text := dict "policy" .policy "graph.schema" .graph.schema "graph.persistedQueries" .graph.persistedQueries }}
{{- if regexMatch `^[-./\w]+$` $text }}
{{- fail (printf "%s takes a file's text, not its name: --set-file %s=%s" $key $key $text) }}
{{- end }}
{{- end }}

{{- range $key, $text := dict "graph.schema" .graph.schema "graph.persistedQueries" .graph.persistedQueries }}
{{- if hasPrefix "\x1f" $text }}
{{- fail (printf "%s takes text, and Helm would damage a gzipped file: give it in base64 as %sGzip" $key $key) }}
{{- end }}
{{- end }}

{{- range $key, $text := pick .graph "schemaGzip" "persistedQueriesGzip" }}
{{- if and $text (not (regexMatch `^H4sI[A-Za-z0-9+/=\s]*$` $text)) }}
{{- fail (printf "graph.%s takes a gzipped file in base64: gzip -c FILE | base64 > FILE.b64, then --set-file graph.%s=FILE.b64" $key $key) }}
{{- end }}
{{- end }}

{{- if and .valkey.bundled.enabled (or .valkey.passwordSecret .valkey.tlsSecret) }}
{{- fail "the bundled Valkey has no password and no TLS: remove valkey.passwordSecret and valkey.tlsSecret, or bring a store of your own" }}
{{- end }}

{{- if and .valkey.existingSecret .valkey.bundled.enabled }}
{{- fail "valkey.existingSecret and valkey.bundled.enabled both name a store: keep one" }}
{{- end }}

{{- $readsURL := and (not .existingConfigMap) (regexMatch `(?m)^[^#\n]*\$\{VALKEY_URL\}` .policy) }}
{{- if and $readsURL (not (regexMatch `(?m)name: VALKEY_URL$` (include "graphquota.env" $))) }}
{{- fail "the policy reads ${VALKEY_URL}: set valkey.existingSecret, or valkey.bundled.enabled=true to try it out" }}
{{- end }}

{{- if and .existingConfigMap (or .graph.schema .graph.persistedQueries .graph.schemaGzip .graph.persistedQueriesGzip) }}
{{- fail "existingConfigMap takes the place of graph.schema and graph.persistedQueries: put those files in it" }}
{{- end }}

{{- $gzipped := div (mul 3 (len (include "graphquota.gzippedFiles" $))) 4 }}
{{- if gt (add (len .policy) (len .graph.schema) (len .graph.persistedQueries) $gzipped) 1048576 }}
{{- fail "policy, graph.schema and graph.persistedQueries exceed a ConfigMap's 1 MiB: gzip one (graph.schemaGzip, graph.persistedQueriesGzip), or move it to extraFiles or extraVolumes" }}
{{- end }}

{{- if and .router.localSupergraph (not (or .graph.schema .existingConfigMap)) }}
{{- fail "router.localSupergraph needs the supergraph: --set-file graph.schema=supergraph.graphql" }}
{{- end }}

{{- if or (hasKey .router.configuration "coprocessor") (hasKey .router.configuration "rhai") }}
{{- fail "the chart writes `coprocessor` and `rhai` itself: move them from router.configuration to router.wiring and router.scripts" }}
{{- end }}

{{- if and .router.configuration (ne .mode "sidecar") }}
{{- fail (printf "router.configuration has no effect in %s mode, where the router is not this chart's" .mode) }}
{{- end }}

{{- if and (eq .mode "service") (ne .service.type "ClusterIP") }}
{{- fail "service.type must be ClusterIP in service mode: stage calls carry their secret in plain HTTP" }}
{{- end }}

{{- if and (eq .mode "service") (not (.stageSecret).previous) }}
{{- $running := lookup "apps/v1" "Deployment" $.Release.Namespace (include "graphquota.fullname" $) | toJson }}
{{- if and (contains "--listen=:8081" $running) (not (contains "GRAPHQUOTA_STAGE_SECRET" $running)) }}
{{- fail "your routers send no stage secret yet, so their calls would fail: upgrade with --set stageSecret.previous=none, wire the routers again, and then upgrade with --set stageSecret.previous=" }}
{{- end }}
{{- end }}

{{- $proxy := .proxy | default dict }}
{{- if and $proxy.subgraphs (ne .mode "sidecar") }}
{{- fail "proxy.subgraphs needs sidecar mode: a fetch must reach the very process that admitted its request, so each router needs its own" }}
{{- end }}
{{- if and $proxy.subgraphs (not $proxy.inFront) (not (include "graphquota.isHive" $)) }}
{{- fail "as Apollo Router's coprocessor, graphquota sees every fetch already: remove proxy.subgraphs, or set proxy.inFront" }}
{{- end }}
{{- if and $proxy.inFront (ne .mode "sidecar") }}
{{- fail "proxy.inFront is for sidecar mode: in front of a server that already runs, use mode=proxy and proxy.upstream" }}
{{- end }}
{{- if and $proxy.upstream (ne .mode "proxy") }}
{{- fail "proxy.upstream needs mode=proxy" }}
{{- end }}
{{- if and $proxy.pass (not (include "graphquota.upstream" $)) }}
{{- fail "proxy.pass needs mode=proxy or proxy.inFront" }}
{{- end }}
{{- if and (include "graphquota.upstream" $) (or .router.wiring .router.scripts) }}
{{- fail "router.wiring and router.scripts are for a coprocessor: remove them, as graphquota stands in front" }}
{{- end }}

{{- if include "graphquota.isHive" $ }}
{{- if eq .mode "overlay" }}
{{- fail "overlay mode is for Apollo's chart: with router.type=hive, use mode sidecar or service" }}
{{- end }}
{{- if or .router.scripts .router.graphos.existingSecret }}
{{- fail "router.scripts and router.graphos are for Apollo Router: remove them, as router.type is hive" }}
{{- end }}
{{- end }}

{{- if and (or .admin.viewerSecret (dig "service" "enabled" false (.console | default dict))) (not (or .admin.existingSecret .admin.operators .admin.operatorsSecret)) }}
{{- fail "the console and the viewer token are off without an admin token: set admin.existingSecret or admin.operators" }}
{{- end }}
{{- if and .admin.operators .admin.operatorsSecret }}
{{- fail "admin.operators and admin.operatorsSecret both give the operators: set only one" }}
{{- end }}

{{- if gt (int .autoscaling.minReplicas) (int .autoscaling.maxReplicas) }}
{{- fail "autoscaling.minReplicas is above autoscaling.maxReplicas" }}
{{- end }}

{{- if le (int .terminationGracePeriodSeconds) (int .drainSeconds) }}
{{- fail "terminationGracePeriodSeconds must exceed drainSeconds, or pods are killed while they still serve" }}
{{- end }}

{{- end }}
