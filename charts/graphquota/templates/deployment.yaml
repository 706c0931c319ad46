{{- if ne .Values.mode "overlay" }}
{{- $sidecar := eq .Values.mode "sidecar" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "graphquota.metadata" (list . "") | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ int .Values.replicaCount }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "graphquota.selector" . | nindent 6 }}
  {{- /* No checksum of a ConfigMap belongs here: both programs reload their files. */}}
  template:
    metadata:
      labels:
        {{- include "graphquota.releaseLabels" . | nindent 8 }}
        {{- include "graphquota.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "graphquota.podDefaults" . | nindent 6 }}
      terminationGracePeriodSeconds: {{ int .Values.terminationGracePeriodSeconds }}
      {{- range $key, $value := set (pick .Values "serviceAccountName" "priorityClassName" "affinity" "topologySpreadConstraints") "securityContext" .Values.podSecurityContext }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if $sidecar }}
      initContainers:
        - {{ include "graphquota.container" . | indent 10 | trim }}
      containers:
        - {{ include "graphquota.routerContainer" . | indent 10 | trim }}
      {{- else }}
      containers:
        - {{ include "graphquota.container" . | indent 10 | trim }}
      {{- end }}
      volumes:
        {{- include "graphquota.volumes" . | nindent 8 }}
        {{- if $sidecar }}
        {{- include "graphquota.routerVolumes" . | nindent 8 }}
        {{- end }}
{{- end }}
