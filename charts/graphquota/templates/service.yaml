{{- if ne .Values.mode "overlay" }}
apiVersion: v1
kind: Service
metadata:
  {{- include "graphquota.metadata" (list . "") | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "graphquota.selector" . | nindent 4 }}
  ports:
    - name: http
      port: {{ int .Values.service.port }}
      targetPort: {{ eq .Values.mode "sidecar" | ternary "http" "coprocessor" }}
{{- end }}
