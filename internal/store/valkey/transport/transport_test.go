package transport

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"graphquota/internal/store/counter"
	"graphquota/internal/store/settings"
	"graphquota/internal/testbed"
)

var add = NewScript(`return tostring(redis.call('INCRBY', KEYS[1], ARGV[1]))`)

// addition is a run that adds the number of its calls to the key "sum".
type addition int

func (a addition) Command() (*Script, []any) { return add, []any{nil, nil, 1, "sum", int(a)} }

func (addition) Finish(_ []byte, err error, _, _ time.Time) error { return err }

func at(addresses ...string) Options {
	return Options{Store: settings.Store{Addresses: addresses, Timeout: testbed.Patience}}
}

func withTLS(o Options, c *testbed.Certificates) Options {
	o.TLS = &settings.TLS{CA: c.CA, Cert: c.Cert, Key: c.Key}
	return o
}

func open(t *testing.T, o Options) *Client {
	c, err := New(o, func(calls []*Call) (Run, int) { return addition(len(calls)), len(calls) })
	testbed.Must(t, err)
	t.Cleanup(c.Close)
	return c
}

func addOne(c *Client, within time.Duration) error {
	call := &Call{Weight: 1, Deadline: time.Now().Add(within)}
	c.Send(call)
	return call.Err
}

func awaitNode(t *testing.T, c *Client, what string, holds func(*node) bool) {
	t.Helper()
	testbed.Eventually(t, what, func() bool {
		c.first.mu.Lock()
		defer c.first.mu.Unlock()
		return holds(c.first)
	})
}

func TestWaitingCallsShareARoundTrip(t *testing.T) {
	const callers = 1000
	server := testbed.StartValkey(t)
	var trips atomic.Int64
	o := at(server.Address)
	o.Timeout, o.Observe = time.Hour, func(time.Duration, error) { trips.Add(1) }
	c := open(t, o)
	c.Connect(t.Context())
	server.Freeze()
	var group sync.WaitGroup
	for range callers {
		group.Go(func() { _ = addOne(c, time.Hour) })
	}
	awaitNode(t, c, "all but two round trips' calls to wait", func(n *node) bool { return len(n.small.waiting) == callers-1-secondBatchSize })
	server.Thaw()
	group.Wait()
	if n, got := trips.Load(), server.Text("get", "sum"); n != 3 || got != fmt.Sprint(callers) {
		t.Errorf("%d round trips added %s, want 3 and %d", n, got, callers)
	}
}

func TestACallThatIsOutOfTimeLeavesTheQueue(t *testing.T) {
	server := testbed.StartValkey(t)
	o := at(server.Address)
	o.Timeout = time.Hour
	c := open(t, o)
	c.Connect(t.Context())
	server.Freeze()
	var first sync.WaitGroup
	first.Go(func() { _ = addOne(c, time.Hour) })
	awaitNode(t, c, "a call is on its way", func(n *node) bool { return n.small.inFlight == 1 })
	err := addOne(c, 10*time.Millisecond)
	server.Thaw()
	first.Wait()
	if got := server.Text("get", "sum"); !errors.Is(err, counter.ErrNotSent) || got != "1" {
		t.Errorf("got %v and a sum of %s; want ErrNotSent and 1", err, got)
	}
}

func TestDroppedTLSConnectionsAreReplacedWithoutAFailure(t *testing.T) {
	t.Parallel()
	certificates := testbed.MakeCertificates(t)
	server := testbed.StartValkeyWithTLS(t, certificates, "", "", "--timeout", "1")
	c := open(t, withTLS(at(server.Address), certificates))
	c.Connect(t.Context())
	awaitNode(t, c, "idle connections to be renewed sooner", func(n *node) bool {
		return n.renewAfter < longestIdle && len(n.idle) == connectionsPerNode
	})
	server.Do("config", "set", "timeout", 0)
	server.Do("client", "kill", "type", "normal")
	time.Sleep(2 * trustConnectionFor)
	testbed.Must(t, addOne(c, testbed.Patience))
}

func TestAnAnnouncedNodeNeedsTheRightNameAndAuthority(t *testing.T) {
	certificates := testbed.MakeCertificatesFor(t, "localhost")
	address := testbed.StartValkeyWithTLS(t, certificates, "", "").Address
	for _, o := range []Options{withTLS(at("another:1"), certificates), withTLS(at("localhost:1"), testbed.MakeCertificates(t))} {
		if _, err := open(t, o).dial(t.Context(), "tcp", address); Reason(err) != "tls" {
			t.Errorf("with %s, got %v", o.Addresses, err)
		}
	}
}

func TestAReplyThatHasArrivedIsReadAfterTheDeadline(t *testing.T) {
	address := testbed.StartValkey(t).Address
	conn, err := open(t, at(address)).dial(t.Context(), "tcp", address)
	testbed.Must(t, err)
	defer conn.Close()
	_, err = conn.Write([]byte("PING\r\n"))
	testbed.Must(t, errors.Join(err, conn.SetDeadline(time.Now().Add(-time.Second))))
	reply := make([]byte, 16)
	testbed.Eventually(t, "the reply", func() bool {
		n, _ := conn.Read(reply)
		return strings.HasPrefix(string(reply[:n]), "+PONG")
	})
	if _, err := conn.Read(reply); !is[net.Error](err) || Reason(err) != "timeout" {
		t.Errorf("with nothing to read, got %v; want a timeout", err)
	}
}

func TestCommandsReachTheOwnerOfTheirKey(t *testing.T) {
	t.Parallel()
	cluster := testbed.StartCluster(t)
	declared := at(cluster.Addresses()...)
	declared.Topology = settings.Cluster
	for name, test := range map[string]struct {
		options   Options
		primaries int
	}{
		"one server":         {at(testbed.StartValkey(t).Address), 1},
		"cluster":            {declared, 3},
		"cluster, plain URL": {at(cluster.Nodes[0].Address), 3},
	} {
		c := open(t, test.options)
		for i := range 20 {
			key := fmt.Sprintf("{%s %d}:sum", name, i)
			if got, err := c.Do(t.Context(), key, "get", key); got != nil || err != nil {
				t.Errorf("%s: an absent key gave %v, %v", name, got, err)
			}
			if got, err := c.Run(t.Context(), add, []string{key}, "7"); got != "7" || err != nil {
				t.Errorf("%s: the script gave %v, %v; want 7", name, got, err)
			}
		}
		if got, err := open(t, test.options).Primaries(t.Context()); len(got) != test.primaries || err != nil {
			t.Errorf("%s: got %v, %v; want %d primaries", name, got, err, test.primaries)
		}
	}
}
