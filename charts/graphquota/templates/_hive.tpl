{{/* Hive Router's side: its configuration, and its container in sidecar mode. */}}

{{/* Empty unless the router is Hive Router. */}}
{{- define "graphquota.isHive" -}}
{{ if eq (.Values.router.type | default "apollo") "hive" }}true{{ end }}
{{- end }}

{{/* The whole configuration in sidecar mode, and only the `coprocessor` block in service mode. */}}
{{- define "graphquota.hiveConfiguration" -}}
{{- $source := .Values.router.wiring | default (.Files.Get "files/hive.yaml") | fromYaml -}}
{{- if not (and (kindIs "map" $source.coprocessor) (hasKey $source.coprocessor "stages")) -}}
{{- fail "router.wiring must be the output of `coprocessor router-config --router hive`" -}}
{{- end -}}
{{- $own := pick $source "coprocessor" -}}
{{- if eq .Values.mode "service" -}}
{{- $_ := set $own.coprocessor "url" (dict "from_env" "GRAPHQUOTA_URL") -}}
{{- else -}}
{{- $_ := set $own.coprocessor "url" (include "graphquota.localURL" .) -}}
{{- $_ = set $own "http" (dict "host" "0.0.0.0" "port" 4000) -}}
{{- if include "graphquota.upstream" . -}}
{{- $own = dict "http" (dict "host" "127.0.0.1" "port" 4000) -}}
{{- end -}}
{{- if .Values.router.localSupergraph -}}
{{- $_ = set $own "supergraph" (dict "source" "file" "path" "/etc/router-supergraph/supergraph.graphql" "poll_interval" "10s") -}}
{{- end -}}
{{- end -}}
{{- $whole := mergeOverwrite (deepCopy .Values.router.configuration) $own -}}
{{- include "graphquota.sendFetches" (list . $whole) -}}
{{ toYaml $whole }}
{{- end }}

{{- define "graphquota.hiveContainer" -}}
{{- $router := .Values.router -}}
{{- $probed := empty (include "graphquota.upstream" .) | ternary "http" "8080" -}}
name: router
{{ include "graphquota.image" (required "router.hiveImage must name Hive Router's image" $router.hiveImage) }}
env:
  - {name: ROUTER_CONFIG_FILE_PATH, value: /etc/router/router.yaml}
  {{- with $router.extraEnv }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
ports:
  - {name: http, containerPort: 4000}
startupProbe:
  httpGet: {path: /health, port: {{ $probed }}}
  periodSeconds: 2
  failureThreshold: 150
readinessProbe:
  httpGet: {path: /readiness, port: {{ $probed }}}
  periodSeconds: 5
  timeoutSeconds: 3
livenessProbe:
  httpGet: {path: /health, port: {{ $probed }}}
  periodSeconds: 10
  timeoutSeconds: 5
{{- if gt (int .Values.drainSeconds) 0 }}
lifecycle:
  preStop:
    sleep: {seconds: {{ int .Values.drainSeconds }}}
{{- end }}
resources:
  {{- toYaml $router.resources | nindent 2 }}
securityContext:
  {{- toYaml .Values.securityContext | nindent 2 }}
volumeMounts:
  - {name: graphquota-socket, mountPath: /run/graphquota}
  - {name: router-configuration, mountPath: /etc/router, readOnly: true}
  - {name: router-tmp, mountPath: /tmp}
  {{- if $router.localSupergraph }}
  - {name: router-supergraph, mountPath: /etc/router-supergraph, readOnly: true}
  {{- end }}
  {{- with $router.extraVolumeMounts }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
