apiVersion: v1
kind: Pod
metadata:
  name: router
  labels: {{ toJson .Values.extraLabels }}
spec:
  terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
  initContainers: {{ toJson .Values.initContainers }}
  volumes: {{ toJson .Values.extraVolumes }}
  containers:
    - name: router
      image: router
      volumeMounts: {{ toJson .Values.extraVolumeMounts }}
      securityContext:
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
