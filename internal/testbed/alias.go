package testbed

import (
	"io"
	"net"
	"sync/atomic"
)

// Alias is an address that can move to another server, as a name in DNS or a virtual address does.
type Alias struct {
	// Address is the host:port for clients.
	Address string

	target atomic.Pointer[string]
}

// StartAlias forwards connections to target.
func StartAlias(t T, target string) *Alias {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	t.Cleanup(func() { Must(t, listener.Close()) })
	a := &Alias{Address: listener.Addr().String()}
	a.Move(target)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go a.forward(client)
		}
	}()
	return a
}

// Move sends new connections to target, and leaves the open ones where they are.
func (a *Alias) Move(target string) { a.target.Store(&target) }

func (a *Alias) forward(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", *a.target.Load())
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client) // However one side ends, the other is closed.
	}()
	_, _ = io.Copy(client, server)
}
