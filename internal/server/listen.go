package server

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"strings"
	"syscall"
)

const unixScheme = "unix://"

// IsExposed reports whether other hosts could reach a listener. It is false for an address that
// cannot be listened on.
func IsExposed(address string) bool {
	if strings.HasPrefix(address, unixScheme) {
		return false
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	return err == nil && !resolved.IP.IsLoopback()
}

// listen opens host:port or unix:///path.
func listen(address string, socketMode fs.FileMode) (net.Listener, error) {
	path, isSocket := strings.CutPrefix(address, unixScheme)
	if !isSocket {
		return net.Listen("tcp", address)
	}
	removeStaleSocket(path)
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, socketMode); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// removeStaleSocket removes what a killed process left behind, and nothing else: not a socket that
// is being served, nor any other file. If it cannot, listening says why.
func removeStaleSocket(path string) {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return
	}
	connection, err := net.Dial("unix", path)
	if err == nil {
		_ = connection.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(path)
	}
}

// addressOf is the inverse of listen, with the port that was chosen.
func addressOf(listener net.Listener) string {
	if address := listener.Addr(); address.Network() == "unix" {
		return unixScheme + address.String()
	}
	return listener.Addr().String()
}
