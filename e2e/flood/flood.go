package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"graphquota/internal/testbed"
)

// sender is who a flood comes from.
type sender string

const (
	spent     sender = "spent"
	withRoom  sender = "with-room"
	thousand  sender = "1000-callers"
	anonymous sender = "anonymous"
	blocked   sender = "blocked"
)

func senderNames() []string {
	return []string{string(spent), string(withRoom), string(thousand), string(anonymous), string(blocked)}
}

// entries returns the context with which the sender's request of that number begins.
func (s sender) entries(number int) string {
	switch s {
	case anonymous:
		return ""
	case thousand:
		return claims(fmt.Sprintf("flood-%03d", number%1000), "free")
	case blocked:
		return claims(string(blocked), "pro")
	default:
		return claims("flood", string(s))
	}
}

// tally counts how the calls of a flood ended.
type tally struct {
	Outcomes map[outcome]int
	// Problem explains the first invalid reply.
	Problem string
}

// flood sends one shape from one sender.
type flood struct {
	shape   shape
	sender  sender
	calls   []*template
	stalled []byte
	message string
	client  *client
	number  atomic.Int64

	mu    sync.Mutex
	tally tally
}

func newFlood(shape shape, sender sender, client *client) *flood {
	f := &flood{shape: shape, sender: sender, client: client, tally: tally{Outcomes: map[outcome]int{}}}
	switch {
	case shape.stalled != nil:
		f.stalled = []byte(shape.stalled())
	case shape.message != nil:
		f.message = shape.message()
	default:
		f.calls = shape.calls()
	}
	return f
}

// run starts requests for a time, and returns when the last has ended.
func (f *flood) run(duration time.Duration) tally {
	end := time.Now().Add(duration)
	var senders sync.WaitGroup
	for range f.shape.inFlight {
		senders.Go(func() {
			for next := time.Now(); next.Before(end) && time.Now().Before(end); next = next.Add(f.shape.interval) {
				switch time.Sleep(time.Until(next)); {
				case f.shape.stalled != nil:
					f.count(reply{outcome: holdConnection(f.client.url, f.stalled, end)})
				case f.shape.message != nil:
					f.count(reply{outcome: f.floodSocket(f.message, end)})
				default:
					f.sendRequest()
				}
			}
		})
	}
	senders.Wait()
	return f.tally
}

// sendRequest makes each of the shape's calls. A later stage gets the context that RouterRequest
// left. Unlike the router, it goes on after a refusal, so that a spent caller's large calls arrive.
func (f *flood) sendRequest() {
	var number int
	var entries string
	for _, call := range f.calls {
		if call.stage == "RouterRequest" {
			number = int(f.number.Add(1))
			entries = f.sender.entries(number)
		}
		reply := f.client.call(call, number, entries, f.shape.delivery)
		for key, value := range reply.entries {
			entries = strings.TrimPrefix(entries+","+testbed.Quote(key)+":"+string(value), ",")
		}
		f.count(reply)
	}
}

func (f *flood) count(reply reply) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.tally.Outcomes[reply.outcome]++
	f.tally.Problem = cmp.Or(f.tally.Problem, reply.problem)
}

// workerFlag makes this program the flood, against the sidecar at a port of loopback.
const workerFlag = "worker-for-port"

// keysFlag gives a worker the folder of the key that signs its tokens.
const keysFlag = "keys"

// workerReady is what a worker prints when its payloads are built. Its tally follows at the end.
const workerReady = "ready\n"

// startFlood starts a flood, and returns a function that waits for its end. The flood has a process
// of its own, or its goroutines would delay those that time the light callers. On h2c it cannot, as
// it must share their connection.
func (s *settings) startFlood(t testbed.T, shape shape, sender sender, light *client, opsURL string) (wait func() tally) {
	if shape.inFlight == 0 {
		return func() tally { return tally{} }
	}
	if shape.h2c {
		flood := newFlood(shape, sender, &client{url: light.url, http: light.http, timeout: routerTimeout})
		done := make(chan tally)
		go func() { done <- flood.run(s.duration) }()
		return func() tally { return <-done }
	}

	target := light.url
	if shape.atOps {
		target = opsURL
	}
	self, err := os.Executable()
	testbed.Must(t, err)
	cmd := exec.Command(self, "--"+workerFlag, testbed.Port(strings.TrimPrefix(target, "http://")),
		"--shapes", shape.name, "--senders", string(sender), "--duration", s.duration.String(), "--"+keysFlag, s.keys, "--proxy="+strconv.FormatBool(s.proxy))
	cmd.Env = append(os.Environ(), "GOMAXPROCS=1")
	worker := testbed.Start(t, cmd)
	worker.AwaitLog(workerReady)
	return func() (result tally) {
		worker.Wait()
		if json.Unmarshal([]byte(strings.TrimPrefix(worker.Log(), workerReady)), &result) != nil {
			t.Fatalf("the flood of %s failed:\n%s", shape.name, worker.Log())
		}
		return result
	}
}

// runWorker is the other side of startFlood.
func (s *settings) runWorker(t testbed.T, port uint16) {
	shape := s.known[slices.Index(s.rowNames(), s.shapes[0])]
	timeout := routerTimeout
	if shape.policy.chained {
		timeout += chainTimeout
	}
	flood := newFlood(shape, sender(s.senders[0]), newClient(fmt.Sprintf("http://127.0.0.1:%d", port), false, timeout))
	if s.proxy {
		flood.client.tokens = openTokens(t, s.keys)
	}
	fmt.Print(workerReady)
	testbed.Must(t, json.NewEncoder(os.Stdout).Encode(flood.run(s.duration)))
}
