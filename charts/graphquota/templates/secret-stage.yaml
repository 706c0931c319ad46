{{- if and (eq .Values.mode "service") (not (.Values.stageSecret).existingSecret) }}
{{- $name := (include "graphquota.stageSecretRef" . | fromYaml).name }}
{{- $key := (include "graphquota.stageSecretRef" . | fromYaml).key }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "graphquota.metadata" (list . "-stage") | nindent 2 }}
{{- /* Without a cluster to look in, each rendering makes a new value. Applying it must fail, or routers and pods would disagree. */}}
immutable: true
data:
  {{ $key }}: {{ get $kept $key | default (randAlphaNum 32 | b64enc) | quote }}
{{- end }}
