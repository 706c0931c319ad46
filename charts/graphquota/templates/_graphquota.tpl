{{/* The graphquota container and its volumes, for the chart's pods and for the overlay alike. */}}

{{- define "graphquota.socket" -}}
unix:///run/graphquota/graphquota.sock
{{- end }}

{{- define "graphquota.serviceURL" -}}
http://{{ include "graphquota.fullname" . }}.{{ .Release.Namespace }}.svc:{{ int .Values.service.port }}
{{- end }}

{{/* Where the stage secret of service mode is kept. */}}
{{- define "graphquota.stageSecretRef" -}}
{{- with (.Values.stageSecret).existingSecret -}}
{name: {{ quote . }}, key: {{ $.Values.stageSecret.key | default "secret" | quote }}}
{{- else -}}
{name: "{{ include "graphquota.fullname" . }}-stage", key: secret}
{{- end }}
{{- end }}

{{/* What the router of service mode needs in its environment. Its configuration names these, and so holds no secret. */}}
{{- define "graphquota.routerEnv" -}}
- name: GRAPHQUOTA_STAGE_SECRET
  valueFrom:
    secretKeyRef: {{ include "graphquota.stageSecretRef" . }}
{{- if include "graphquota.isHive" . }}
- name: GRAPHQUOTA_URL
  value: {{ include "graphquota.serviceURL" . }}/$(GRAPHQUOTA_STAGE_SECRET)
{{- end }}
{{- end }}

{{- define "graphquota.ownImage" -}}
{{ include "graphquota.image" (merge (deepCopy .Values.image) (dict "tag" .Chart.AppVersion)) }}
{{- end }}

{{- define "graphquota.container" -}}
{{- $service := eq .Values.mode "service" -}}
{{- $alone := or $service (eq .Values.mode "proxy") -}}
{{- $upstream := include "graphquota.upstream" . -}}
name: graphquota
{{ include "graphquota.ownImage" . }}
{{- if not $alone }}
{{- /* With a startup probe, this makes it start before the router and stop after it. */}}
restartPolicy: Always
{{- end }}
args:
  - serve
  - --config=/etc/graphquota/policy.yaml
  {{- if or .Values.admin.operators .Values.admin.operatorsSecret }}
  - --operators=/etc/graphquota/operators.yaml
  {{- end }}
  {{- if $service }}
  - --listen=:8081
  {{- else }}
  - --listen={{ include "graphquota.localURL" . | trimPrefix "http://" }}
  {{- end }}
  {{- if $alone }}
  - --drain-delay={{ int .Values.drainSeconds }}s
  {{- end }}
  {{- with include "graphquota.proxyArgs" . | trim }}
  {{- . | nindent 2 }}
  {{- end }}
  {{- if $upstream }}
  - --proxy-listen=:8080
  {{- range (.Values.proxy).pass }}
  - {{ print "--pass=" . | quote }}
  {{- end }}
  {{- if and (not $alone) (include "graphquota.isHive" .) }}
  {{- /* The router listens on loopback, so its probes come through us. */}}
  - --pass=/health,/readiness
  {{- end }}
  {{- end }}
  - --ops-listen=:8082
  - --log-level={{ .Values.logLevel }}
  {{- if .Values.tracing.endpoint }}
  - --tracing
  {{- end }}
  {{- range .Values.extraArgs }}
  - {{ quote . }}
  {{- end }}
env:
  {{- if $service }}
  - name: STAGE_SECRET
    valueFrom:
      secretKeyRef: {{ include "graphquota.stageSecretRef" . }}
  - name: GRAPHQUOTA_STAGE_SECRET
    value: $(STAGE_SECRET){{ with (.Values.stageSecret).previous }},{{ . }}{{ end }}
  {{- end }}
  {{- include "graphquota.env" . | nindent 2 }}
ports:
  {{- if $service }}
  - {name: coprocessor, containerPort: 8081}
  {{- end }}
  {{- if $upstream }}
  - {name: proxy, containerPort: 8080}
  {{- end }}
  - {name: graphquota-ops, containerPort: 8082}
startupProbe:
  httpGet: {path: /readyz, port: 8082}
  periodSeconds: 1
  failureThreshold: 60
readinessProbe:
  httpGet: {path: /readyz, port: 8082}
  periodSeconds: 5
  timeoutSeconds: 3
livenessProbe:
  httpGet: {path: /healthz, port: 8082}
  periodSeconds: 10
  timeoutSeconds: 5
resources:
  {{- toYaml .Values.resources | nindent 2 }}
securityContext:
  {{- toYaml .Values.securityContext | nindent 2 }}
volumeMounts:
  - {name: graphquota-policy, mountPath: /etc/graphquota, readOnly: true}
  {{- if not $alone }}
  - {name: graphquota-socket, mountPath: /run/graphquota}
  {{- end }}
  {{- with .Values.extraVolumeMounts }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{- define "graphquota.env" -}}
- name: POD_NAME
  valueFrom:
    fieldRef: {fieldPath: metadata.name}
{{- with .Values.valkey }}
{{- if .existingSecret }}
- name: VALKEY_URL
  valueFrom:
    secretKeyRef: {name: {{ quote .existingSecret }}, key: {{ quote .key }}}
{{- else if .bundled.enabled }}
- name: VALKEY_URL
  value: redis://{{ include "graphquota.fullname" $ }}-valkey.{{ $.Release.Namespace }}.svc:6379
{{- end }}
{{- end }}
{{- if .Values.admin.existingSecret }}
- name: GRAPHQUOTA_ADMIN_TOKEN
  valueFrom:
    secretKeyRef: {name: {{ quote .Values.admin.existingSecret }}, key: {{ quote .Values.admin.key }}}
{{- end }}
{{- with .Values.admin.viewerSecret }}
- name: GRAPHQUOTA_VIEWER_TOKEN
  valueFrom:
    secretKeyRef: {name: {{ quote . }}, key: {{ $.Values.admin.viewerKey | default "token" | quote }}}
{{- end }}
{{- with .Values.tracing.endpoint }}
- name: OTEL_EXPORTER_OTLP_ENDPOINT
  value: {{ quote . }}
{{- end }}
{{- with .Values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "graphquota.policyConfigMap" -}}
{{ .Values.existingConfigMap | default (printf "%s-policy" (include "graphquota.fullname" .)) }}
{{- end }}

{{/* One volume, mounted whole: a subPath mount would never see an edit. */}}
{{- define "graphquota.policyVolume" -}}
- name: graphquota-policy
  projected:
    sources:
      - configMap: {name: {{ include "graphquota.policyConfigMap" . | quote }}}
      {{- if or .Values.admin.operators .Values.admin.operatorsSecret }}
      - secret:
          name: {{ .Values.admin.operatorsSecret | default (printf "%s-operators" (include "graphquota.fullname" .)) | quote }}
          items: [{key: operators.yaml, path: operators.yaml}]
      {{- end }}
      {{- with .Values.valkey.passwordSecret }}
      - secret:
          name: {{ quote . }}
          items: [{key: {{ $.Values.valkey.passwordKey | default "password" | quote }}, path: valkey-password}]
      {{- end }}
      {{- with .Values.valkey.tlsSecret }}
      - secret: {name: {{ quote . }}}
      {{- end }}
      {{- with .Values.extraFiles }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
{{- end }}

{{- define "graphquota.volumes" -}}
{{ include "graphquota.policyVolume" . }}
{{- if has .Values.mode (list "sidecar" "overlay") }}
- name: graphquota-socket
  emptyDir: {medium: Memory, sizeLimit: 1Mi}
{{- end }}
{{- with .Values.extraVolumes }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* The gzipped files beside the policy, by name, each in base64 without line breaks. */}}
{{- define "graphquota.gzippedFiles" -}}
{{- range $name, $encoded := dict "supergraph.graphql.gz" .Values.graph.schemaGzip "manifest.json.gz" .Values.graph.persistedQueriesGzip }}
{{- if $encoded }}
{{ $name }}: {{ regexReplaceAll `\s` $encoded "" | quote }}
{{- end }}
{{- end }}
{{- end }}
