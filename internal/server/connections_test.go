package server

import (
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

type fakeConn struct {
	net.Conn
	closed bool
}

func (c *fakeConn) Close() error {
	c.closed = true
	return nil
}

func TestANewConnectionTakesThePlaceOfTheOldestOnTrial(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var server http.Server
		boundConnections(&server, 2, 1, time.Second)
		connect := func() (*fakeConn, *connection) {
			conn := &fakeConn{}
			return conn, connectionOf(new(http.Request).WithContext(server.ConnContext(t.Context(), conn)))
		}
		start := time.Now()
		first, router := connect()
		kept := router.keep()
		second, stranger := connect()
		third, _ := connect()
		if !kept || stranger.keep() {
			t.Fatal("want room to keep exactly one connection")
		}
		fourth, _ := connect()
		if waited := time.Since(start); first.closed || !second.closed || third.closed || waited != time.Second {
			t.Errorf("after %v, closed: %t, %t, %t; want only the second, after its grace", waited, first.closed, second.closed, third.closed)
		}
		for _, conn := range []net.Conn{first, second, third, fourth} {
			server.ConnState(conn, http.StateClosed)
		}
		if router.release(); len(router.of.open)+len(router.of.onTrial) > 0 {
			t.Errorf("closed connections are remembered: %+v", router.of)
		}
	})
}
