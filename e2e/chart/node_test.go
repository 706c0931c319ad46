//go:build chart

package chart

import (
	"encoding/base64"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"graphquota/internal/testbed"
)

// node does the little of a kubelet's work that running a container's command line takes: volumes
// become folders, and ports and Services become loopback addresses.
type node struct {
	t       *testing.T
	release rendered
	// dir holds a folder for each volume.
	dir string
	// addresses is keyed by container port.
	addresses map[string]string
	// secrets is keyed by name/key.
	secrets map[string]string
}

func newNode(t *testing.T, r rendered) *node {
	t.Helper()
	dir, err := os.MkdirTemp("", "node") // t.TempDir is too long a path for a unix socket.
	testbed.Must(t, err)
	t.Cleanup(func() { testbed.Must(t, os.RemoveAll(dir)) })
	n := &node{t: t, release: r, dir: dir, addresses: map[string]string{}, secrets: map[string]string{}}
	for _, port := range []string{"4000", "8080", "8081", "8082", "6379"} {
		n.addresses[port] = testbed.FreeAddress(t)
	}
	for _, o := range r.objects(t) {
		for key, encoded := range o.Data {
			if o.Kind == "Secret" {
				value, err := base64.StdEncoding.DecodeString(encoded)
				testbed.Must(t, err)
				n.secrets[o.Metadata.Name+"/"+key] = string(value)
			}
		}
	}
	return n
}

// mount fills the pod's volumes from the release's ConfigMaps and the Secrets, or brings them up to date.
func (n *node) mount(pod podSpec) {
	n.t.Helper()
	for _, v := range pod.Volumes {
		dir := filepath.Join(n.dir, v.Name)
		testbed.Must(n.t, os.MkdirAll(dir, 0o700))
		files := n.configMapFiles(v.ConfigMap)
		for _, projected := range v.Projected.Sources {
			maps.Copy(files, n.configMapFiles(projected.ConfigMap))
			maps.Copy(files, n.secretFiles(projected.Secret))
		}
		if len(files) > 0 {
			n.project(dir, files)
		}
	}
}

func (n *node) configMapFiles(configMap source) map[string]string {
	n.t.Helper()
	files := map[string]string{}
	if configMap.Name == "" {
		return files
	}
	found := n.release.find(n.t, "ConfigMap", configMap.Name)
	maps.Copy(files, found.Data)
	for name, encoded := range found.BinaryData {
		data, err := base64.StdEncoding.DecodeString(encoded)
		testbed.Must(n.t, err)
		files[name] = string(data)
	}
	return files
}

func (n *node) secretFiles(secret source) map[string]string {
	files := map[string]string{}
	for _, item := range secret.Items {
		files[item.Path] = n.secrets[secret.Name+"/"+item.Key]
	}
	for path, value := range n.secrets {
		if key, ok := strings.CutPrefix(path, secret.Name+"/"); ok && secret.Items == nil {
			files[key] = value
		}
	}
	return files
}

// project swaps the link ..data as a kubelet does, so that no visible name is ever written to.
func (n *node) project(dir string, files map[string]string) {
	n.t.Helper()
	version := n.t.TempDir()
	for name, text := range files {
		testbed.Must(n.t, os.WriteFile(filepath.Join(version, name), []byte(text), 0o600))
		if err := os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)); !os.IsExist(err) {
			testbed.Must(n.t, err)
		}
	}
	testbed.Must(n.t, os.Symlink(version, filepath.Join(dir, "..data_tmp")))
	testbed.Must(n.t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
}

// local rewrites the paths and addresses in text as the container would resolve them.
func (n *node) local(c container, text string) string {
	n.t.Helper()
	var pairs []string
	for _, mount := range c.Mounts {
		if mount.SubPath != "" {
			n.t.Fatalf("%s mounts %s by subPath, which never updates", c.Name, mount.Name)
		}
		pairs = append(pairs, mount.Path+"/", filepath.Join(n.dir, mount.Name)+"/")
	}
	for port, address := range n.addresses {
		pairs = append(pairs, "=:"+port, "="+address)
	}
	pairs = append(pairs, "=127.0.0.1:8081", "="+n.addresses["8081"], "=http://127.0.0.1:4000", "=http://"+n.addresses["4000"])
	local := strings.NewReplacer(append(pairs, n.services()...)...).Replace(text)
	if strings.Contains(local, "=:") || strings.Contains(local, "://"+release) {
		n.t.Fatalf("%s names an address that the release lacks: %s", c.Name, text)
	}
	return local
}

// services returns pairs of a Service's host:port and the address that it leads to.
func (n *node) services() []string {
	var pairs []string
	all := n.release.objects(n.t)
	for _, service := range all {
		i := slices.IndexFunc(all, func(o object) bool {
			return service.Kind == "Service" && o.Kind == "Deployment" && service.Spec.Selector.selects(o.Spec.Template.Metadata.Labels)
		})
		if i < 0 {
			continue
		}
		port := service.Spec.Ports[0]
		address := n.addresses[all[i].Spec.Template.Spec.Containers[0].port(port.Target)]
		for _, host := range []string{service.Metadata.Name, service.Metadata.Name + "." + namespace + ".svc"} {
			pairs = append(pairs, host+":"+port.Port, address)
		}
	}
	return pairs
}

// command is the container's command line and environment, with the product as its entry point
// unless it names another.
func (n *node) command(c container) *exec.Cmd {
	n.t.Helper()
	line := append([]string{testbed.Binary(n.t)}, c.Args...)
	if len(c.Command) > 0 {
		line = slices.Concat([]string{testbed.Tool(n.t, c.Command[0])}, c.Command[1:], c.Args)
	}
	cmd := exec.Command(line[0])
	for _, arg := range line[1:] {
		cmd.Args = append(cmd.Args, n.local(c, arg))
	}
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	for name, value := range n.environment(c) {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

// environment reads Secrets, and replaces $(NAME) with the value of an earlier variable.
func (n *node) environment(c container) map[string]string {
	n.t.Helper()
	values := map[string]string{}
	for _, v := range c.Env {
		value := n.local(c, v.Value)
		for name, earlier := range values {
			value = strings.ReplaceAll(value, "$("+name+")", earlier)
		}
		values[v.Name] = value + n.secrets[v.From.Secret.Name+"/"+v.From.Secret.Key]
	}
	return values
}

// start runs the graphquota container until every probe passes.
func (n *node) start(pod podSpec) *testbed.Sidecar {
	n.t.Helper()
	n.mount(pod)
	c := pod.container(n.t, "graphquota")
	s := &testbed.Sidecar{Process: testbed.Start(n.t, n.command(c))}
	s.AwaitLog(`"msg":"listening"`)
	for _, p := range []probe{c.Startup, c.Readiness, c.Liveness} {
		s.OpsURL = "http://" + n.addresses[c.port(p.Get.Port)]
		s.Get(p.Get.Path)
	}
	return s
}

// runTest runs one of the pods of `helm test`, and returns its output.
func (n *node) runTest(suffix string) (string, error) {
	n.t.Helper()
	p := decode[pod](n.t, n.release.find(n.t, "Pod", release+suffix).text).Spec
	n.mount(p)
	output, err := n.command(p.Containers[0]).CombinedOutput()
	return string(output), err
}
