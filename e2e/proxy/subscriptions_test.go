//go:build proxy

package proxy

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"graphquota/internal/testbed"
)

const (
	adminToken = "a-token-for-these-subscriptions"
	// Each subscription of the test graph delivers two events, and then stays open.
	streamQuotas = `
graph: {trust_operation_names: true}
for_environment:
  open: {by: [caller], rules: [{subscriptions: 20}, {concurrent: 1}]}
  delivered: {when: {operation: Metered}, by: [caller], rules: [{events: 3, per: 1h, algorithm: sliding_window}]}`
)

// startReplicas returns proxies that share a store, in front of one server. The last has neither unit.
func startReplicas(t *testing.T) (replicas []front) {
	upstream := testbed.FreeAddress(t)
	testbed.Start(t, exec.Command("node", "testdata/servers/build/server.js", "yoga", testbed.Port(upstream), graphFile(t, ""))).AwaitLog("listening")
	policy := fmt.Sprintf("version: 1\naccounts: {grants: true}\nstore: {url: %q, timeout: 5s}", testbed.StartValkey(t).URL())
	for _, quotas := range []string{streamQuotas, streamQuotas, ""} {
		address := testbed.FreeAddress(t)
		sidecar := testbed.StartSidecar(t, policy+quotas, "--upstream", "http://"+upstream, "--proxy-listen", address, "--admin-token", adminToken)
		replicas = append(replicas, front{sidecar, t, "http://" + address})
	}
	return replicas
}

// subscriber is a process of subscriber.ts.
type subscriber struct {
	*testbed.Process
	t        *testing.T
	commands io.Writer
	opened   int
}

func startSubscriber(t *testing.T, transport string) *subscriber {
	cmd := exec.Command("node", "testdata/servers/build/subscriber.js", transport)
	commands, err := cmd.StdinPipe()
	testbed.Must(t, err)
	return &subscriber{Process: testbed.Start(t, cmd), t: t, commands: commands}
}

// given waits until the subscription with a number has been given so many things, or an error, and lists them.
func (s *subscriber) given(number, count int) string {
	var things []string
	s.Await("subscription "+strconv.Itoa(number), func() bool {
		things = nil
		for line := range strings.Lines(s.Log()) {
			if thing, found := strings.CutPrefix(line, strconv.Itoa(number)+" "); found {
				things = append(things, strings.TrimSpace(thing))
			}
		}
		return len(things) >= count || slices.ContainsFunc(things, func(thing string) bool { return thing != "event" })
	})
	return strings.Join(things, " ")
}

func (s *subscriber) open(f front, operation string) string {
	s.opened++
	fmt.Fprintln(s.commands, "open", s.opened, operation, f.origin)
	return s.given(s.opened, 2)
}

func (s *subscriber) expect(f front, operation string, wanted ...string) {
	s.t.Helper()
	if got := s.open(f, operation); !slices.Contains(wanted, got) {
		s.t.Fatalf("subscription %d was given %q, want %q", s.opened, got, wanted)
	}
}

const delivered = "event event"

func (s *subscriber) expectFull(f front) {
	s.t.Helper()
	s.expect(f, "Plain", "RATE_LIMITED", "429")
}

// awaitPlace opens a subscription as soon as there is a place for it. No try that begins after the limit may be refused.
func (s *subscriber) awaitPlace(f front, after string, since time.Time, limit time.Duration) {
	s.t.Helper()
	for tried := time.Since(since); s.open(f, "Plain") != delivered; tried = time.Since(since) {
		if tried > limit {
			s.t.Fatalf("there is no place %v after %s:\n%s", tried, after, s.Log())
		}
		time.Sleep(limit / 60)
	}
	s.t.Logf("a place was free %v after %s", time.Since(since).Round(time.Millisecond), after)
}

func TestSubscriptionsOnTwoReplicas(t *testing.T) {
	t.Parallel()
	for _, transport := range []string{"websocket", "sse-distinct", "sse-single", "multipart"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			replicas := startReplicas(t)
			a, b, s, dropped := replicas[0], replicas[1], startSubscriber(t, transport), startSubscriber(t, transport)
			s.expect(a, "Metered", delivered)
			s.expect(b, "Metered", "event RATE_LIMITED")
			for i := range 18 {
				s.expect(replicas[i%2], "Plain", delivered)
			}
			dropped.expect(b, "Plain", delivered)
			s.expectFull(a)
			s.expectFull(b)

			fmt.Fprintln(s.commands, "close 1")
			s.awaitPlace(b, "closing one", time.Now(), 2*time.Second)
			s.expectFull(a)
			dropped.Kill()
			s.awaitPlace(a, "dropping a connection", time.Now(), 2*time.Second)
			s.expectFull(b)

			s.expect(replicas[2], "Plain", delivered)
			request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, a.OpsURL+"/admin/grants", strings.NewReader(`{"ip":"127.0.0.1","block":true}`))
			testbed.Must(t, err)
			request.Header = http.Header{"Authorization": {"Bearer " + adminToken}, "Content-Type": {"application/json"}}
			response, err := http.DefaultClient.Do(request)
			testbed.Must(t, err)
			testbed.Must(t, response.Body.Close())
			for _, number := range []int{3, 4, 19, 20, s.opened} {
				if got := s.given(number, 3); got != delivered+" CALLER_BLOCKED" {
					t.Errorf("after a block, subscription %d has been given %q", number, got)
				}
			}
		})
	}
}

func TestAKilledReplicasPlacesComeBack(t *testing.T) {
	t.Parallel()
	replicas, s := startReplicas(t), startSubscriber(t, "websocket")
	for i := range 20 {
		s.expect(replicas[i/19], "Plain", delivered)
	}
	replicas[1].Kill()
	s.awaitPlace(replicas[0], "killing a replica", time.Now(), 30*time.Second)
	// The other places are older, so they have been renewed.
	s.expectFull(replicas[0])
}
