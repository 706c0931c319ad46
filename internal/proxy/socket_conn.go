package proxy

import (
	"bufio"
	"net"
	"net/http"

	"graphquota/internal/overload"
)

// leanHijacker gives a WebSocket its connection with small buffers, since most are idle most of the time.
type leanHijacker struct {
	http.ResponseWriter
	transfer *overload.Transfer
}

// Hijack implements http.Hijacker.
func (h leanHijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(h.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	if buffers.Writer = bufio.NewWriterSize(conn, idleBytes); buffers.Reader.Buffered() == 0 {
		buffers.Reader = bufio.NewReaderSize(conn, idleBytes)
	}
	return pacedConn{conn, h.transfer}, buffers, nil
}

// pacedConn is read in turns. That covers frames too which make no message, such as empty ones.
type pacedConn struct {
	net.Conn
	transfer *overload.Transfer
}

func (c pacedConn) Read(buffer []byte) (int, error) { return c.transfer.Read(c.Conn, buffer) }
