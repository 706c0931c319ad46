{{- if and (ne .Values.mode "sidecar") (include "graphquota.needsScripts" .) }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "graphquota.metadata" (list . "-overlay") | nindent 2 }}
data:
  values.yaml: |
    # Values for Apollo's router chart. Helm replaces lists, so add your own entries to those here.
    router:
      configuration:
        {{- include "graphquota.routerFragment" . | nindent 8 }}
    {{- if eq .Values.mode "service" }}
    extraEnvVars:
      {{- include "graphquota.routerEnv" . | nindent 6 }}
    {{- end }}
    extraVolumeMounts:
      {{- include "graphquota.routerMounts" . | nindent 6 }}
    extraVolumes:
      {{- include "graphquota.rhaiVolume" . | nindent 6 }}
    {{- if eq .Values.mode "overlay" }}
      {{- include "graphquota.volumes" . | nindent 6 }}
    initContainers:
      - {{ include "graphquota.container" . | indent 8 | trim }}
    extraLabels:
      {{- include "graphquota.selector" . | nindent 6 }}
    terminationGracePeriodSeconds: {{ int .Values.terminationGracePeriodSeconds }}
    {{- with .Values.imagePullSecrets }}
    imagePullSecrets:
      {{- toYaml . | nindent 6 }}
    {{- end }}
    {{- end }}
{{- end }}
