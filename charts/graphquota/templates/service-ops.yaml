{{- /* Apart from the main Service, which may be a load balancer. */ -}}
{{- if ne .Values.mode "overlay" }}
apiVersion: v1
kind: Service
metadata:
  {{- include "graphquota.metadata" (list . "-ops") | nindent 2 }}
spec:
  selector:
    {{- include "graphquota.selector" . | nindent 4 }}
  ports:
    - {name: http-ops, port: 8082, targetPort: 8082}
{{- end }}
