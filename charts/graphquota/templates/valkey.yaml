{{- if .Values.valkey.bundled.enabled }}
{{- $valkey := .Values.valkey.bundled }}
{{- $persistence := $valkey.persistence | default dict }}
{{- $persists := include "graphquota.valkeyPersists" . }}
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
      {{- if $persists }}
      {{- with .Values.securityContext.runAsGroup }}
      securityContext: {fsGroup: {{ int . }}}
      {{- end }}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: {{ $persistence.existingClaim | default (printf "%s-valkey" (include "graphquota.fullname" .)) | quote }}}
      {{- end }}
      containers:
        - name: valkey
          {{- include "graphquota.image" $valkey.image | nindent 10 }}
          command: [valkey-server]
          args: [--save, "", --protected-mode, "no", --maxmemory, {{ quote $valkey.maxMemory }}, --maxmemory-policy, noeviction
            {{- if $persists }}, --appendonly, "yes", --appendfsync, everysec, --dir, /data/{{ end }}]
          {{- if $persists }}
          volumeMounts:
            - {name: data, mountPath: /data}
          {{- end }}
          ports:
            - {name: valkey, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: valkey}
            periodSeconds: 2
          resources:
            {{- toYaml $valkey.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
{{- if and $persists (not $persistence.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "graphquota.metadata" (list . "-valkey") | nindent 2 }}
  annotations:
    {{- /* People bill from this data, so it outlasts `helm uninstall`. */}}
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with $persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ $persistence.size | default "1Gi" | quote }}}
{{- end }}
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
