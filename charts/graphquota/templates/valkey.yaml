{{- if .Values.valkey.bundled.enabled }}
{{- $valkey := .Values.valkey.bundled }}
{{- $labels := printf "%s\napp.kubernetes.io/component: valkey" (include "graphquota.releaseLabels" .) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "graphquota.metadata" (list . "-valkey") | nindent 2 }}
spec:
  replicas: 1
  {{- /* Two at once would each keep their own counts. */}}
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- $labels | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $labels | nindent 8 }}
    spec:
      {{- include "graphquota.podDefaults" . | nindent 6 }}
      containers:
        - name: valkey
          {{- include "graphquota.image" $valkey.image | nindent 10 }}
          command: [valkey-server]
          args: [--save, "", --protected-mode, "no", --maxmemory, {{ quote $valkey.maxMemory }}, --maxmemory-policy, noeviction]
          ports:
            - {name: valkey, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: valkey}
            periodSeconds: 2
          resources:
            {{- toYaml $valkey.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "graphquota.metadata" (list . "-valkey") | nindent 2 }}
spec:
  selector:
    {{- $labels | nindent 4 }}
  ports:
    - {name: tcp-valkey, port: 6379, targetPort: valkey}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "graphquota.metadata" (list . "-valkey") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- $labels | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 6379}]
      from:
        - podSelector:
            matchLabels:
              {{- include "graphquota.selector" . | nindent 14 }}
{{- end }}
