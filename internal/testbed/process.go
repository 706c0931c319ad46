package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// Tool returns the path of the first of the programs that is on PATH or where .ci/install puts it.
func Tool(t T, names ...string) string {
	t.Helper()
	for _, name := range names {
		for _, candidate := range []string{name, filepath.Join(CacheDir(), "tools", "bin", name)} {
			if path, err := exec.LookPath(candidate); err == nil {
				return path
			}
		}
	}
	t.Fatalf("found no %s: run `.ci/install %s`", strings.Join(names, " or "), names[0])
	return ""
}

// Process is a running child.
type Process struct {
	t      T
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// watchdogScript kills a process when its own input ends, which it does when this process dies in
// any way. Unlike a parent-death signal, that works on macOS too.
const watchdogScript = `trap '' INT TERM HUP; read -r _ || kill -KILL "$0"`

// Start runs cmd until it is killed or t ends. Its output is kept for [Process.Log].
func Start(t T, cmd *exec.Cmd) *Process {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	Must(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	Must(t, cmd.Start())

	p := &Process{t: t, cmd: cmd, log: log.Name(), exited: make(chan struct{})}
	watchdog := exec.Command("sh", "-c", watchdogScript, strconv.Itoa(p.PID()))
	lifeline, err := watchdog.StdinPipe()
	if err == nil {
		err = watchdog.Start()
	}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // Wait reports the exit status.
		if err == nil {
			_, _ = lifeline.Write([]byte("\n")) // A line dismisses the watchdog.
			_ = watchdog.Wait()
		}
	}()
	t.Cleanup(p.Kill)
	Must(t, err)
	return p
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Log returns what the process has written to stdout and stderr.
func (p *Process) Log() string {
	p.t.Helper()
	log, err := os.ReadFile(p.log)
	Must(p.t, err)
	return string(log)
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Await polls until ready reports true, and fails with the process's log if it ends first.
func (p *Process) Await(what string, ready func() bool) {
	p.t.Helper()
	Eventually(p.t, what, func() bool {
		exited := p.Exited()
		done := ready()
		if exited && !done {
			p.t.Fatalf("waited for %s, but %s ended:\n%s", what, p.cmd.Path, p.Log())
		}
		return done
	})
}

// AwaitLog waits until the process has written text.
func (p *Process) AwaitLog(text string) {
	p.t.Helper()
	p.Await(strconv.Quote(text)+" in the log", func() bool { return strings.Contains(p.Log(), text) })
}

// Signal sends a signal to the process.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	Must(p.t, p.cmd.Process.Signal(signal))
}

// Freeze suspends the process. Its sockets stay open and accept data, but nothing answers.
func (p *Process) Freeze() { p.Signal(syscall.SIGSTOP) }

// Thaw resumes a frozen process.
func (p *Process) Thaw() { p.Signal(syscall.SIGCONT) }

// Kill ends the process without warning, unless it has ended already, and waits for that.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It fails only if the process has ended.
	<-p.exited
}

// Stop asks the process to end, and returns its exit status.
func (p *Process) Stop() int {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Wait returns the exit status, once the process has ended.
func (p *Process) Wait() int {
	p.t.Helper()
	Eventually(p.t, p.cmd.Path+" to end", p.Exited)
	return p.cmd.ProcessState.ExitCode()
}
