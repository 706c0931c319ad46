//go:build chart

package chart

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"graphquota/internal/testbed"
)

func TestTheBundledValkeyKeepsCountsThroughARestart(t *testing.T) {
	n := newNode(t, render(t, inMode(t, "service", "--set=valkey.bundled.persistence.enabled=true", setFile(t, "policy", callersMay(2)))...))
	n.release.find(t, "PersistentVolumeClaim", release+"-valkey")
	valkey := n.startBundledStore()
	s := n.start(n.release.pod(t).Spec)
	n.wantAdmitted(2)

	// The sidecar restarts too, so that only the store can know of the two requests.
	s.Kill()
	valkey.Stop()
	n.startBundledStore()
	n.start(n.release.pod(t).Spec)
	n.wantRefused()
}

func TestTheBundledValkeyKeepsItsDataIfThePolicyHasAny(t *testing.T) {
	const month = "for_environment: {q: {rules: [{requests: 1, per: 1mo}]}}"
	for _, c := range []struct {
		flag, policy string
		keeps        bool
	}{
		{"", "# accounts: later, per: 1mo\nfor_environment: {q: {by: [account], rules: [{requests: 1, per: 1m}]}}", false},
		{"", month, true},
		{"", "accounts:\r\n  grants: true", true},
		{",existingConfigMap=own", "", true},
		{",valkey.bundled.persistence.enabled=false", month, false},
	} {
		r := render(t, "--set=valkey.bundled.enabled=true"+c.flag, setFile(t, "policy", "version: 1\n"+c.policy))
		if text := string(r); strings.Contains(text, "kind: PersistentVolumeClaim") != c.keeps || strings.Contains(text, "--appendonly") != c.keeps {
			t.Errorf("%q with %q: want persistence to be %v", c.policy, c.flag, c.keeps)
		}
	}
}

func TestTheStoresSecretsBecomeFilesBesideThePolicy(t *testing.T) {
	for _, mode := range []string{"sidecar", "overlay"} {
		n := newNode(t, render(t, inMode(t, mode, "--set=valkey.passwordSecret=login,valkey.passwordKey=token,valkey.tlsSecret=tls")...))
		pod := n.release.pod(t).Spec
		for _, version := range []string{"first", "rotated"} {
			n.secrets["login/token"], n.secrets["tls/ca.crt"] = version+" valkey-password", version+" ca.crt"
			n.mount(pod)
			for _, name := range []string{"valkey-password", "ca.crt"} {
				got, err := os.ReadFile(n.local(pod.container(t, "graphquota"), filepath.Join("/etc/graphquota", name)))
				testbed.Must(t, err)
				if want := version + " " + name; string(got) != want {
					t.Errorf("%s: %s holds %q, want %q", mode, name, got, want)
				}
			}
		}
	}
}
