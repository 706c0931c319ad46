//go:build chart

package chart

import (
	"strings"
	"testing"
)

func TestHiveRouterIsWiredInBothItsModes(t *testing.T) {
	for mode, url := range map[string]string{"sidecar": "url: unix:///run/graphquota/", "service": "from_env: GRAPHQUOTA_URL"} {
		r := render(t, "--set=router.type=hive,mode="+mode)
		if !strings.Contains(r.routerYAML(t), url) || strings.Contains(string(r), "graphquota-rhai") {
			t.Errorf("%s: want %q and no Rhai in:\n%s", mode, url, r)
		}
		if strings.Contains(string(r), "checksum/router") != (mode == "sidecar") {
			t.Errorf("%s: only a pod with Hive Router in it restarts when the router's configuration changes", mode)
		}
		newNode(t, r).wantTestPasses("-check")
	}
}

func TestTheConsoleIsOffUntilItIsAskedFor(t *testing.T) {
	if r := string(render(t)); strings.Contains(r, release+"-console") || strings.Contains(r, "GRAPHQUOTA_VIEWER_TOKEN") {
		t.Error("the default values have the console's Service or a viewer token")
	}
	for _, mode := range modes {
		r := render(t, "--set=console.service.enabled=true,admin.existingSecret=admin,admin.viewerSecret=viewer,mode="+mode)
		r.find(t, "Service", release+"-console")
		if !strings.Contains(string(r), `secretKeyRef: {name: "viewer", key: "token"}`) {
			t.Errorf("%s: the viewer token does not come from its Secret", mode)
		}
	}
}

func TestOperatorsReachTheSidecarWithoutARestart(t *testing.T) {
	with := func(name string) rendered {
		operators := `[{"name": "` + name + `", "role": "admin", "token_sha256": "` + strings.Repeat("12", 32) + `"}]`
		return render(t, "--set=drainSeconds=1,console.service.enabled=true", "--set-json=admin.operators="+operators)
	}
	n := newNode(t, with("dana"))
	pod := n.release.pod(t).Spec
	s := n.start(pod)
	n.secrets = newNode(t, with("eli")).secrets
	n.mount(pod)
	s.AwaitLog("operators loaded")
}
