// Package testbed starts the real servers that tests, benchmarks and demos run against. Everything
// listens on loopback, is stopped by its T, and dies with this process even if that crashes.
package testbed

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"
)

// Patience is how long anything may take. It is generous, because machines are shared.
const Patience = time.Minute

// T is the part of [testing.TB] that the testbed needs. Programs get one from [Run].
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
	TempDir() string
}

// Must fails t if err is not nil.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// skipIfShort keeps servers that take seconds to find each other out of `go test -short`.
func skipIfShort(t T) {
	if test, ok := t.(testing.TB); ok && testing.Short() {
		test.Skip("slow")
	}
}

// Eventually polls until done reports true, and fails t if that takes longer than [Patience].
func Eventually(t T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s", Patience, what)
		}
	}
}

// WriteFile puts content in a new temporary folder, and returns its path.
func WriteFile(t T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

var portsGiven sync.Map

// FreeAddress returns a loopback address on which nothing listens. Its port lies below the range
// that the system gives to outgoing connections, so that it stays free while a server restarts.
func FreeAddress(t T) string {
	t.Helper()
	for range 1000 {
		address := "127.0.0.1:" + strconv.Itoa(10_000+rand.IntN(22_000))
		if _, given := portsGiven.LoadOrStore(address, true); given {
			continue
		}
		if listener, err := net.Listen("tcp", address); err == nil {
			Must(t, listener.Close())
			return address
		}
	}
	t.Fatalf("found no free port on 127.0.0.1")
	return ""
}

// Port returns the port of a host:port address.
func Port(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

// CacheDir is the folder under which .ci/install keeps what it installs.
func CacheDir() string {
	if cache := os.Getenv("XDG_CACHE_HOME"); cache != "" {
		return filepath.Join(cache, "graphquota")
	}
	return filepath.Join(os.Getenv("HOME"), ".cache", "graphquota")
}

// Run gives a program a T, and cleans up when main returns. Fatalf, which only main's goroutine
// may call, ends main and becomes the error.
func Run(main func(T)) error {
	p := new(program)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer p.cleanUp()
		main(p)
	}()
	<-done
	return p.err
}

type program struct {
	cleanups []func()
	err      error
}

func (*program) Helper() {}

func (p *program) Cleanup(f func()) { p.cleanups = append(p.cleanups, f) }

func (p *program) Fatalf(format string, args ...any) {
	p.err = errors.Join(p.err, fmt.Errorf(format, args...))
	runtime.Goexit()
}

func (p *program) TempDir() string {
	dir, err := os.MkdirTemp("", "graphquota")
	Must(p, err)
	p.Cleanup(func() { Must(p, os.RemoveAll(dir)) })
	return dir
}

// cleanUp defers each cleanup, so that they run last first, and all run even if one fails.
func (p *program) cleanUp() {
	for _, cleanup := range p.cleanups {
		defer cleanup()
	}
}
