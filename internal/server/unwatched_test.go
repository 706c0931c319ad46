package server

import (
	"io"
	"net"
	"testing"
	"testing/iotest"
)

func TestAReaderOfSingleBytesLosesNothing(t *testing.T) {
	near, far := net.Pipe()
	go func() {
		_, _ = io.WriteString(far, "stage call")
		_ = far.Close()
	}()
	if text, err := io.ReadAll(iotest.OneByteReader(&unwatchedConn{Conn: near})); err != nil || string(text) != "stage call" {
		t.Errorf("got %q, %v", text, err)
	}
}
