//go:build chart

package chart

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"graphquota/internal/testbed"
)

const (
	release   = "shop-graphquota"
	namespace = "graph"
)

var modes = []string{"sidecar", "service", "overlay"}

// kubeconfig is the path of the only cluster that a tool may reach.
type kubeconfig string

const offline = kubeconfig(os.DevNull)

// try returns a tool's standard output. None of the developer's Helm or Kubernetes settings apply.
func (k kubeconfig) try(t *testing.T, tool string, args ...string) (string, error) {
	t.Helper()
	cmd := exec.Command(testbed.Tool(t, tool), args...)
	cmd.Env = []string{"KUBECONFIG=" + string(k), "HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH")}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s%s", tool, strings.Join(args, " "), err, stdout, &stderr)
	}
	return string(stdout), err
}

func (k kubeconfig) run(t *testing.T, tool string, args ...string) string {
	t.Helper()
	stdout, err := k.try(t, tool, args...)
	testbed.Must(t, err)
	return stdout
}

// helm returns the arguments of a Helm command on the chart.
func helm(t *testing.T, command string, flags ...string) []string {
	t.Helper()
	return append([]string{command, release, inRepo(t, "charts/graphquota"), "--namespace", namespace}, flags...)
}

// inMode returns the flags for a mode's example values, followed by the given ones.
func inMode(t *testing.T, mode string, flags ...string) []string {
	t.Helper()
	return append([]string{"--values", inRepo(t, "charts/graphquota/ci/"+mode+"-values.yaml")}, flags...)
}

// setFile returns the flag that sets a value to the text of a file.
func setFile(t *testing.T, key, text string) string {
	t.Helper()
	return "--set-file=" + key + "=" + testbed.WriteFile(t, "value", text)
}

// rendered is what `helm template` prints.
type rendered string

func render(t *testing.T, flags ...string) rendered {
	t.Helper()
	return rendered(offline.run(t, "helm", helm(t, "template", flags...)...))
}

func (r rendered) objects(t *testing.T) []object {
	t.Helper()
	var all []object
	for text := range strings.SplitSeq(string(r), "\n---\n") {
		o := decode[object](t, text)
		o.text = text
		all = append(all, o)
	}
	return all
}

func (r rendered) find(t *testing.T, kind, name string) object {
	t.Helper()
	all := r.objects(t)
	i := slices.IndexFunc(all, func(o object) bool { return o.Kind == kind && o.Metadata.Name == name })
	if i < 0 {
		t.Fatalf("the chart has no %s named %s", kind, name)
	}
	return all[i]
}

// file returns a key of one of the release's ConfigMaps.
func (r rendered) file(t *testing.T, suffix, key string) string {
	t.Helper()
	return r.find(t, "ConfigMap", release+suffix).Data[key]
}

// pod returns the pod that runs graphquota, which in overlay mode is the router's.
func (r rendered) pod(t *testing.T) pod {
	t.Helper()
	if strings.Contains(string(r), "/deployment.yaml\n") {
		return r.find(t, "Deployment", release).Spec.Template
	}
	return decode[pod](t, r.overlaidPod(t))
}

// overlaidPod puts the overlay's values where Apollo's chart documents that they go.
func (r rendered) overlaidPod(t *testing.T) string {
	t.Helper()
	values := testbed.WriteFile(t, "overlay.yaml", r.file(t, "-overlay", "values.yaml"))
	return offline.run(t, "helm", "template", inRepo(t, "e2e/chart/testdata/router-pod"), "--values", values)
}

// routerYAML returns the configuration that the router of r.pod runs with, or the chart's part of it.
func (r rendered) routerYAML(t *testing.T) string {
	t.Helper()
	return r.file(t, "-router", "router.yaml")
}
