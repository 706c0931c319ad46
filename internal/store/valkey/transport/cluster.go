package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/singleflight"
)

const (
	// migrationPause is the wait before asking again for a slot whose keys are on two nodes.
	migrationPause = 2 * time.Millisecond
	// refreshPause is the least time between two readings of the cluster's slots.
	refreshPause = 100 * time.Millisecond
	// closeUnusedAfter is how long the connections to a node without slots stay open.
	closeUnusedAfter = time.Minute
)

var errNoOwner = errors.New("no node of the cluster serves the slot")

// cluster knows which node owns each slot. Each node has its own queue, so one that is in trouble
// delays only its own slots.
type cluster struct {
	client     *Client
	owners     [SlotCount]atomic.Pointer[node]
	refreshes  singleflight.Group
	refreshing atomic.Bool
	// refreshedAt belongs to the refresh in progress.
	refreshedAt time.Time

	mu    sync.Mutex
	nodes map[string]*node
	// primaries are the nodes that had slots at the last refresh.
	primaries []*node
	closed    bool
}

// newCluster starts from the client's first node, which may be connected already.
func newCluster(client *Client) *cluster {
	c := &cluster{client: client, nodes: map[string]*node{client.first.address: client.first}}
	for _, address := range client.options.Addresses {
		c.node(address)
	}
	return c
}

// connect reads the slots and connects to every primary, or gives up when ctx ends.
func (c *cluster) connect(ctx context.Context) {
	_ = c.awaitRefresh(ctx) // The calls will learn of a failure.
	for _, n := range c.knownPrimaries() {
		n.connect(ctx)
	}
}

// route gives each call the node that owns its slot, and has send deliver them all together. It does
// the same with those that are redirected, which have not run.
func (c *cluster) route(calls []*Call, send func([]*Call)) {
	pending := make([]*Call, 0, len(calls))
	for _, call := range calls {
		if call.node, call.Err = c.owner(call.Slot, call.Deadline); call.Err == nil {
			pending = append(pending, call)
		}
	}
	for attempt := 0; len(pending) > 0; attempt++ {
		if attempt > 1 {
			if time.Until(pending[0].Deadline) < 2*migrationPause {
				return
			}
			time.Sleep(migrationPause)
		}
		send(pending)
		pending = slices.DeleteFunc(pending, func(call *Call) bool { return call.Err == nil || !c.redirect(call) })
	}
}

// redirect reports whether a call that failed is to be sent again, and sets its node if so.
func (c *cluster) redirect(call *Call) bool {
	err := errors.Unwrap(call.Err)
	call.asking = false
	if address, moved := redis.IsMovedError(err); moved {
		call.node = c.node(completeAddress(address, call.node.address))
		c.owners[call.Slot].Store(call.node)
		c.refreshSoon()
	} else if address, call.asking = redis.IsAskError(err); call.asking {
		call.node = c.node(completeAddress(address, call.node.address))
	} else if redis.IsTryAgainError(err) {
		call.node = c.owners[call.Slot].Load()
	} else {
		if isStoreFault(err) {
			c.refreshSoon()
		}
		return false
	}
	return true
}

// completeAddress completes an address that the node at from gave. Without a host, it means that node's host.
func completeAddress(address, from string) string {
	if port, hostless := strings.CutPrefix(address, ":"); hostless {
		return net.JoinHostPort(hostOf(from), port)
	}
	return address
}

func (c *cluster) owner(slot uint16, deadline time.Time) (*node, error) {
	if n := c.owners[slot].Load(); n != nil {
		return n, nil
	}
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	err := c.awaitRefresh(ctx)
	if n := c.owners[slot].Load(); n != nil {
		return n, nil
	}
	return nil, cmp.Or(err, errNoOwner)
}

func (c *cluster) awaitRefresh(ctx context.Context) (err error) {
	select {
	case outcome := <-c.refresh():
		err = outcome.Err
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("valkey: reading the cluster's slots: %w", err)
	}
	return nil
}

// refreshSoon starts a refresh, unless one that it started is still in progress.
func (c *cluster) refreshSoon() {
	if !c.refreshing.Swap(true) {
		go func() {
			<-c.refresh()
			c.refreshing.Store(false)
		}()
	}
}

func (c *cluster) refresh() <-chan singleflight.Result {
	return c.refreshes.DoChan("", func() (any, error) {
		time.Sleep(refreshPause - time.Since(c.refreshedAt))
		start := time.Now()
		err := c.readSlots()
		c.refreshedAt = time.Now()
		c.client.observe(c.refreshedAt.Sub(start), err)
		return nil, err
	})
}

// readSlots asks every known node who serves each slot, and believes the first that knows.
func (c *cluster) readSlots() (err error) {
	type answer struct {
		from  *node
		slots []redis.ClusterSlot
		err   error
	}
	c.mu.Lock()
	nodes := slices.Collect(maps.Values(c.nodes))
	c.mu.Unlock()
	answers := make(chan answer, len(nodes))
	for _, n := range nodes {
		go func() {
			ctx, cancel := context.WithTimeout(c.client.running, max(c.client.Timeout(), 2*time.Second))
			defer cancel()
			slots, err := n.commands.ClusterSlots(ctx).Result() //nolint:staticcheck // Deprecated in Redis alone, and unlike CLUSTER SHARDS it names the port that we can reach.
			answers <- answer{n, slots, err}
		}()
	}
	for range nodes {
		switch a := <-answers; {
		case a.err == nil && len(a.slots) > 0:
			c.adopt(a.from, a.slots)
			return nil
		case a.from == c.client.first && c.client.detectsCluster() && lacksCommand(a.err):
			c.assumeOwner(a.from)
			return nil
		default:
			err = cmp.Or(a.err, errNoOwner)
		}
	}
	return err
}

// assumeOwner serves a cluster that does not list its slots, such as one behind a proxy. Slots without
// a working owner go to n, which redirects those that are not its own.
func (c *cluster) assumeOwner(n *node) {
	for slot := range c.owners {
		if owner := c.owners[slot].Load(); owner == nil || !owner.healthy() {
			c.owners[slot].Store(n)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.primaries = []*node{n}
}

func (c *cluster) adopt(from *node, ranges []redis.ClusterSlot) {
	var primaries []*node
	for _, slots := range ranges {
		if len(slots.Nodes) == 0 {
			continue
		}
		n := c.node(completeAddress(slots.Nodes[0].Addr, from.address))
		if !slices.Contains(primaries, n) {
			primaries = append(primaries, n)
			n.startConnecting()
		}
		for slot := max(slots.Start, 0); slot <= min(slots.End, SlotCount-1); slot++ {
			c.owners[slot].Store(n)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.primaries = primaries
	for address, n := range c.nodes {
		if !slices.Contains(primaries, n) && !slices.Contains(c.client.options.Addresses, address) && n.unusedFor() > closeUnusedAfter {
			delete(c.nodes, address)
			n.close()
		}
	}
}

func (c *cluster) knownPrimaries() []*node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.primaries
}

// partlyHealthy reports whether some primary still works.
func (c *cluster) partlyHealthy() bool {
	return slices.ContainsFunc(c.knownPrimaries(), (*node).healthy)
}

func (c *cluster) node(address string) *node {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := c.nodes[address]
	if n == nil {
		n = newNode(c.client, address)
		c.nodes[address] = n
		if c.closed {
			n.close()
		}
	}
	return n
}

func (c *cluster) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for _, n := range c.nodes {
		n.close()
	}
}
