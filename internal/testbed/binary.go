package testbed

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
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
	if path := os.Getenv("COPROCESSOR"); path != "" {
		return path
	}
	path, err := buildBinary()
	Must(t, err)
	return path
}

var buildBinary = sync.OnceValues(func() (string, error) {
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
	// Several packages may be tested at once, so the binary appears by a rename.
	path := filepath.Join(CacheDir(), "builds", url.PathEscape(root), "coprocessor")
	draft := path + strconv.Itoa(os.Getpid())
	build := exec.Command("go", "build", "-o", draft, "./cmd/coprocessor")
	build.Dir = root
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the sidecar: %w\n%s", err, output)
	}
	return path, os.Rename(draft, path)
})
