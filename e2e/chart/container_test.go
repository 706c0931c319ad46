//go:build chart

package chart

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"graphquota/internal/testbed"
)

func TestTheDefaultsStartTheBinary(t *testing.T) {
	n := newNode(t, render(t))
	n.start(n.release.pod(t).Spec)
	n.wantAdmitted(1)
	n.wantTestPasses("-check")
}

func TestAKilledSidecarRestartsOnItsOldSocket(t *testing.T) {
	n := newNode(t, render(t))
	pod := n.release.pod(t).Spec
	n.start(pod).Kill()
	n.start(pod)
	n.wantAdmitted(1)
}

func TestEveryModeStartsTheBinaryAndReloads(t *testing.T) {
	for _, mode := range modes {
		t.Run(mode, func(t *testing.T) {
			withPolicy := func(policy string) rendered {
				return render(t, inMode(t, mode, "--set=drainSeconds=1", setFile(t, "policy", policy))...)
			}
			n := newNode(t, withPolicy(callersMay(2)))
			n.startStore(mode)
			n.secrets["graphquota-admin/token"] = "a-token-for-this-test"
			pod := n.release.pod(t).Spec
			s := n.start(pod)
			n.wantAdmitted(2)
			n.wantRefused()

			hash := s.Metric("config_hash")
			n.release = withPolicy(callersMay(3))
			n.mount(pod)
			s.Await("the reload", func() bool { return s.Metric("config_hash") != hash })
			s.Await("the raised limit", func() bool { return strings.Contains(n.call(), `"continue"`) })
			n.wantRefused()
			if failed := s.Metric("decisions_total", `outcome="failed_open"`); failed != 0 {
				t.Errorf("%v decisions were made without the store", failed)
			}
			if status := s.Stop(); status != 0 {
				t.Errorf("SIGTERM ended it with status %d:\n%s", status, s.Log())
			}
		})
	}
}

func TestSchemaAndManifestAreFoundBesideThePolicyAndReload(t *testing.T) {
	withSchema := func(schema string) rendered {
		return render(t, setFile(t, "graph.schema", schema), setFile(t, "graph.persistedQueries", read(t, "e2e/graph/manifest.json")),
			setFile(t, "policy", "version: 1\ngraph: {schema: supergraph.graphql, persisted_queries: manifest.json}\ncaps: {cost: 5}\n"))
	}
	n := newNode(t, withSchema("type Query { orders: Order } type Order { id: ID }"))
	pod := n.release.pod(t).Spec
	s := n.start(pod)
	n.wantAdmitted(1)

	n.release = withSchema("type Query { orders: [Order] } type Order { id: ID }")
	n.mount(pod)
	s.Await("a list to exceed the cap", func() bool { return strings.Contains(n.call(), "OPERATION_TOO_LARGE") })
}

func TestHelmTestNoticesARejectedPolicy(t *testing.T) {
	n := newNode(t, render(t, "--set=mode=service"))
	pod := n.release.pod(t).Spec
	s := n.start(pod)
	n.wantTestPasses("-serving")

	n.release = render(t, "--set=mode=service", setFile(t, "policy", "version: 1\nfor_instanse: {}\n"))
	n.mount(pod)
	s.Await("the failed reload", func() bool { return s.Metric("config_last_reload_successful") == 0 })
	for test, want := range map[string]string{"-check": "policy.yaml:2:1", "-serving": "lack: graphquota_config_last_reload_successful"} {
		if output, err := n.runTest(test); err == nil || !strings.Contains(output, want) {
			t.Errorf("the test %s ended with %v, want a failure that says %q:\n%s", test, err, want, output)
		}
	}
}

func TestHelmTestChecksThePolicyAgainstTheWiring(t *testing.T) {
	demanding := "--set-file=policy=testdata/every-unit.yaml"
	for _, mode := range modes {
		for _, flags := range [][]string{inMode(t, mode), inMode(t, mode, demanding)} {
			n := newNode(t, render(t, flags...))
			n.secrets["valkey/url"] = "memory"
			n.wantTestPasses("-check")
		}
	}
	n := newNode(t, render(t, demanding, setFile(t, "router.wiring", wiringFor(t, callersMay(1)))))
	if output, err := n.runTest("-check"); err == nil || !strings.Contains(output, "coprocessor.subgraph") {
		t.Errorf("with too little wired the test ended with %v, want a failure that names a missing stage:\n%s", err, output)
	}
}

func TestHelmTestAsksForTokenValidationOnlyOfItsOwnRouter(t *testing.T) {
	const policy = "version: 1\nfor_instance: {known: {when: {authenticated: true}, rules: [{requests: 1, per: 1s}]}}\n"
	for _, mode := range modes {
		output, err := newNode(t, render(t, "--set=mode="+mode, setFile(t, "policy", policy))).runTest("-check")
		if failed := err != nil; failed != (mode == "sidecar") {
			t.Errorf("%s: the test ended with %v:\n%s", mode, err, output)
		}
	}
}

// startStore runs the bundled Valkey in service mode, whose example values ask for it, and
// otherwise puts the address of another in the Secret.
func (n *node) startStore(mode string) {
	n.t.Helper()
	if mode != "service" {
		n.secrets["valkey/url"] = testbed.StartValkey(n.t).URL()
		return
	}
	n.startBundledStore()
}

func (n *node) startBundledStore() *testbed.Process {
	n.t.Helper()
	pod := n.release.find(n.t, "Deployment", release+"-valkey").Spec.Template.Spec
	n.mount(pod)
	c := pod.Containers[0]
	c.Command = []string{testbed.Tool(n.t, c.Command[0], "redis-server")}
	c.Args = append(c.Args, "--bind", "127.0.0.1", "--port", testbed.Port(n.addresses["6379"]))
	cmd := n.command(c)
	cmd.Dir = n.t.TempDir()
	valkey := testbed.Start(n.t, cmd)
	valkey.AwaitLog("Ready to accept connections")
	return valkey
}

// call makes a stage call where the rendered router.yaml points, as seen from the router's container.
func (n *node) call() string {
	n.t.Helper()
	config := decode[wiring](n.t, n.release.routerYAML(n.t))
	network, address, _ := strings.Cut(config.Coprocessor.URL, "://")
	var router container
	path := "/"
	if network == "unix" {
		router = n.release.pod(n.t).Spec.container(n.t, "router")
		_, err := os.Stat(n.local(router, config.Rhai.Scripts+"/"+config.Rhai.Main))
		testbed.Must(n.t, err)
	} else {
		network = "tcp"
		overlay := strings.Replace(n.release.file(n.t, "-overlay", "values.yaml"), "extraEnvVars:", "env:", 1)
		for name, value := range n.environment(decode[container](n.t, overlay)) {
			address = strings.ReplaceAll(address, "${env."+name+"}", value)
		}
		var secret string
		address, secret, _ = strings.Cut(address, "/")
		path += secret
	}
	address = n.local(router, address)
	if !strings.HasPrefix(address, n.dir) && !strings.HasPrefix(address, "127.0.0.1:") {
		n.t.Fatalf("the router calls %s, which is neither a shared volume nor a Service", config.Coprocessor.URL)
	}
	return n.post(network, address, path)
}

func (n *node) post(network, address, path string) string {
	n.t.Helper()
	dial := func(context.Context, string, string) (net.Conn, error) { return net.Dial(network, address) }
	client := http.Client{Timeout: testbed.Patience, Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
	response, err := client.Post("http://localhost"+path, "application/json", strings.NewReader(testbed.RouterRequest("ada", "{ orders { id } }")))
	testbed.Must(n.t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	testbed.Must(n.t, err)
	return string(reply)
}

func (n *node) wantAdmitted(calls int) {
	n.t.Helper()
	for i := range calls {
		if reply := n.call(); !strings.Contains(reply, `"control":"continue"`) {
			n.t.Fatalf("call %d got %s, want it admitted", i+1, reply)
		}
	}
}

func (n *node) wantRefused() {
	n.t.Helper()
	if reply := n.call(); !strings.Contains(reply, `"break":429`) || !strings.Contains(reply, "retry-after") {
		n.t.Fatalf("got %s, want 429 with Retry-After", reply)
	}
}

func (n *node) wantTestPasses(suffix string) {
	n.t.Helper()
	if output, err := n.runTest(suffix); err != nil {
		n.t.Errorf("the test %s: %v\n%s", suffix, err, output)
	}
}
