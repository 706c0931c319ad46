//go:build chart

package chart

import (
	"strings"
	"testing"
)

func TestLint(t *testing.T) {
	lint := []string{"lint", "--strict", inRepo(t, "charts/graphquota")}
	offline.run(t, "helm", lint...)
	for _, mode := range append(modes, "proxy") {
		offline.run(t, "helm", append(lint, inMode(t, mode)...)...)
	}
}

func TestMistakesAreRefusedByName(t *testing.T) {
	for _, c := range []struct{ flag, want string }{
		{"--set=mode=daemon", "/mode"},
		{"--set=mode=proxy", "needs proxy.upstream"},
		{"--set=mode=proxy,proxy.upstream=http://shop/graphql", "/proxy/upstream"},
		{"--set=mode=proxy,proxy.upstream=http://shop,proxy.subgraphs.a=http://a", "each router needs its own"},
		{"--set=mode=service,router.type=hive,proxy.subgraphs.a=http://a", "each router needs its own"},
		{"--set=proxy.subgraphs.a=http://a", "or set proxy.inFront"},
		{"--set=mode=overlay,proxy.inFront=true", "is for sidecar mode"},
		{"--set=proxy.upstream=http://shop", "needs mode=proxy"},
		{"--set=replicas=3", "'replicas' not allowed"},
		{"--set=replicaCount=many", "/replicaCount"},
		{"--set=valkey.url=redis://valkey", "'url' not allowed"},
		{"--set=valkey=null", "missing property 'valkey'"},
		{"--set=valkey.bundled=true", "/valkey/bundled"},
		{"--set=image.digest=abc", "/image/digest"},
		{"--set=policy.version=1", "/policy"},
		{"--set=policy=policy.yaml", "--set-file policy="},
		{"--set=graph.schema=supergraph.graphql", "--set-file graph.schema="},
		{"--set=tracing.endpoint=collector:4318", "/tracing/endpoint"},
		{"--set=router.scripts.main=x", "'main'"},
		{"--set-json=networkPolicy.router=[]", "/networkPolicy/router"},
		{"--set=networkPolicy.router=null", "'router'"},
		{`--set-json=networkPolicy.router=[{"podSelector":{"app":"router"}}]`, "'app' not allowed"},
		{"--set=valkey.existingSecret=a,valkey.bundled.enabled=true", "keep one"},
		{"--set=existingConfigMap=a,graph.schema=type Query", "put those files in it"},
		{"--set=router.localSupergraph=true", "needs the supergraph"},
		{"--set=router.graphos.existingSecret=a", "router.graphos.graphRef"},
		{"--set=router.configuration.coprocessor.url=a", "router.wiring"},
		{"--set=mode=service,router.configuration.a=b", "no effect in service mode"},
		{"--set=mode=service,service.type=LoadBalancer", "must be ClusterIP"},
		{"--set=autoscaling.minReplicas=11", "above autoscaling.maxReplicas"},
		{"--set=drainSeconds=60", "must exceed drainSeconds"},
		{"--set=router.wiring=cors: {}", "no coprocessor block"},
		{"--set=router.type=hive,mode=overlay", "use mode sidecar or service"},
		{"--set=router.type=hive,router.wiring=cors: {}", "--router hive"},
		{"--set=console.service.enabled=true", "set admin.existingSecret"},
		{"--set=admin.viewerSecret=viewer", "set admin.existingSecret"},
		{setFile(t, "router.wiring", "coprocessor: {client: {experimental_http2: http2only}}"), "unix socket"},
		{setFile(t, "router.wiring", "coprocessor: {client: {http2: http2only}}"), "unix socket"},
		{setFile(t, "graph.schema", "\x1f\x8b\x08"), "graph.schemaGzip"},
		{"--set=graph.schemaGzip=supergraph.graphql.gz", "gzip -c FILE | base64"},
		{setFile(t, "graph.schemaGzip", "H4sI"+strings.Repeat("AAAA", 1<<19)), "1 MiB"},
		{"--set=existingConfigMap=a,graph.persistedQueriesGzip=H4sI", "put those files in it"},
		{"--set=valkey.tlsSecret=a,valkey.bundled.enabled=true", "no password and no TLS"},
		{setFile(t, "policy", callersMay(1)), "valkey.existingSecret"},
		{setFile(t, "graph.schema", strings.Repeat("# padding\n", 1<<17)), "1 MiB"},
	} {
		if _, err := offline.try(t, "helm", helm(t, "template", c.flag)...); err == nil {
			t.Errorf("%s was accepted", c.flag)
		} else if _, message, _ := strings.Cut(err.Error(), "\n"); !strings.Contains(message, c.want) {
			t.Errorf("%s was refused without a word of %s:\n%s", c.flag, c.want, message)
		}
	}
}

func TestFilesArriveByteForByte(t *testing.T) {
	for name, text := range map[string]string{
		"from Windows":     "\ufeffversion: 1\r\nmode: shadow\r\n",
		"no final newline": "version: 1",
		"blank lines":      "\n  version: 1 \n\n\n",
		"markup":           "---\n# {{ .Release.Name }} é\t${VALKEY_URL}\nversion: 1\n---\nkind: Secret\n",
	} {
		r := render(t, setFile(t, "policy", text), setFile(t, "graph.schema", text), setFile(t, "graph.persistedQueries", text))
		for _, key := range []string{"policy.yaml", "supergraph.graphql", "manifest.json"} {
			if got := r.file(t, "-policy", key); got != text {
				t.Errorf("%s: %s is %q, want %q", name, key, got, text)
			}
		}
	}
}
