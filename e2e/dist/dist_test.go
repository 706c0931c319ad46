//go:build dist

package dist

import (
	"cmp"
	"crypto/sha256"
	"debug/buildinfo"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"graphquota/internal/testbed"
)

const (
	version = "1.2.3-test"
	here    = runtime.GOOS + "/" + runtime.GOARCH
)

// TestRelease builds for this machine alone, unless PLATFORMS lists it among others.
func TestRelease(t *testing.T) {
	dist, platforms := t.TempDir(), cmp.Or(os.Getenv("PLATFORMS"), here)
	t.Setenv("PATH", filepath.Dir(testbed.Tool(t, "helm"))+":"+os.Getenv("PATH"))
	run(t, dist, "env", "VERSION=v"+version, "DIST="+dist, "PLATFORMS="+platforms, filepath.Join(testbed.Root(t), ".ci/dist"))

	t.Run("checksums cover every file", func(t *testing.T) { testChecksums(t, dist, len(strings.Fields(platforms))+1) })
	t.Run("the chart stands alone", func(t *testing.T) { testChart(t, dist) })
	for platform := range strings.FieldsSeq(platforms) {
		t.Run(platform+" is static", func(t *testing.T) { testStatic(t, filepath.Join(unpack(t, dist, platform), "coprocessor"), platform) })
	}
	t.Run("the archive runs", func(t *testing.T) {
		dir := unpack(t, dist, here)
		for _, path := range []string{"README.md", "rhai/main.rhai", "rhai/graphquota.rhai", "config/router.yaml", "config/alerts.yaml", "docs/guides/deploy.md"} {
			_, err := os.Stat(filepath.Join(dir, path))
			testbed.Must(t, err)
		}
		if got := run(t, dir, "./coprocessor", "version"); !strings.HasPrefix(got, "graphquota "+version+" ") {
			t.Errorf("the version is %q, want %s", got, version)
		}
		run(t, dir, "./coprocessor", "check", "config/policy.yaml", "--router-config", "config/router.yaml")
		testRefuses(t, dir)
		testReadme(t, dir, "./coprocessor")
	})
}

// TestInstallFromAClone sees only what is committed.
func TestInstallFromAClone(t *testing.T) {
	clone, bin := t.TempDir(), t.TempDir()
	run(t, clone, "git", "clone", "--quiet", "--depth=1", "file://"+testbed.Root(t), ".")
	// These are the settings of a release, so that what it has compiled serves here too.
	t.Setenv("CGO_ENABLED", "0")
	// This replaces any setting that keeps Go from recording the commit.
	t.Setenv("GOFLAGS", "-trimpath -buildvcs=auto")
	run(t, clone, "env", "GOBIN="+bin, "go", "install", "./cmd/coprocessor")
	commit := strings.TrimSpace(run(t, clone, "git", "rev-parse", "HEAD"))
	chart, err := os.ReadFile(filepath.Join(clone, "charts", "graphquota", "Chart.yaml"))
	testbed.Must(t, err)
	released := string(regexp.MustCompile(`(?m)^version: (.+)$`).FindSubmatch(chart)[1])
	if got := run(t, bin, "./coprocessor", "version"); !strings.HasPrefix(got, "graphquota "+released) || !strings.Contains(got, "commit "+commit+")") {
		t.Errorf("the version is %q, want %s and the commit %s", got, released, commit)
	}
	testReadme(t, clone, fromSource)
	testbed.Must(t, os.RemoveAll(clone))
	testRefuses(t, bin)
}

func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}

// unpack returns the folder that an archive makes, outside the checkout.
func unpack(t *testing.T, dist, platform string) string {
	t.Helper()
	dir, name := t.TempDir(), "graphquota-"+version+"-"+strings.ReplaceAll(platform, "/", "-")
	run(t, dir, "tar", "-xzf", filepath.Join(dist, name+".tar.gz"))
	return filepath.Join(dir, name)
}

func testChecksums(t *testing.T, dist string, count int) {
	sums, err := os.ReadFile(filepath.Join(dist, "SHA256SUMS"))
	testbed.Must(t, err)
	files, err := filepath.Glob(filepath.Join(dist, "graphquota-*"))
	if err != nil || len(files) != count {
		t.Fatalf("the release has %q (%v), want %d files", files, err, count)
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		testbed.Must(t, err)
		if line := fmt.Sprintf("%x  %s\n", sha256.Sum256(data), filepath.Base(file)); !strings.Contains(string(sums), line) {
			t.Errorf("SHA256SUMS lacks %s", line)
		}
	}
}

// testChart looks for a piece of each file that the checkout only links to.
func testChart(t *testing.T, dist string) {
	manifests := run(t, dist, "helm", "template", "graphquota-"+version+".tgz", "--set=dashboard.enabled=true,alerts.enabled=true")
	for _, want := range []string{"/graphquota:" + version, "graphquota.rhai:", "graphquota::unpriced", "GraphquotaAbsent", `"uid": "graphquota"`} {
		if !strings.Contains(manifests, want) {
			t.Errorf("the packaged chart renders no %s", want)
		}
	}
}

func testStatic(t *testing.T, binary, platform string) {
	info, err := buildinfo.ReadFile(binary)
	testbed.Must(t, err)
	system, architecture, _ := strings.Cut(platform, "/")
	for key, value := range map[string]string{"GOOS": system, "GOARCH": architecture, "CGO_ENABLED": "0"} {
		if !slices.Contains(info.Settings, debug.BuildSetting{Key: key, Value: value}) {
			t.Errorf("it was built without %s=%s: %v", key, value, info.Settings)
		}
	}
	if system != "linux" {
		return // On macOS every program links the system's library.
	}
	file, err := elf.Open(binary)
	testbed.Must(t, err)
	defer file.Close()
	if file.Section(".interp") != nil {
		t.Error("it needs a dynamic loader")
	}
}

var retryAfter = regexp.MustCompile(`"retry-after":\["[1-9]\d*"\]`)

// testRefuses serves the built-in policy from dir, and calls until it is refused.
func testRefuses(t *testing.T, dir string) {
	address := testbed.FreeAddress(t)
	cmd := exec.Command("./coprocessor", "serve", "--listen", address, "--ops-listen", "127.0.0.1:0")
	cmd.Dir = dir
	s := &testbed.Sidecar{Process: testbed.Start(t, cmd), URL: "http://" + address}
	s.AwaitLog(`"msg":"listening"`)

	const anonymous = `{"version":1,"stage":"RouterRequest","control":"continue","method":"POST","body":"{\"query\":\"{ a }\"}","context":{"entries":{}}}`
	var statuses []int
	s.Await("a refusal", func() bool {
		reply, err := s.Call(anonymous)
		testbed.Must(t, err)
		statuses = append(statuses, reply.Status)
		return retryAfter.MatchString(reply.Body)
	})
	if statuses[0] != 200 || statuses[len(statuses)-1] != 429 {
		t.Errorf("the statuses were %v, want 200 until a 429", statuses)
	}
}
