// Flood shows what one hostile client does to the others. For each shape of flood and each kind of
// sender, it starts the real binary with default settings on loopback, and times a steady stream of
// light callers while the flood runs. It exits with 1 if a row misses a target. It needs Linux.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"graphquota/internal/testbed"
)

type settings struct {
	shapes, senders []string
	duration        time.Duration
	// rate is the light callers' requests a second.
	rate int
	// proxy sends everything to the proxy. known has the shapes for that, or else for stage calls.
	proxy bool
	known []shape
	keys  string
}

func main() {
	log.SetFlags(0)
	var s settings
	pflag.StringSliceVar(&s.shapes, "shapes", nil, "the shapes to send (default: all)")
	pflag.StringSliceVar(&s.senders, "senders", senderNames(), "who sends them")
	pflag.DurationVar(&s.duration, "duration", 2*time.Second, "the length of each row")
	pflag.IntVar(&s.rate, "rate", 400, "the light callers' requests a second")
	pflag.BoolVar(&s.proxy, "proxy", false, "send clients' requests through the proxy, in place of stage calls")
	binary := pflag.String("binary", "", "the `file` to measure (default: a build of this checkout)")
	list := pflag.Bool("list", false, "describe the shapes, and send nothing")
	port := pflag.Uint16(workerFlag, 0, "")
	upstreamPort := pflag.Uint16(upstreamFlag, 0, "")
	pflag.StringVar(&s.keys, keysFlag, "", "")
	for _, name := range []string{workerFlag, upstreamFlag, keysFlag} {
		pflag.Lookup(name).Hidden = true
	}
	pflag.Parse()
	if s.known = shapes; s.proxy {
		s.known = proxyShapes()
	}
	if s.shapes == nil {
		s.shapes = s.rowNames()
	}

	if err := s.validate(); err != nil {
		log.Print(err)
		os.Exit(2)
	}
	if *list {
		s.describeShapes(os.Stdout)
		return
	}
	err := testbed.Run(func(t testbed.T) {
		if *upstreamPort != 0 {
			runUpstream(t, *upstreamPort)
			return
		}
		if *port != 0 {
			s.runWorker(t, *port)
			return
		}
		if *binary != "" {
			testbed.Must(t, os.Setenv("COPROCESSOR", *binary))
		}
		s.run(t)
	})
	if err != nil {
		log.Fatal(err)
	}
}

func (s *settings) validate() error {
	if s.duration < 500*time.Millisecond || s.rate < 2*mixLength || len(s.shapes) == 0 || len(s.senders) == 0 {
		return fmt.Errorf("--duration must be at least 500ms, --rate at least %d, and --shapes and --senders not empty", 2*mixLength)
	}
	return errors.Join(checkNames("shape", s.shapes, s.rowNames()), checkNames("sender", s.senders, senderNames()))
}

func checkNames(kind string, given, known []string) error {
	for _, name := range given {
		if !slices.Contains(known, name) {
			return fmt.Errorf("there is no %s %q: choose from %s", kind, name, strings.Join(known, ", "))
		}
	}
	return nil
}

// rowNames lists what --shapes may name.
func (s *settings) rowNames() []string {
	var names []string
	for _, shape := range s.known {
		names = append(names, shape.name)
	}
	if s.proxy {
		return names
	}
	return append(names, coldStartName)
}

func (s *settings) run(t testbed.T) {
	deployment := newDeployment(t)
	if s.proxy {
		s.keys = t.TempDir()
		deployment.upstream, deployment.tokens = startUpstream(t), openTokens(t, s.keys)
	}
	report := newReport(os.Stdout, s)
	for _, shape := range s.known {
		if !slices.Contains(s.shapes, shape.name) {
			continue
		}
		if err := deployment.checkPolicy(shape.policy); err != nil {
			report.notRun(shape.name, err)
			continue
		}
		for _, sender := range shape.senders() {
			if slices.Contains(s.senders, string(sender)) {
				report.add(s.measure(deployment, shape, sender))
			}
		}
	}
	if slices.Contains(s.shapes, coldStartName) {
		if row, err := measureColdStart(deployment); err != nil {
			report.notRun(coldStartName, err)
		} else {
			report.add(row)
		}
	}
	testbed.Must(t, report.finish())
}
