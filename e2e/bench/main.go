// Bench loads the real sidecar beside an empty handler and two peers, and any other builds of it,
// in one run of interleaved rounds on loopback. It judges the ratios against the project's goals.
// It needs Linux and wrk.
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
	builds      []string
	profiles    string
}

func main() {
	log.SetFlags(0)
	var s settings
	pflag.IntVar(&s.rounds, "rounds", 3, "rounds for each target; the table has their medians")
	pflag.DurationVar(&s.duration, "duration", 5*time.Second, "length of a round, in whole seconds")
	pflag.IntSliceVar(&s.connections, "connections", []int{one, many}, "numbers of connections")
	pflag.StringSliceVar(&s.only, "targets", targetNames(), "what to measure")
	pflag.StringArrayVar(&s.builds, "build", nil, "also run our targets with another build, given as `NAME=FILE` or NAME=COMMIT; may be repeated")
	pflag.StringVar(&s.profiles, "profile", "", "write a CPU profile of each sidecar to this `folder`, from an extra round")
	floor := pflag.String("serve-floor", "", "be the empty handler, at this `address`")
	bare := pflag.StringSlice("serve-proxy", nil, "be the bare proxy, given as `ADDRESS,UPSTREAM`")
	pflag.Parse()

	if *floor != "" {
		log.Fatal(serveFloor(*floor))
	}
	if len(*bare) == 2 {
		log.Fatal(serveBareProxy((*bare)[0], (*bare)[1]))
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
	var names []string
	for _, value := range s.builds {
		name, _, err := parseBuild(value)
		if err != nil {
			return err
		}
		if slices.Contains(names, name) {
			return fmt.Errorf("two builds have the name %s", name)
		}
		names = append(names, name)
	}
	return nil
}

// startServers puts the builds of one target next to each other, so that a pair's rounds are close
// in time. It leaves out a target that cannot run, and says why.
func (s *settings) startServers(b *bed) (servers []*server) {
	builds := []build{{binary: testbed.Binary(b)}}
	for _, value := range s.builds {
		builds = append(builds, findBuild(b, value))
	}
	for _, target := range targets {
		for i, build := range builds {
			if !slices.Contains(s.only, target.name) || i > 0 && !target.ours {
				continue
			}
			log.Printf("starting %s", build.rowName(target.name))
			server, err := b.start(target, build)
			if err != nil {
				log.Printf("leaving %s out: %v", build.rowName(target.name), err)
				continue
			}
			servers = append(servers, server)
		}
	}
	return servers
}

func (s *settings) run(t testbed.T) {
	bed := &bed{T: t, valkey: testbed.StartValkey(t), profiling: s.profiles != ""}
	servers := s.startServers(bed)
	order := slices.Clone(servers)

	results := make(results)
	for round := range s.rounds {
		for _, connections := range s.connections {
			for _, server := range order {
				sample, err := server.measure(connections, s.duration)
				if err != nil {
					log.Printf("round %d, %s, %d connections: does not count: %v", round+1, server.name, connections, err)
					continue
				}
				log.Printf("round %d, %s, %d connections: %.0f requests/s", round+1, server.name, connections, sample[throughput])
				results.add(server.name, connections, round, sample)
			}
		}
		// Neither end of a round always follows the same target.
		slices.Reverse(order)
	}
	for _, server := range servers {
		if bed.profiling && server.sidecar != nil {
			server.profile(s.profiles, slices.Max(s.connections), s.duration)
		}
	}

	testbed.Must(t, s.report(os.Stdout, describeMachine(bed), servers, results))
	if servers == nil {
		t.Fatalf("no target could run")
	}
	if missing := len(servers)*len(s.connections) - len(results); missing > 0 {
		t.Fatalf("%d rows have no round that counts", missing)
	}
}
