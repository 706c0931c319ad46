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
      {{- if include "graphquota.upstream" . }}
      {{- /* By number, since older clusters do not look for a name among a pod's sidecars. */}}
      targetPort: 8080
      {{- else }}
      targetPort: {{ eq .Values.mode "sidecar" | ternary "http" "coprocessor" }}
      {{- end }}
{{- end }}
