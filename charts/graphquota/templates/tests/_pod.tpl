{{/* A test pod up to its containers. Takes the root and a suffix for the name. */}}
{{- define "graphquota.testPod" -}}
apiVersion: v1
kind: Pod
metadata:
  {{- include "graphquota.metadata" . | nindent 2 }}
    app.kubernetes.io/component: test
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "graphquota.podDefaults" (first .) | nindent 2 }}
  restartPolicy: Never
{{- end }}
