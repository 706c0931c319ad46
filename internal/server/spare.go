package server

import (
	"net"
	"sync/atomic"
	"time"
)

// stageIdleTimeout is long, since the router does not retry: a connection that we closed just as it was being
// used would fail a client's request. Both routers close an idle one long before this.
const stageIdleTimeout = 10 * time.Minute

// spareListener counts a new connection as idle until its first byte. In a burst, a router opens connections that
// it does not use until the next one. net/http would close those after readTimeout.
type spareListener struct{ lazyListener }

func (l spareListener) Accept() (net.Conn, error) {
	conn, err := l.lazyListener.Accept()
	if err != nil {
		return nil, err
	}
	return &spareConn{halfCloser: conn.(halfCloser)}, nil
}

type spareConn struct {
	halfCloser
	used atomic.Bool
}

func (c *spareConn) Read(buffer []byte) (int, error) {
	if c.used.Load() {
		return c.halfCloser.Read(buffer)
	}
	c.used.Store(true)
	_ = c.SetReadDeadline(time.Now().Add(stageIdleTimeout)) // If the connection has closed, reading says so.
	n, err := c.halfCloser.Read(buffer)
	if err == nil {
		err = c.SetReadDeadline(time.Now().Add(readTimeout))
	}
	return n, err
}
