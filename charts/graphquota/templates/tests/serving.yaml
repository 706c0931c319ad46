{{- /* A pod is ready, runs the latest policy that it was given, and has not lost its store. */ -}}
{{- if ne .Values.mode "overlay" }}
{{ include "graphquota.testPod" (list . "-serving") }}
  containers:
    - name: serving
      {{- include "graphquota.image" .Values.tests.image | nindent 6 }}
      env:
        - {name: OPS_URL, value: "http://{{ include "graphquota.fullname" . }}-ops:8082"}
      command:
        - sh
        - -ec
        - |
          curl -fsS --max-time 10 --retry 5 --retry-connrefused "$OPS_URL/readyz"
          metrics=$(curl -fsS --max-time 10 "$OPS_URL/metrics")
          for want in 'graphquota_config_last_reload_successful 1' 'graphquota_breaker_state 0'; do
            echo "$metrics" | grep -x "$want" || { echo "the metrics lack: $want"; exit 1; }
          done
      securityContext:
        {{- toYaml .Values.securityContext | nindent 8 }}
{{- end }}
