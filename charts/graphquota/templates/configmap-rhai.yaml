{{- if include "graphquota.needsScripts" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "graphquota.metadata" (list . "-rhai") | nindent 2 }}
data:
  {{- mergeOverwrite ((.Files.Glob "files/rhai/*.rhai").AsConfig | fromYaml) .Values.router.scripts | toYaml | nindent 2 }}
{{- end }}
