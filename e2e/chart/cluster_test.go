//go:build chart

package chart

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"graphquota/internal/testbed"
)

// resources lists what each mode's example values install, with * for the release's name.
var resources = map[string]string{
	"sidecar": `ConfigMap/*-dashboard ConfigMap/*-policy ConfigMap/*-rhai ConfigMap/*-router Deployment/* Service/* Service/*-ops
		HorizontalPodAutoscaler/* PodDisruptionBudget/* PodMonitor/* PrometheusRule/* NetworkPolicy/*`,
	"service": `ConfigMap/*-overlay ConfigMap/*-policy ConfigMap/*-rhai ConfigMap/*-router Deployment/* Deployment/*-valkey
		Service/* Service/*-ops Service/*-valkey HorizontalPodAutoscaler/* PodDisruptionBudget/* NetworkPolicy/* NetworkPolicy/*-valkey Secret/*-stage`,
	"overlay": `ConfigMap/*-overlay ConfigMap/*-policy ConfigMap/*-rhai ConfigMap/*-router NetworkPolicy/*`,
}

func TestAgainstAnAPIServer(t *testing.T) {
	k := startCluster(t)
	t.Run("the defaults are admitted", func(t *testing.T) {
		testbed.Must(t, k.admit(t, string(render(t))))
	})
	t.Run("every option is admitted", func(t *testing.T) {
		testbed.Must(t, k.admit(t, string(render(t, "--values", "testdata/every-option.yaml"))))
	})
	t.Run("the proxy is admitted", func(t *testing.T) {
		testbed.Must(t, k.admit(t, string(render(t, inMode(t, "proxy")...))))
		testbed.Must(t, k.admit(t, string(render(t, "--set=router.type=hive,proxy.inFront=true,proxy.subgraphs.a=http://a"))))
	})
	for _, mode := range modes {
		t.Run(mode+" is restricted", func(t *testing.T) { testPodSecurity(t, k, mode) })
		t.Run(mode+" is installed then upgraded then removed", func(t *testing.T) { testLifecycle(t, k, mode) })
	}
	t.Run("a schema of several megabytes is installed and survives an upgrade", func(t *testing.T) {
		encoded := gzipped(t, largeSchema(t))
		k.run(t, "helm", helm(t, "install", setFile(t, "graph.schemaGzip", encoded))...)
		k.run(t, "helm", helm(t, "upgrade", "--reuse-values", "--set=logLevel=warn")...)
		got := k.run(t, "kubectl", "get", "configmap", release+"-policy", `--output=jsonpath={.binaryData.supergraph\.graphql\.gz}`)
		if want := strings.ReplaceAll(encoded, "\r\n", ""); got != want {
			t.Errorf("the ConfigMap holds %d bytes of base64 that differ from the %d given", len(got), len(want))
		}
		k.run(t, "helm", "uninstall", release)
	})
	t.Run("the stage secret outlasts upgrades, and its arrival cuts off no router", func(t *testing.T) {
		secret := func() string {
			return k.run(t, "kubectl", "get", "secret", release+"-stage", "--output=jsonpath={.data.secret}")
		}
		k.run(t, "helm", helm(t, "install", "--set=mode=service")...)
		first := secret()
		k.run(t, "helm", helm(t, "upgrade", "--set=mode=service,logLevel=warn")...)
		k.run(t, "kubectl", "set", "env", "deployment/"+release, "GRAPHQUOTA_STAGE_SECRET-")
		if _, err := k.try(t, "helm", helm(t, "upgrade", "--reuse-values")...); err == nil || !strings.Contains(err.Error(), "stageSecret.previous=none") {
			t.Errorf("an upgrade of pods that ask for no secret got %v, want the upgrade step", err)
		}
		k.run(t, "helm", helm(t, "upgrade", "--reuse-values", "--set=stageSecret.previous=none")...)
		k.run(t, "helm", helm(t, "upgrade", "--reuse-values", "--set=stageSecret.previous=")...)
		if last := secret(); first == "" || last != first {
			t.Errorf("the secret went from %q to %q", first, last)
		}
		k.run(t, "helm", "uninstall", release)
	})
	t.Run("a release changes its mode", func(t *testing.T) {
		for _, mode := range modes {
			k.run(t, "helm", helm(t, "upgrade", inMode(t, mode, "--install")...)...)
			wantInstalled(t, k, resources[mode])
		}
	})
}

func testPodSecurity(t *testing.T, k kubeconfig, mode string) {
	manifests := func(flags ...string) string {
		r := render(t, inMode(t, mode, flags...)...)
		if mode == "overlay" {
			return string(r) + r.overlaidPod(t)
		}
		return string(r)
	}
	testbed.Must(t, k.admit(t, manifests()))

	// Without the test pods, so that the workload itself must be what fails.
	err := k.admit(t, manifests("--skip-tests", "--set", "securityContext.allowPrivilegeEscalation=true"))
	if err == nil || !strings.Contains(err.Error(), "PodSecurity") || !strings.Contains(err.Error(), `"graphquota"`) {
		t.Errorf("a container that may gain privileges got %v, want a refusal by PodSecurity", err)
	}
}

func testLifecycle(t *testing.T, k kubeconfig, mode string) {
	notes := k.run(t, "helm", helm(t, "install", inMode(t, mode)...)...)
	if !strings.Contains(notes, "installed in "+mode+" mode") {
		t.Errorf("the notes do not name the mode:\n%s", notes)
	}
	wantInstalled(t, k, resources[mode])

	before := k.generations(t)
	policy := callersMay(7)
	k.run(t, "helm", helm(t, "upgrade", "--reuse-values", setFile(t, "policy", policy), setFile(t, "graph.schema", "type Query { a: Int }\n"))...)
	if got := k.run(t, "kubectl", "get", "configmap", release+"-policy", `--output=jsonpath={.data.policy\.yaml}`); got != policy {
		t.Errorf("after an upgrade the policy is %q, want %q", got, policy)
	}
	if after := k.generations(t); after != before {
		t.Errorf("a policy edit took Deployments from generations %s to %s", before, after)
	}

	k.run(t, "helm", helm(t, "upgrade", "--reuse-values", "--set", "image.tag=next")...)
	if mode != "overlay" && k.generations(t) == before {
		t.Error("a new image changed no Deployment")
	}

	k.run(t, "helm", "uninstall", release)
	wantInstalled(t, k, "")
}

func wantInstalled(t *testing.T, k kubeconfig, list string) {
	t.Helper()
	want := strings.Fields(strings.ReplaceAll(list, "*", release))
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(k.installed(t)))); diff != "" {
		t.Errorf("the namespace holds (-want +got):\n%s", diff)
	}
}
