//go:build hive

package hive

import (
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

// weakSubgraph returns the settings with which a script weakens and restores legacy_pricing, and a setup that
// obeys them. While it is weak, the subgraph answers 503 to what passes its capacity in any span of time.
func weakSubgraph(t *testing.T, capacity int, span time.Duration) (Setup, []string) {
	flag := filepath.Join(t.TempDir(), "weak")
	var mu sync.Mutex
	var served []time.Time
	hasRoom := func() bool {
		mu.Lock()
		defer mu.Unlock()
		if _, err := os.Stat(flag); err == nil && len(served) >= capacity && time.Since(served[len(served)-capacity]) < span {
			return false
		}
		served = append(served, time.Now())
		return true
	}
	around := func(subgraphs http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, fetch *http.Request) {
			if fetch.URL.Path == "/legacy_pricing" && !hasRoom() {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			subgraphs.ServeHTTP(w, fetch)
		})
	}
	return Setup{Around: around}, []string{"WEAKEN=touch '" + flag + "'", "RESTORE=rm '" + flag + "'"}
}
