package server

import (
	"errors"
	"net"
	"sync"
	"time"
)

// lazyListener accepts connections whose deadlines are cheap to move.
//
// net/http moves a connection's deadlines eight times for each request, and the socket changes a timer of the
// runtime each time. That took a twentieth of the sidecar's CPU. A deadline here expires at the same moment as
// the socket's own, but keeps its timer as long as that fires no later.
type lazyListener struct {
	net.Listener
	// firstByteTimeout, unless zero, is how long a new connection may be silent before readTimeout starts.
	firstByteTimeout time.Duration
}

// halfCloser is a TCP or unix connection. net/http half-closes one so that its last reply is not lost.
type halfCloser interface {
	net.Conn
	CloseWrite() error
}

func (l lazyListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &lazyConn{halfCloser: conn.(halfCloser), firstByteTimeout: l.firstByteTimeout}
	c.read.setOnSocket, c.write.setOnSocket = conn.SetReadDeadline, conn.SetWriteDeadline
	return c, nil
}

type lazyConn struct {
	halfCloser
	read, write lazyDeadline
	// firstByteTimeout is zero after the first read, which net/http makes before it starts any other.
	firstByteTimeout time.Duration
}

func (c *lazyConn) Read(buffer []byte) (int, error) {
	if c.firstByteTimeout == 0 {
		return c.halfCloser.Read(buffer)
	}
	_ = c.read.move(time.Now().Add(c.firstByteTimeout)) // If the connection has closed, reading says so.
	c.firstByteTimeout = 0
	n, err := c.halfCloser.Read(buffer)
	if err == nil {
		err = c.read.move(time.Now().Add(readTimeout))
	}
	return n, err
}

func (c *lazyConn) SetReadDeadline(t time.Time) error  { return c.read.move(t) }
func (c *lazyConn) SetWriteDeadline(t time.Time) error { return c.write.move(t) }
func (c *lazyConn) SetDeadline(t time.Time) error {
	return errors.Join(c.read.move(t), c.write.move(t))
}

func (c *lazyConn) Close() error {
	c.read.stop()
	c.write.stop()
	return c.halfCloser.Close()
}

// lazyDeadline tells the socket only when the deadline has expired, and when it no longer has.
type lazyDeadline struct {
	setOnSocket func(time.Time) error

	mu sync.Mutex
	// at is zero without a deadline, and wakesAt is zero unless the timer runs.
	at, wakesAt      time.Time
	timer            *time.Timer
	expired, stopped bool
}

func (d *lazyDeadline) move(at time.Time) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.at = at
	return d.applyLocked()
}

func (d *lazyDeadline) wake() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.wakesAt = time.Time{}
	_ = d.applyLocked() // It fails only if the connection has closed.
}

func (d *lazyDeadline) applyLocked() error {
	if d.stopped {
		return net.ErrClosed
	}
	if wakesInTime := !d.wakesAt.IsZero() && !d.at.Before(d.wakesAt); !d.at.IsZero() && !wakesInTime {
		left := time.Until(d.at)
		switch {
		case left <= 0:
			d.expired = true
			return d.setOnSocket(d.at)
		case d.timer == nil:
			d.timer = time.AfterFunc(left, d.wake)
		default:
			d.timer.Reset(left)
		}
		d.wakesAt = d.at
	}
	if d.expired {
		d.expired = false
		return d.setOnSocket(time.Time{})
	}
	return nil
}

// stop ends the timer, which would keep a closed connection in memory.
func (d *lazyDeadline) stop() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.stopped = true; d.timer != nil {
		d.timer.Stop()
	}
}
