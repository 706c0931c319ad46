package transport

import (
	"context"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// connectTimeout bounds a whole attempt to connect, unless store.timeout is longer.
const connectTimeout = 5 * time.Second

// connection is one connection that has logged in. One goroutine uses it at a time. It has a go-redis
// client to itself, because the library's pool would connect within a call, and on that call's time.
type connection struct {
	*redis.Conn
	client *redis.Client
	socket *socket
	usedAt time.Time
	// scripts has the hashes of the scripts whose source has been sent on this connection.
	scripts []string
}

// openConnection also returns how long the server took to answer its greeting.
func (c *Client) openConnection(address string) (*connection, time.Duration, error) {
	ctx, cancel := context.WithTimeout(c.running, max(connectTimeout, c.Timeout()))
	defer cancel()
	client, hook := c.newLibraryClient(address, 1), new(socketHook)
	client.AddHook(hook)
	opened := &connection{Conn: client.EphemeralConn(), client: client}
	isCluster, err := greet(ctx, opened)
	if err != nil {
		opened.close()
		return nil, 0, err
	}
	opened.socket = hook.socket.Load()
	took := time.Since(opened.socket.wroteAt)
	if isCluster {
		c.foundCluster()
	}
	return opened, took, nil
}

type processor interface {
	Process(ctx context.Context, command redis.Cmder) error
}

// greet sends HELLO, which every user may send, whatever its ACL. A proxy that lacks it is no cluster.
func greet(ctx context.Context, server processor) (isCluster bool, err error) {
	hello := redis.NewSliceCmd(ctx, "hello", 2)
	if err := server.Process(ctx, hello); err != nil && !lacksCommand(err) {
		return false, err
	}
	fields := hello.Val()
	i := slices.Index(fields, any("mode"))
	return i >= 0 && i+1 < len(fields) && fields[i+1] == any("cluster"), nil
}

// introduce reports whether this is the connection's first use of a script. Its source is then sent,
// since a server that lacked it would cost the call a second round trip.
func (c *connection) introduce(hash string) bool {
	if slices.Contains(c.scripts, hash) {
		return false
	}
	c.scripts = append(c.scripts, hash)
	return true
}

func (c *connection) close() {
	_ = c.Close()
	_ = c.client.Close()
}

// socketHook notes the socket of a client's connection to its server, as opposed to a sentinel.
type socketHook struct{ socket atomic.Pointer[socket] }

func (h *socketHook) DialHook(next redis.DialHook) redis.DialHook {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := next(ctx, network, address)
		switch conn := conn.(type) {
		case *socket:
			h.socket.Store(conn)
		case *tlsSocket:
			h.socket.Store(conn.socket)
		}
		return conn, err
	}
}

func (*socketHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (*socketHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}
