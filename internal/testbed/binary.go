package testbed

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

// Root returns the top of the checkout that holds the working directory.
func Root(t T) string {
	t.Helper()
	root, err := findRoot()
	Must(t, err)
	return root
}

var findRoot = sync.OnceValues(func() (string, error) {
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "graphquota").Output()
	return strings.TrimSpace(string(root)), err
})

// Binary returns the path of the product: $COPROCESSOR, or else a build of this checkout.
func Binary(t T) string {
	t.Helper()
	path, err := findBinary()
	Must(t, err)
	return path
}

var findBinary = sync.OnceValues(func() (string, error) {
	root, err := findRoot()
	if err != nil {
		return "", err
	}
	// go test repeats a cached result unless something that the test has read has changed. It looks
	// only at paths that begin with the test's module, so this one begins with both modules.
	checkout := os.DirFS(root + "/e2e/..")
	for _, folder := range []string{"cmd", "internal", "config", "docs", "rhai"} {
		if err := fs.WalkDir(checkout, folder, func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
			return "", err
		}
	}
	if path := os.Getenv("COPROCESSOR"); path != "" {
		return path, nil
	}
	return build(root)
})

// build does nothing if the last build of this checkout is up to date. Several packages may be tested
// at once, so it holds a lock.
func build(root string) (string, error) {
	dir := filepath.Join(CacheDir(), "builds", url.PathEscape(root))
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	path := filepath.Join(dir, "coprocessor")
	if output, err := exec.Command("go", "build", "-C", root, "-o", path, "./cmd/coprocessor").CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the sidecar: %w\n%s", err, output)
	}
	return path, nil
}
