{{- /* The mounted policy is valid, and the wiring gives it all that it needs. */ -}}
{{- $hasRouter := ne .Values.mode "proxy" -}}
{{ include "graphquota.testPod" (list . "-check") }}
  containers:
    - name: check
      {{- include "graphquota.ownImage" . | nindent 6 }}
      args:
        - check
        - /etc/graphquota/policy.yaml
        {{- with include "graphquota.proxyArgs" . | trim }}
        {{- . | nindent 8 }}
        {{- end }}
        {{- if $hasRouter }}
        - --router-config=/etc/router/router.yaml
        {{- end }}
        {{- if include "graphquota.isHive" . }}
        - --router=hive
        {{- end }}
        {{- if and $hasRouter (ne .Values.mode "sidecar") }}
        {{- /* The rest of router.yaml, which validates tokens, is not this chart's. */}}
        - --wiring-only
        {{- end }}
      env:
        {{- include "graphquota.env" . | nindent 8 }}
      securityContext:
        {{- toYaml .Values.securityContext | nindent 8 }}
      volumeMounts:
        - {name: graphquota-policy, mountPath: /etc/graphquota, readOnly: true}
        {{- if $hasRouter }}
        - {name: router-configuration, mountPath: /etc/router, readOnly: true}
        {{- end }}
        {{- with .Values.extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    {{- include "graphquota.policyVolume" . | nindent 4 }}
    {{- if $hasRouter }}
    - name: router-configuration
      configMap: {name: "{{ include "graphquota.fullname" . }}-router"}
    {{- end }}
    {{- with .Values.extraVolumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
