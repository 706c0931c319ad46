//go:build chart

package chart

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"graphquota/internal/testbed"
)

// callersMay is a policy whose one shared quota admits so many requests for each caller.
func callersMay(requests int) string {
	return fmt.Sprintf(`version: 1
store: {url: "${VALKEY_URL}", timeout: 30s}
for_environment:
  callers:
    by: [caller]
    rules: [{requests: %d, per: 1h, algorithm: sliding_window}]
`, requests)
}

func TestAPolicyEditChangesOnlyItsConfigMap(t *testing.T) {
	for _, mode := range modes {
		before := render(t, inMode(t, mode)...).objects(t)
		after := render(t, inMode(t, mode, setFile(t, "policy", callersMay(7)), setFile(t, "graph.persistedQueries", `{"operations": []}`))...)
		// Only a cluster can keep the Secret as it is.
		for _, old := range before {
			changed := after.find(t, old.Kind, old.Metadata.Name).text != old.text
			if want := old.Metadata.Name == release+"-policy"; changed != want && old.Kind != "Secret" {
				t.Errorf("%s: %s %s changed: %t, want %t", mode, old.Kind, old.Metadata.Name, changed, want)
			}
		}
	}
}

func TestTheChartShipsTheRepositorysFiles(t *testing.T) {
	r := render(t, "--set", "dashboard.enabled=true")
	scripts, err := filepath.Glob(inRepo(t, "rhai/*.rhai"))
	if err != nil || len(scripts) == 0 {
		t.Fatalf("found the scripts %q: %v", scripts, err)
	}
	same := func(path, got string) {
		if diff := cmp.Diff(strings.TrimSpace(read(t, path)), strings.TrimSpace(got)); diff != "" {
			t.Errorf("%s (-repository +chart):\n%s", path, diff)
		}
	}
	for _, script := range scripts {
		same("rhai/"+filepath.Base(script), r.file(t, "-rhai", filepath.Base(script)))
	}
	same("config/dashboard.json", r.file(t, "-dashboard", "graphquota.json"))
}

func TestAUsersMainScriptReplacesOnlyOurs(t *testing.T) {
	r := render(t, setFile(t, `router.scripts.main\.rhai`, "// ours"))
	if main, module := r.file(t, "-rhai", "main.rhai"), r.file(t, "-rhai", "graphquota.rhai"); main != "// ours" || module == "" {
		t.Errorf("main.rhai is %q, and graphquota.rhai has %d bytes", main, len(module))
	}
}

// wiring is the part of router.yaml that names graphquota. Its stages are compared, never read.
type wiring struct {
	Coprocessor struct {
		URL    string
		Stages map[string]any `yaml:",inline"`
	}
	Rhai struct{ Scripts, Main string }
}

func TestEveryModeWiresWhatTheRepositoryDoes(t *testing.T) {
	want := decode[wiring](t, read(t, "config/router.yaml")).Coprocessor.Stages
	for _, mode := range modes {
		r := render(t, inMode(t, mode)...)
		got := decode[wiring](t, r.routerYAML(t))
		if diff := cmp.Diff(want, got.Coprocessor.Stages); diff != "" {
			t.Errorf("%s (-config/router.yaml +chart):\n%s", mode, diff)
		}
		if mode == "sidecar" {
			continue
		}
		overlay := decode[struct {
			Router struct{ Configuration wiring }
		}](t, r.file(t, "-overlay", "values.yaml"))
		if diff := cmp.Diff(got, overlay.Router.Configuration); diff != "" {
			t.Errorf("%s (-router.yaml +overlay):\n%s", mode, diff)
		}
	}
}

func TestTheUsersRouterConfigurationIsKept(t *testing.T) {
	type settings struct {
		Supergraph struct {
			Listen, Path  string
			Introspection bool
		}
		Limits map[string]map[string]int
		CORS   struct {
			Exposed []string `yaml:"expose_headers"`
		}
	}
	const own = `{"supergraph": {"listen": "127.0.0.1:1", "path": "/graphql", "introspection": true}, "limits": {"router": {"http_max_request_bytes": 5000000}}}`
	want := decode[settings](t, own)
	want.Supergraph.Listen = "0.0.0.0:4000"
	want.CORS = decode[settings](t, read(t, "config/router.yaml")).CORS
	if diff := cmp.Diff(want, decode[settings](t, render(t, "--set-json=router.configuration="+own).routerYAML(t))); diff != "" {
		t.Errorf("router.yaml (-want +got):\n%s", diff)
	}
}

func TestOur503sLeaveTheRouterReady(t *testing.T) {
	allowed := func(flags ...string) int {
		return decode[struct {
			Health struct{ Readiness struct{ Allowed int } } `yaml:"health_check"`
		}](t, render(t, flags...).routerYAML(t)).Health.Readiness.Allowed
	}
	for _, mode := range modes {
		if got := allowed("--set=mode="+mode, setFile(t, "router.wiring", wiringFor(t, callersMay(1)))); got != 1_000_000_000 {
			t.Errorf("%s: the router is unready after %d rejections", mode, got)
		}
	}
	if got := allowed("--set=router.configuration.health_check.readiness.allowed=7"); got != 7 {
		t.Errorf("the user's own 7 became %d", got)
	}
}

func wiringFor(t *testing.T, policy string) string {
	t.Helper()
	return offline.run(t, testbed.Binary(t), "router-config", testbed.WriteFile(t, "policy.yaml", policy))
}

func TestGeneratedWiringReplacesTheChartsWhole(t *testing.T) {
	generated := wiringFor(t, callersMay(1))
	got := decode[wiring](t, render(t, setFile(t, "router.wiring", generated)).routerYAML(t)).Coprocessor
	if diff := cmp.Diff(decode[wiring](t, generated).Coprocessor.Stages, got.Stages); diff != "" {
		t.Errorf("(-router-config +chart):\n%s", diff)
	}
	if !strings.HasPrefix(got.URL, "unix://") {
		t.Errorf("the router calls %s, want the socket", got.URL)
	}
}

func TestTheSidecarStartsFirstAndStopsLast(t *testing.T) {
	for _, mode := range []string{"sidecar", "overlay"} {
		first := render(t, inMode(t, mode)...).pod(t).Spec.InitContainers[0]
		if first.Name != "graphquota" || first.RestartPolicy != "Always" || first.Startup.Get.Path == "" {
			t.Errorf("%s: the first init container is no native sidecar with a startup probe: %+v", mode, first)
		}
	}
}

func TestEachServiceLeadsToOneKindOfPod(t *testing.T) {
	r := render(t, inMode(t, "service")...)
	pods := map[string]map[string]string{
		"graphquota": r.pod(t).Metadata.Labels,
		"valkey":     r.find(t, "Deployment", release+"-valkey").Spec.Template.Metadata.Labels,
		"test":       r.find(t, "Pod", release+"-serving").Metadata.Labels,
	}
	for suffix, want := range map[string]string{"": "graphquota", "-ops": "graphquota", "-valkey": "valkey"} {
		for name, labels := range pods {
			if got := r.find(t, "Service", release+suffix).Spec.Selector.selects(labels); got != (name == want) {
				t.Errorf("the Service %s%s selects the %s pod: %t", release, suffix, name, got)
			}
		}
	}
}
