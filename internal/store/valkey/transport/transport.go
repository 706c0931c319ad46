// Package transport reaches the servers of a Valkey or Redis store. It keeps the connections, joins
// waiting calls into round trips, and routes by cluster slot. It knows nothing of what a script does.
//
// A call that may have run is never sent again, since that could charge a caller twice. This is why
// go-redis's cluster client will not do: after a lost reply it sends the script again, and the
// setting that stops this also stops it from following redirects.
package transport

import (
	"context"
	"crypto/tls"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"graphquota/internal/store/settings"
)

// Options say where the servers are, and who is told of their faults.
type Options struct {
	settings.Store
	// Logger is told when the file of the password, or of a certificate, becomes unusable.
	Logger *slog.Logger
	// Observe, unless nil, is told of each round trip, and of each call that the server's fault kept from one.
	Observe func(took time.Duration, err error)
}

// Client sends calls and commands to the server that owns their keys.
type Client struct {
	options Options
	pack    Packer
	// These two are called for each new connection. tls is nil for plain connections.
	password func() string
	tls      func() *tls.Config

	timeoutNanos atomic.Int64
	// running ends when the client is closed.
	running context.Context
	stop    context.CancelFunc

	// first is the node at the first address. Unless the store is a cluster, it is the only one.
	first *node
	// cluster is nil until the store is known to be one. It is set under mu.
	cluster atomic.Pointer[cluster]
	mu      sync.Mutex
}

// New returns a client that connects when it is first used, or at [Client.Connect].
func New(o Options, pack Packer) (c *Client, err error) {
	c = &Client{options: o, pack: pack}
	if c.tls, err = followTLS(o.TLS, o.Logger); err != nil {
		return nil, err
	}
	if c.password, err = followPassword(&o.Store, o.Logger); err != nil {
		return nil, err
	}
	c.SetTimeout(o.Timeout)
	c.running, c.stop = context.WithCancel(context.Background())
	c.first = newNode(c, o.Addresses[0])
	if o.Topology == settings.Cluster {
		c.cluster.Store(newCluster(c))
	}
	return c, nil
}

// Connect opens the connections ahead of the first call. It returns when they are open, when that has
// failed, or when ctx ends. The client then keeps trying by itself.
func (c *Client) Connect(ctx context.Context) {
	if !c.IsCluster() {
		c.first.connect(ctx)
	}
	if cluster := c.cluster.Load(); cluster != nil {
		cluster.connect(ctx)
	}
}

// SetTimeout replaces the timeout for the calls that start from now on.
func (c *Client) SetTimeout(timeout time.Duration) { c.timeoutNanos.Store(int64(timeout)) }

// Timeout is the timeout in force.
func (c *Client) Timeout() time.Duration { return time.Duration(c.timeoutNanos.Load()) }

// IsCluster reports whether the store is known to be a cluster. It never becomes false again.
func (c *Client) IsCluster() bool { return c.cluster.Load() != nil }

// PartlyHealthy reports whether the store is a cluster of which some primary still works.
func (c *Client) PartlyHealthy() bool { return c.IsCluster() && c.cluster.Load().partlyHealthy() }

// TimeToAnswer estimates how long a call for a slot of the cluster needs. It is zero if that is not known.
func (c *Client) TimeToAnswer(slot uint16) time.Duration {
	if n := c.cluster.Load().owners[slot].Load(); n != nil {
		return time.Duration(n.roundTrip.Load())*3/2 + n.startGap()
	}
	return 0
}

// OwnerOf returns the address of the server that is thought to keep a slot, or nothing.
func (c *Client) OwnerOf(slot uint16) string {
	if cluster := c.cluster.Load(); cluster != nil {
		if n := cluster.owners[slot].Load(); n != nil {
			return n.address
		}
	}
	return ""
}

// Send gives each call its outcome. The calls go out together. They have one deadline, and agree in
// Large and HasSlot.
func (c *Client) Send(calls ...*Call) {
	if calls[0].HasSlot {
		c.cluster.Load().route(calls, sendTogether)
		return
	}
	for _, call := range calls {
		call.node = c.first
	}
	sendTogether(calls)
	for _, call := range calls {
		if c.revealsCluster(call.Err) {
			c.foundCluster()
			call.Err = ErrIsCluster
		}
	}
}

// Close ends the connections. Calls that are still waiting, and later ones, fail.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stop()
	c.first.close()
	if cluster := c.cluster.Load(); cluster != nil {
		cluster.close()
	}
}

func (c *Client) detectsCluster() bool {
	return c.options.Topology == settings.Standalone && !c.options.NeverCluster
}

// revealsCluster reports whether err shows that a server that may be a cluster is one.
func (c *Client) revealsCluster(err error) bool {
	return err != nil && c.detectsCluster() && showsCluster(err)
}

// foundCluster starts to use the server as a cluster, if the settings leave that open.
func (c *Client) foundCluster() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.detectsCluster() && !c.IsCluster() {
		cluster := newCluster(c)
		c.cluster.Store(cluster)
		if c.running.Err() != nil {
			cluster.close()
		}
		cluster.refreshSoon()
	}
}

func (c *Client) observe(took time.Duration, err error) {
	if c.options.Observe != nil {
		c.options.Observe(took, err)
	}
}
