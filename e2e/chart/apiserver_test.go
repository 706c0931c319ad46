//go:build chart

package chart

import (
	"crypto/rand"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"graphquota/internal/testbed"
)

// startCluster runs etcd and an API server, with no controllers or nodes. Its one namespace
// enforces the restricted Pod Security profile.
func startCluster(t *testing.T) kubeconfig {
	t.Helper()
	etcd, peer := "http://"+testbed.FreeAddress(t), "http://"+testbed.FreeAddress(t)
	testbed.Start(t, exec.Command(testbed.Tool(t, "etcd"), "--data-dir", t.TempDir(),
		"--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer))

	address, certificates, token := testbed.FreeAddress(t), testbed.MakeCertificates(t), rand.Text()
	server := testbed.Start(t, exec.Command(testbed.Tool(t, "kube-apiserver"), "--etcd-servers", etcd,
		"--bind-address=127.0.0.1", "--secure-port", testbed.Port(address),
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
		"--tls-cert-file", certificates.Cert, "--tls-private-key-file", certificates.Key,
		"--authorization-mode=RBAC", "--token-auth-file", testbed.WriteFile(t, "tokens.csv", token+",test,test,system:masters\n"),
		"--service-account-issuer=test", "--service-account-key-file", certificates.Cert, "--service-account-signing-key-file", certificates.Key))

	k := kubeconfig(testbed.WriteFile(t, "kubeconfig", fmt.Sprintf(`
apiVersion: v1
kind: Config
current-context: test
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: %q}}]
users: [{name: test, user: {token: %s}}]
contexts: [{name: test, context: {cluster: test, user: test, namespace: %s}}]
`, address, certificates.CA, token, namespace)))
	server.AwaitLog("Serving securely")
	server.Await("the API server to be ready", func() bool {
		_, err := k.try(t, "kubectl", "get", "--raw", "/readyz")
		return err == nil
	})

	k.run(t, "kubectl", "create", "namespace", namespace)
	k.run(t, "kubectl", "label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")
	k.run(t, "kubectl", "create", "serviceaccount", "default")
	k.run(t, "kubectl", "create", "--filename", "testdata/monitoring-crds.yaml")
	k.run(t, "kubectl", "wait", "--for=condition=Established", "--filename", "testdata/monitoring-crds.yaml")
	return k
}

// admit fails on an unknown field, and on a pod template that Pod Security would refuse. Helm only
// warns of the latter.
func (k kubeconfig) admit(t *testing.T, manifests string) error {
	t.Helper()
	_, err := k.try(t, "kubectl", "create", "--dry-run=server", "--validate=strict", "--warnings-as-errors",
		"--filename", testbed.WriteFile(t, "manifests.yaml", manifests))
	return err
}

// installed lists the release's resources as kind/name.
func (k kubeconfig) installed(t *testing.T) []string {
	t.Helper()
	const kinds = "configmaps,deployments,services,hpa,pdb,networkpolicies,podmonitors,prometheusrules,pods,secrets"
	return strings.Fields(k.run(t, "kubectl", "get", kinds, "--selector=owner!=helm", `--output=jsonpath={range .items[*]}{.kind}/{.metadata.name} {end}`))
}

// generations changes with any edit to the spec of a Deployment.
func (k kubeconfig) generations(t *testing.T) string {
	t.Helper()
	return k.run(t, "kubectl", "get", "deployments", `--output=jsonpath={.items[*].metadata.generation}`)
}
