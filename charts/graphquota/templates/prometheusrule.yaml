{{- if .Values.alerts.enabled }}
{{- $release := printf `job=%q, namespace=%q` (include "graphquota.fullname" .) .Release.Namespace }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "graphquota.metadata" (list . "") | nindent 2 }}
    {{- with .Values.alerts.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace `job="graphquota"` $release | replace "docs/runbook.md" .Values.alerts.runbookUrl | fromYaml | toYaml | nindent 2 }}
{{- end }}
