{{- define "graphquota.name" -}}
{{ .Values.nameOverride | default .Chart.Name }}
{{- end }}

{{/* Short enough to take any of the chart's suffixes within a Service name's 63 characters. */}}
{{- define "graphquota.fullname" -}}
{{- $name := include "graphquota.name" . -}}
{{- $joined := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) -}}
{{ .Values.fullnameOverride | default $joined | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "graphquota.releaseLabels" -}}
app.kubernetes.io/name: {{ include "graphquota.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "graphquota.labels" -}}
{{ include "graphquota.releaseLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | replace "+" "_" | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* Marks the pods that run graphquota. It is a label of our own so that Apollo's pods can carry it too. */}}
{{- define "graphquota.selector" -}}
graphquota/release: {{ include "graphquota.fullname" . | quote }}
{{- end }}

{{/* The name, namespace and labels of a resource. Takes the root and a suffix for the name. */}}
{{- define "graphquota.metadata" -}}
{{- $root := first . -}}
name: {{ print (include "graphquota.fullname" $root) (last .) | quote }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "graphquota.labels" $root | nindent 2 }}
{{- end }}

{{/* A container's image and pull policy. Takes an image block of the values. */}}
{{- define "graphquota.image" -}}
image: "{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag }}{{ end }}"
imagePullPolicy: {{ .pullPolicy }}
{{- end }}

{{/* What every pod of the chart has in common. */}}
{{- define "graphquota.podDefaults" -}}
automountServiceAccountToken: false
enableServiceLinks: false
{{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/*
"true" if the bundled Valkey keeps its data. Unless the values say, it does for a policy with months or
accounts, and for one that the chart cannot see.
*/}}
{{- define "graphquota.valkeyPersists" -}}
{{- $chosen := dig "persistence" "enabled" "auto" .Values.valkey.bundled }}
{{- if kindIs "bool" $chosen }}
{{- if $chosen }}true{{ end }}
{{- else if or .Values.existingConfigMap (regexMatch `(?m)^[^#\n]*(\b1mo\b|\baccounts["']?\s*:)` .Values.policy) }}true{{ end }}
{{- end }}
