package server

import "net"

// unwatchedListener gives out connections that net/http does not watch for a hang-up.
//
// While a handler runs, net/http keeps a one-byte read waiting on the connection, to cancel the
// request's context. That costs each call a system call and two wake-ups, and stage calls do not use
// the context.
type unwatchedListener struct{ net.Listener }

func (l unwatchedListener) Accept() (net.Conn, error) {
	connection, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &unwatchedConn{Conn: connection}, nil
}

type unwatchedConn struct {
	net.Conn
	declined bool
}

// Read answers a one-byte read with nothing, as io.Reader allows, but never twice in a row: a reader
// that really wants that byte gets it when it asks again.
func (c *unwatchedConn) Read(p []byte) (int, error) {
	if c.declined = len(p) == 1 && !c.declined; c.declined {
		return 0, nil
	}
	return c.Conn.Read(p)
}
