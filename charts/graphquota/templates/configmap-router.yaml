{{- if ne .Values.mode "proxy" }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "graphquota.metadata" (list . "-router") | nindent 2 }}
data:
  router.yaml: |
    {{- if include "graphquota.isHive" . }}
    {{- include "graphquota.hiveConfiguration" . | nindent 4 }}
    {{- else }}
    {{- include (eq .Values.mode "sidecar" | ternary "graphquota.routerConfiguration" "graphquota.routerFragment") . | nindent 4 }}
    {{- end }}
{{- end }}
