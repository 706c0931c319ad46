package sidecar_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"graphquota/internal/testbed"
)

// configMap lays files out as a kubelet does, behind a symbolic link that is swapped.
type configMap struct {
	t        *testing.T
	dir      string
	versions int
}

func (c *configMap) publish(files map[string]string) {
	c.versions++
	data := fmt.Sprint("..", c.versions)
	testbed.Must(c.t, os.Mkdir(filepath.Join(c.dir, data), 0o755))
	for name, text := range files {
		testbed.Must(c.t, os.WriteFile(filepath.Join(c.dir, data, name), []byte(text), 0o644))
		if c.versions == 1 {
			testbed.Must(c.t, os.Symlink(filepath.Join("..data", name), filepath.Join(c.dir, name)))
		}
	}
	testbed.Must(c.t, os.Symlink(data, filepath.Join(c.dir, "..data_tmp")))
	testbed.Must(c.t, os.Rename(filepath.Join(c.dir, "..data_tmp"), filepath.Join(c.dir, "..data")))
	testbed.Must(c.t, os.RemoveAll(filepath.Join(c.dir, fmt.Sprint("..", c.versions-1))))
}

func awaitReload(t *testing.T, s *testbed.Sidecar, change func()) {
	before := s.Metric("config_hash")
	change()
	testbed.Eventually(t, "a reload", func() bool { return s.Metric("config_hash") != before })
}

func TestAConfigMapSwapReloadsPolicySchemaAndManifest(t *testing.T) {
	t.Parallel()
	manifest := func(body string) string {
		return `{"format":"apollo-persisted-query-manifest","version":1,"operations":[{"id":"1","name":"Q","type":"query","body":"` + body + `"}]}`
	}
	files := map[string]string{
		"policy.yaml":    "version: 1\ncaps: {cost: 5}\ngraph: {schema: schema.graphql, persisted_queries: manifest.json, safelist: true}\n",
		"schema.graphql": "type Query { a: [T] } type T { id: ID }",
		"manifest.json":  manifest("query Q { __typename }"),
	}
	c := &configMap{t: t, dir: t.TempDir()}
	c.publish(files)
	s := testbed.StartSidecarWithFile(t, filepath.Join(c.dir, "policy.yaml"))

	for _, step := range []struct {
		file, text string
		status     int
	}{
		{"schema.graphql", "type Query { a: T } type T { id: ID }", 403},
		{"manifest.json", manifest("query Q { a { id } }"), 200},
		{"policy.yaml", files["policy.yaml"] + "cost: {weights: {Query.a: 6}}", 400},
	} {
		files[step.file] = step.text
		awaitReload(t, s, func() { c.publish(files) })
		if reply, err := s.Call(testbed.RouterRequest("a", "query Q { a { id } }")); err != nil || reply.Status != step.status {
			t.Fatalf("after a new %s: %+v, %v; want %d", step.file, reply, err, step.status)
		}
	}
}

func TestCountsSurviveAndABadFileChangesNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	s := testbed.StartSidecar(t, limit(5))
	write := func(path, text string) { testbed.Must(t, os.WriteFile(path, []byte(text), 0o644)) }
	awaitSuccess := func(want float64) {
		testbed.Eventually(t, "the reload metric", func() bool { return s.Metric("config_last_reload_successful") == want })
	}
	admitted(s, "a", 5)

	for _, broken := range []string{"", limit(99)[:50]} {
		write(s.PolicyFile, broken)
		awaitSuccess(0)
		if admitted(s, "a", 1) != 0 {
			t.Fatalf("admitted under %q", broken)
		}
		write(s.PolicyFile, limit(5))
		awaitSuccess(1)
	}

	// The new policy is bad only until its schema arrives.
	write(s.PolicyFile, "graph: {schema: later.graphql}\n"+limit(8))
	awaitSuccess(0)
	write(filepath.Join(filepath.Dir(s.PolicyFile), "later.graphql"), "type Query { a: Int }")
	awaitSuccess(1)
	if n := admitted(s, "a", 5); n != 3 {
		t.Errorf("%d more admitted, want 3", n)
	}

	loads := strings.Count(s.Log(), "policy loaded")
	s.Signal(syscall.SIGHUP)
	testbed.Eventually(t, "a reload on SIGHUP", func() bool { return strings.Count(s.Log(), "policy loaded") > loads })
	if admitted(s, "a", 1) != 0 {
		t.Error("SIGHUP refilled a quota")
	}
}

func TestAReloadMovesToAnotherStoreAndDropsOldSeries(t *testing.T) {
	t.Parallel()
	s, store := testbed.StartSidecar(t, limit(5)), testbed.StartValkey(t)
	shared := "version: 1\nstore: {url: '" + store.URL() + "', timeout: 5s}\nfor_environment: {shared: {rules: [{requests: 2, per: 1h, algorithm: sliding_window}]}}"
	s.Reload(shared)
	if n := admitted(s, "a", 1) + admitted(testbed.StartSidecar(t, shared), "a", 5); n != 2 {
		t.Errorf("%d admitted, want 2", n)
	}
	if strings.Contains(s.Get("/metrics"), `quota="callers"`) {
		t.Error("a quota that has gone still has series")
	}
}
