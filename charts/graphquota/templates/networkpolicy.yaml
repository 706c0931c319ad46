{{- if .Values.networkPolicy.enabled }}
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
    {{- if eq .Values.mode "service" }}
    - ports: [{port: 8081}]
      from:
        {{- toYaml .Values.networkPolicy.router | nindent 8 }}
    {{- else }}
    {{- /* Every port but ours is the router's, or a mesh's. The usual ones are named too, for network plugins that ignore endPort. */}}
    {{- if eq .Values.mode "proxy" }}
    - ports: [{port: 8080}, {port: 8083, endPort: 65535}]
    {{- else if (.Values.proxy).inFront }}
    - ports: [{port: 8080}, {port: 8088}, {port: 9090}, {port: 8083, endPort: 65535}]
    {{- else }}
    - ports: [{port: 4000}, {port: 8088}, {port: 9090}, {port: 1, endPort: {{ empty (.Values.proxy).subgraphs | ternary 8081 8080 }}}, {port: 8083, endPort: 65535}]
    {{- end }}
      {{- with .Values.networkPolicy.clients }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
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
