package main

import (
	_ "embed"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"graphquota/internal/testbed"
)

//go:embed load.lua
var loadScript string

// server is a target that is running.
type server struct {
	process *testbed.Process
	store   *testbed.Process // its store or its GraphQL server, whose CPU counts too; nil if it has neither
	sidecar *testbed.Sidecar // nil unless it is ours
	url     string
	// bodies are sent in turn, and must each be one line.
	bodies []string
	want   verdict
	// grpc is nil unless it makes the load, in place of wrk.
	grpc *grpcLoad
	// warmUpSeconds is the least load that it gets before the first round.
	warmUpSeconds int

	// name is the target's, with that of the build.
	name               string
	target             target
	t                  testbed.T
	script, bodiesFile string
	sent               int
}

// start returns a server that has seen every caller. It fails if the target cannot run, for want
// of the corpus or because the build does not know its policy.
func (b *bed) start(target target, build build) (*server, error) {
	s, err := target.start(b, build)
	if err != nil {
		return nil, err
	}
	s.name, s.target, s.t = build.rowName(target.name), target, b
	s.script, s.bodiesFile = testbed.WriteFile(b, "load.lua", loadScript), testbed.WriteFile(b, "bodies", strings.Join(s.bodies, "\n"))
	for seconds := 0; s.sent <= target.callers || seconds < s.warmUpSeconds; seconds++ {
		if s.load(many, time.Second).requests == 0 {
			b.Fatalf("%s answers nothing:\n%s", s.name, s.process.Log())
		}
	}
	return s, nil
}

// load is what wrk reports. Times are in microseconds.
type load struct {
	requests, wrong, unanswered int
	duration, p50, p99          float64
	example                     string
}

func (s *server) load(connections int, duration time.Duration) load {
	if s.grpc == nil {
		return s.finish(s.begin(connections, duration), duration)
	}
	l := s.grpc.run(connections, s.sent, duration)
	s.sent += l.requests
	return l
}

func (s *server) begin(connections int, duration time.Duration) *testbed.Process {
	return testbed.Start(s.t, exec.Command(testbed.Tool(s.t, "wrk"),
		"--threads", "1", "--connections", strconv.Itoa(connections), "--duration", strconv.Itoa(int(duration.Seconds())),
		"--script", s.script, s.url, "--", s.bodiesFile, strconv.Itoa(s.target.callers), strconv.Itoa(s.sent), s.want.reply))
}

func (s *server) finish(wrk *testbed.Process, left time.Duration) (l load) {
	time.Sleep(left)
	wrk.Wait()
	_, result, _ := strings.Cut(wrk.Log(), "\nRESULT ")
	if _, err := fmt.Sscan(result, &l.requests, &l.duration, &l.p50, &l.p99, &l.wrong, &l.unanswered); err != nil {
		s.t.Fatalf("wrk failed against %s:\n%s", s.name, wrk.Log())
	}
	_, l.example, _ = strings.Cut(result, "\n")
	s.sent += l.requests
	return l
}

// measure runs one round. It is an error if the server did not do the work that was asked.
func (s *server) measure(connections int, duration time.Duration) (sample, error) {
	before := s.readCounters()
	cpuBefore := s.cpuSeconds()
	l := s.load(connections, duration)
	cpuUsed := s.cpuSeconds() - cpuBefore
	after := s.readCounters()

	requests := float64(l.requests)
	switch {
	case l.requests == 0 || l.unanswered > 0:
		return sample{}, fmt.Errorf("%d requests were answered, and %d were not", l.requests, l.unanswered)
	case l.wrong > 0:
		return sample{}, fmt.Errorf("%d replies lack %s, such as: %s", l.wrong, s.want.reply, l.example)
	case after.failedOpen > before.failedOpen:
		return sample{}, fmt.Errorf("%.0f decisions failed open", after.failedOpen-before.failedOpen)
	case s.sidecar != nil && after.decided-before.decided < requests:
		return sample{}, fmt.Errorf("only %.0f of %d requests were counted as %s", after.decided-before.decided, l.requests, s.want.outcome)
	}
	status, err := s.proc(s.process).NewStatus()
	testbed.Must(s.t, err)
	return sample{
		throughput: requests / l.duration * 1e6,
		p50:        l.p50,
		p99:        l.p99,
		cpu:        cpuUsed / requests * 1e6,
		storeCalls: (after.storeCalls - before.storeCalls) / requests * 100,
		resident:   float64(status.VmHWM) / 1e6,
	}, nil
}

type counters struct {
	decided, failedOpen, storeCalls float64
}

func (s *server) readCounters() counters {
	if s.sidecar == nil {
		return counters{}
	}
	return counters{
		decided:    s.sidecar.Metric("decisions_total", `outcome="`+s.want.outcome+`"`),
		failedOpen: s.sidecar.Metric("decisions_total", `outcome="failed_open"`),
		storeCalls: s.sidecar.Metric("store_duration_seconds_count"),
	}
}

func (s *server) cpuSeconds() (sum float64) {
	for _, process := range []*testbed.Process{s.process, s.store} {
		if process != nil {
			stat, err := s.proc(process).Stat()
			testbed.Must(s.t, err)
			sum += stat.CPUTime()
		}
	}
	return sum
}

func (s *server) proc(process *testbed.Process) procfs.Proc {
	proc, err := procfs.NewProc(process.PID())
	testbed.Must(s.t, err)
	return proc
}

func (s *server) profile(folder string, connections int, duration time.Duration) {
	wrk := s.begin(connections, duration)
	profile := s.sidecar.Get(fmt.Sprintf("/debug/pprof/profile?seconds=%.0f", duration.Seconds()))
	s.finish(wrk, 0)
	file := filepath.Join(folder, s.name+".pprof")
	testbed.Must(s.t, os.MkdirAll(folder, 0o750))
	testbed.Must(s.t, os.WriteFile(file, []byte(profile), 0o600))
	log.Printf("wrote %s", file)
}
