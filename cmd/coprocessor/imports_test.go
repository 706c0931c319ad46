package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// layers lists the folders of internal. Each imports only from itself and from those before it.
var layers = []string{
	"cache", "english", "overload", "graphql", "caller", "store", "policy", "accounts", "limiter", "reply", "pricing", "admission",
	"router", "proxy", "observe", "server", "sidecar", "offline", "cli",
}

// importers lists, for a path, the only folders of the binary that may import it.
var importers = map[string][]string{
	"github.com/gin-gonic/gin":          {"server"},
	"github.com/redis/go-redis/v9":      {"store/valkey/transport"},
	"github.com/vektah/gqlparser/v2":    {"graphql/operation"},
	"github.com/golang-jwt/jwt/v5":      {"caller/bearer", "offline/devtoken"},
	"graphquota/internal/router/apollo": {"router/apollo", "sidecar", "cli"},
	"graphquota/internal/router/hive":   {"router/hive", "sidecar", "cli"},
	"github.com/maypok86/otter/v2":      {"cache"},
	"graphquota/internal/sidecar":       {"cli"},
	"graphquota/e2e":                    {},
}

// wireFormats is what the core must not know.
var wireFormats = []string{"encoding/json", "net/http", "graphquota/internal/graphql/jsonscan", "graphquota/internal/router"}

// forbidden lists, for a folder, the paths that it may not import.
var forbidden = map[string][]string{
	"limiter":   wireFormats,
	"admission": wireFormats,
	"pricing":   {"graphquota/internal/limiter"},
	"store":     {"graphquota/internal/policy"},
	"caller":    {"graphquota/internal/policy"},
}

func within(path, folder string) bool { return path == folder || strings.HasPrefix(path, folder+"/") }

func layerOf(name string) int {
	if own := slices.Index(layers, name); own >= 0 {
		return own
	}
	return slices.IndexFunc(layers, func(folder string) bool { return within(name, folder) })
}

func TestImportsFollowTheLayers(t *testing.T) {
	listing, err := exec.Command("go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	seen := 0
	for line := range strings.Lines(string(listing)) {
		fields := strings.Fields(line)
		name, ours := strings.CutPrefix(fields[0], "graphquota/internal/")
		if !ours {
			continue
		}
		if seen++; layerOf(name) < 0 {
			t.Errorf("%s is in no layer", name)
		}
		for _, imported := range fields[1:] {
			if other, ours := strings.CutPrefix(imported, "graphquota/internal/"); ours && layerOf(other) > layerOf(name) {
				t.Errorf("%s imports %s, which is in a later layer", name, other)
			}
			for path, allowed := range importers {
				if within(imported, path) && !slices.ContainsFunc(allowed, func(folder string) bool { return within(name, folder) }) {
					t.Errorf("%s imports %s", name, imported)
				}
			}
			for folder, paths := range forbidden {
				// The JSON of limiter/adapt is only what replicas tell each other.
				if within(name, folder) && (name != "limiter/adapt" || imported != "encoding/json") && slices.ContainsFunc(paths, func(path string) bool { return within(imported, path) }) {
					t.Errorf("%s imports %s", name, imported)
				}
			}
		}
	}
	if seen == 0 {
		t.Fatalf("none of our packages in:\n%s", listing)
	}
}
