{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "graphquota.metadata" (list . "") | nindent 2 }}
    {{- with .Values.podMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "graphquota.selector" . | nindent 6 }}
  {{- /* The alerts select by job, which this makes the release's full name. */}}
  jobLabel: graphquota/release
  podMetricsEndpoints:
    - port: graphquota-ops
      interval: {{ .Values.podMonitor.interval }}
{{- end }}
