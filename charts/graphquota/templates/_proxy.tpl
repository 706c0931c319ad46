{{/* The proxy: in front of a server or of the pod's router, and between that router and its subgraphs. */}}

{{/* The origin that graphquota stands in front of, or empty if it is a coprocessor. */}}
{{- define "graphquota.upstream" -}}
{{- if eq .Values.mode "proxy" -}}
{{ required "proxy mode needs proxy.upstream, the origin of your GraphQL server, such as http://shop:4000" (.Values.proxy).upstream }}
{{- else if (.Values.proxy).inFront -}}
http://127.0.0.1:4000
{{- end -}}
{{- end }}

{{/* Where the pod's router finds graphquota. Hive Router cannot fetch over a unix socket. */}}
{{- define "graphquota.localURL" -}}
{{ if or (.Values.proxy).subgraphs (include "graphquota.upstream" .) }}http://127.0.0.1:8081{{ else }}{{ include "graphquota.socket" . }}{{ end }}
{{- end }}

{{/* The flags that say where graphquota stands, for `serve` and `check` alike. */}}
{{- define "graphquota.proxyArgs" -}}
{{- with include "graphquota.upstream" . }}
- {{ print "--upstream=" . | quote }}
{{- end }}
{{- range $name, $url := (.Values.proxy).subgraphs }}
- {{ printf "--subgraph=%s=%s" $name $url | quote }}
{{- end }}
{{- end }}

{{/*
Changes a router's configuration so that the fetches of proxy.subgraphs come through graphquota, with the header that
names their request. The user's own header rules are kept. Takes the root and the configuration, and prints nothing.
*/}}
{{- define "graphquota.sendFetches" -}}
{{- $root := first . -}}
{{- $configuration := last . -}}
{{- $forward := dict "propagate" (dict "named" "graphquota-request") -}}
{{- range $name, $_ := ($root.Values.proxy).subgraphs -}}
{{- $url := printf "%s/subgraphs/%s" (include "graphquota.localURL" $root) $name -}}
{{- $rules := dig "headers" "subgraphs" $name "request" list $configuration -}}
{{- if kindIs "map" $rules }}{{ $rules = $rules.operations | default list }}{{ end -}}
{{- $request := append $rules $forward -}}
{{- $own := dict "override_subgraph_urls" (dict "subgraphs" (dict $name (dict "url" $url))) -}}
{{- if not (include "graphquota.isHive" $root) -}}
{{- $own = dict "override_subgraph_url" (dict $name $url) -}}
{{- $request = dict "operations" $request -}}
{{- end -}}
{{- $_ := mergeOverwrite $configuration $own (dict "headers" (dict "subgraphs" (dict $name (dict "request" $request)))) -}}
{{- end -}}
{{- end }}
