package testbed

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
)

// Sidecar is a `coprocessor serve` process.
type Sidecar struct {
	*Process
	// URL takes stage calls, and OpsURL has the probes and metrics.
	URL, OpsURL string
	// PolicyFile is the path of the policy that it serves.
	PolicyFile string
}

// StartSidecar serves a policy, given as text, with any further flags of `serve`.
func StartSidecar(t T, policy string, flags ...string) *Sidecar {
	t.Helper()
	return StartSidecarWithFile(t, WriteFile(t, "policy.yaml", policy), flags...)
}

// StartSidecarWithFile serves a policy file.
func StartSidecarWithFile(t T, policyFile string, flags ...string) *Sidecar {
	t.Helper()
	return StartBuild(t, Binary(t), policyFile, flags...)
}

// StartBuild serves a policy file with any binary of the product.
func StartBuild(t T, binary, policyFile string, flags ...string) *Sidecar {
	t.Helper()
	args := []string{"serve", "--config", policyFile, "--listen", "127.0.0.1:0", "--ops-listen", "127.0.0.1:0"}
	s := &Sidecar{Process: Start(t, exec.Command(binary, append(args, flags...)...)), PolicyFile: policyFile}
	s.Await("the sidecar to listen", s.readAddresses)
	return s
}

func (s *Sidecar) readAddresses() bool {
	for line := range strings.Lines(s.Log()) {
		var entry struct {
			Msg       string `json:"msg"`
			Listen    string `json:"listen"`
			OpsListen string `json:"ops_listen"`
		}
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Msg == "listening" {
			s.URL, s.OpsURL = "http://"+entry.Listen, "http://"+entry.OpsListen
			return true
		}
	}
	return false
}

// Reload replaces the policy with a different, valid one, and waits until that is served.
func (s *Sidecar) Reload(policy string) {
	s.t.Helper()
	before := s.Metric("config_hash")
	Must(s.t, os.WriteFile(s.PolicyFile+".new", []byte(policy), 0o600))
	Must(s.t, os.Rename(s.PolicyFile+".new", s.PolicyFile))
	s.Signal(syscall.SIGHUP)
	s.Await("the reload", func() bool { return s.Metric("config_hash") != before })
}

// Get returns a page of the ops port, which must answer 200.
func (s *Sidecar) Get(path string) string {
	s.t.Helper()
	response, err := client.Get(s.OpsURL + path)
	Must(s.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	Must(s.t, err)
	if response.StatusCode != http.StatusOK {
		s.t.Fatalf("GET %s: %s: %s", path, response.Status, body)
	}
	return string(body)
}

// Metric sums the series of graphquota_<name> that have all the labels, each spelled as in
// `outcome="refused"`. There must be at least one.
func (s *Sidecar) Metric(name string, labels ...string) float64 {
	s.t.Helper()
	sum, found := 0.0, false
	for line := range strings.Lines(s.Get("/metrics")) {
		if !isSeries(line, "graphquota_"+name, labels) {
			continue
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
		Must(s.t, err)
		sum, found = sum+value, true
	}
	if !found {
		s.t.Fatalf("there is no series graphquota_%s%v", name, labels)
	}
	return sum
}

func isSeries(line, name string, labels []string) bool {
	for _, label := range labels {
		if !strings.Contains(line, label) {
			return false
		}
	}
	return strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{")
}
