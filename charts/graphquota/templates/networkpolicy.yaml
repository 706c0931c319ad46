{{- if and .Values.networkPolicy.enabled (eq .Values.mode "service") }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "graphquota.metadata" (list . "") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "graphquota.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8081}]
      from:
        {{- toYaml .Values.networkPolicy.router | nindent 8 }}
    - ports: [{port: 8082}]
      from:
        - podSelector:
            matchLabels:
              {{- include "graphquota.releaseLabels" . | nindent 14 }}
              app.kubernetes.io/component: test
        {{- with .Values.networkPolicy.ops }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
