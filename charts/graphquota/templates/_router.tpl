{{/* The router's side: its configuration, what it mounts, and its container in sidecar mode. */}}

{{/* The `coprocessor` and `rhai` blocks of router.yaml, pointed at this release. */}}
{{- define "graphquota.wiring" -}}
{{- $source := .Values.router.wiring | default (.Files.Get "files/router.yaml") | fromYaml -}}
{{- if not (kindIs "map" $source.coprocessor) -}}
{{- fail (printf "router.wiring must be the output of `coprocessor router-config`: %s" ($source.Error | default "it has no coprocessor block")) -}}
{{- end -}}
{{- $url := include "graphquota.socket" . -}}
{{- if eq .Values.mode "service" -}}
{{- $url = print (include "graphquota.serviceURL" .) "/${env.GRAPHQUOTA_STAGE_SECRET}" -}}
{{- else if has "http2only" (list (dig "client" "experimental_http2" "" $source.coprocessor) (dig "client" "http2" "" $source.coprocessor)) -}}
{{- fail "router.wiring asks for http2only, which fails every request over a unix socket: remove it, or use mode: service" -}}
{{- end -}}
{{- $wiring := dict "coprocessor" (set $source.coprocessor "url" $url) "rhai" (dict "scripts" "/etc/graphquota-rhai" "main" "main.rhai") | toYaml -}}
{{- /* A chained stage has a URL of its own. */ -}}
{{ regexReplaceAllLiteral `(?m)url: \S+/chain$` $wiring (print "url: " $url (hasPrefix "unix:" $url | ternary "?path=" "") "/chain") }}
{{- end }}

{{/* Keeps the 503s of `on_failure: closed` from making every router unready at once. */}}
{{- define "graphquota.readiness" -}}
{{ dict "health_check" (pick (.Files.Get "files/router.yaml" | fromYaml).health_check "readiness") | toYaml }}
{{- end }}

{{/* What to merge into the router.yaml of a router that is not this chart's. */}}
{{- define "graphquota.routerFragment" -}}
{{ include "graphquota.wiring" . }}
{{ include "graphquota.readiness" . }}
{{- end }}

{{/* The whole of router.yaml in sidecar mode. */}}
{{- define "graphquota.routerConfiguration" -}}
{{- $listen := dict "supergraph" (dict "listen" "0.0.0.0:4000") "health_check" (dict "enabled" true "listen" "0.0.0.0:8088" "path" "/health") -}}
{{- $exposed := dict "cors" (pick (.Files.Get "files/router.yaml" | fromYaml).cors "expose_headers") -}}
{{- if include "graphquota.upstream" . -}}
{{- $whole := mergeOverwrite (deepCopy .Values.router.configuration) $listen (dict "supergraph" (dict "listen" "127.0.0.1:4000")) -}}
{{- include "graphquota.sendFetches" (list . $whole) -}}
{{ toYaml $whole }}
{{- else -}}
{{ mergeOverwrite $exposed (include "graphquota.readiness" . | fromYaml) (deepCopy .Values.router.configuration) $listen (include "graphquota.wiring" . | fromYaml) | toYaml }}
{{- end -}}
{{- end }}

{{/* Empty unless graphquota is Apollo Router's coprocessor, which takes Rhai scripts. */}}
{{- define "graphquota.needsScripts" -}}
{{ if not (or (include "graphquota.isHive" .) (include "graphquota.upstream" .)) }}true{{ end }}
{{- end }}

{{- define "graphquota.rhaiVolume" -}}
- name: graphquota-rhai
  configMap: {name: "{{ include "graphquota.fullname" . }}-rhai"}
{{- end }}

{{- define "graphquota.routerMounts" -}}
- {name: graphquota-rhai, mountPath: /etc/graphquota-rhai, readOnly: true}
{{- if ne .Values.mode "service" }}
- {name: graphquota-socket, mountPath: /run/graphquota}
{{- end }}
{{- end }}

{{- define "graphquota.routerVolumes" -}}
{{- if include "graphquota.needsScripts" . }}
{{- include "graphquota.rhaiVolume" . }}
{{ end -}}
- name: router-configuration
  configMap: {name: "{{ include "graphquota.fullname" . }}-router"}
- name: router-tmp
  emptyDir: {}
{{- if .Values.router.localSupergraph }}
- name: router-supergraph
  configMap:
    name: {{ include "graphquota.policyConfigMap" . | quote }}
    items: [{key: supergraph.graphql, path: supergraph.graphql}]
{{- end }}
{{- end }}

{{- define "graphquota.routerContainer" -}}
{{- $router := .Values.router -}}
name: router
{{ include "graphquota.image" $router.image }}
args:
  - --hot-reload
  - --config=/etc/router/router.yaml
  {{- if $router.localSupergraph }}
  - --supergraph=/etc/router-supergraph/supergraph.graphql
  {{- end }}
{{- if or $router.graphos.existingSecret $router.extraEnv }}
env:
  {{- if $router.graphos.existingSecret }}
  - name: APOLLO_GRAPH_REF
    value: {{ required "router.graphos.graphRef must name the graph that the key is for, as graph@variant" $router.graphos.graphRef | quote }}
  - name: APOLLO_KEY
    valueFrom:
      secretKeyRef: {name: {{ quote $router.graphos.existingSecret }}, key: {{ quote $router.graphos.key }}}
  {{- end }}
  {{- with $router.extraEnv }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
ports:
  - {name: http, containerPort: 4000}
  - {name: health, containerPort: 8088}
startupProbe:
  httpGet: {path: "/health?live", port: health}
  periodSeconds: 2
  failureThreshold: 150
readinessProbe:
  httpGet: {path: "/health?ready", port: health}
  periodSeconds: 5
  timeoutSeconds: 3
livenessProbe:
  httpGet: {path: "/health?live", port: health}
  periodSeconds: 10
  timeoutSeconds: 5
lifecycle:
  preStop:
    exec: {command: [sleep, "{{ int .Values.drainSeconds }}"]}
resources:
  {{- toYaml $router.resources | nindent 2 }}
securityContext:
  {{- toYaml .Values.securityContext | nindent 2 }}
volumeMounts:
  {{- if include "graphquota.needsScripts" . }}
  {{- include "graphquota.routerMounts" . | nindent 2 }}
  {{- end }}
  - {name: router-configuration, mountPath: /etc/router, readOnly: true}
  - {name: router-tmp, mountPath: /tmp}
  {{- if $router.localSupergraph }}
  - {name: router-supergraph, mountPath: /etc/router-supergraph, readOnly: true}
  {{- end }}
  {{- with $router.extraVolumeMounts }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
