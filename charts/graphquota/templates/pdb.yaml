{{- if and .Values.podDisruptionBudget.enabled (ne .Values.mode "overlay") }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "graphquota.metadata" (list . "") | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "graphquota.selector" . | nindent 6 }}
{{- end }}
