{{- with .Values.admin.operators }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "graphquota.metadata" (list $ "-operators") | nindent 2 }}
data:
  operators.yaml: {{ toYaml . | b64enc | quote }}
{{- end }}
