// Bench loads the real sidecar beside an empty handler and two peers, in one run of interleaved
// rounds on loopback, and judges the ratios against the project's goals. It needs Linux and wrk.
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
	rounds      int
	duration    time.Duration
	connections []int
	only        []string
	profiles    string
}

func main() {
	log.SetFlags(0)
	var s settings
	pflag.IntVar(&s.rounds, "rounds", 3, "rounds for each target; the table has their medians")
	pflag.DurationVar(&s.duration, "duration", 5*time.Second, "length of a round, in whole seconds")
	pflag.IntSliceVar(&s.connections, "connections", []int{one, many}, "numbers of connections")
	pflag.StringSliceVar(&s.only, "targets", targetNames(), "what to measure")
	pflag.StringVar(&s.profiles, "profile", "", "write a CPU profile of each sidecar to this `folder`, from an extra round")
	floor := pflag.String("serve-floor", "", "be the empty handler, at this `address`")
	pflag.Parse()

	if *floor != "" {
		log.Fatal(serveFloor(*floor))
	}
	if err := s.validate(); err != nil {
		log.Print(err)
		os.Exit(2)
	}
	if err := testbed.Run(s.run); err != nil {
		log.Fatal(err)
	}
}

func (s *settings) validate() error {
	if s.rounds < 1 || s.duration < time.Second || s.duration%time.Second != 0 || slices.Min(append(s.connections, 1)) < 1 {
		return errors.New("--rounds and --connections must be at least 1, and --duration a whole number of seconds")
	}
	for _, name := range s.only {
		if !slices.Contains(targetNames(), name) {
			return fmt.Errorf("there is no target %q: choose from %s", name, strings.Join(targetNames(), ", "))
		}
	}
	return nil
}

func (s *settings) run(t testbed.T) {
	bed := &bed{T: t, valkey: testbed.StartValkey(t), profiling: s.profiles != ""}
	var servers []*server
	for _, target := range targets {
		if slices.Contains(s.only, target.name) {
			log.Printf("starting %s", target.name)
			servers = append(servers, bed.start(target))
		}
	}

	results := make(results)
	for round := range s.rounds {
		for _, connections := range s.connections {
			for _, server := range servers {
				sample, err := server.measure(connections, s.duration)
				if err != nil {
					log.Printf("round %d, %s, %d connections: does not count: %v", round+1, server.name, connections, err)
					continue
				}
				log.Printf("round %d, %s, %d connections: %.0f requests/s", round+1, server.name, connections, sample[throughput])
				results.add(server.name, connections, sample)
			}
		}
		// Neither end of a round always follows the same target.
		slices.Reverse(servers)
	}
	for _, server := range servers {
		if bed.profiling && server.sidecar != nil {
			server.profile(s.profiles, slices.Max(s.connections), s.duration)
		}
	}

	testbed.Must(t, s.report(os.Stdout, describeMachine(bed), results))
	if missing := len(servers)*len(s.connections) - len(results); missing > 0 {
		t.Fatalf("%d rows have no round that counts", missing)
	}
}
