package transport

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"os"
	"slices"
	"syscall"
	"time"
)

// socket is a TCP connection that can tell a late server from a late reader.
type socket struct {
	net.Conn
	raw syscall.RawConn
	// wroteAt is when the latest write ended.
	wroteAt time.Time
}

// tlsSocket shows its socket to go-redis, which then checks it before use, as it does a plain one.
type tlsSocket struct {
	*tls.Conn
	socket *socket
}

// SyscallConn implements syscall.Conn.
func (s *tlsSocket) SyscallConn() (syscall.RawConn, error) { return s.socket.raw, nil }

// SyscallConn implements syscall.Conn.
func (s *socket) SyscallConn() (syscall.RawConn, error) { return s.raw, nil }

func (s *socket) Write(p []byte) (int, error) {
	n, err := s.Conn.Write(p)
	if n > 0 {
		s.wroteAt = time.Now()
	}
	return n, err
}

// Read accepts bytes that have already arrived, even after the deadline. When this process is short
// of CPU, the reply is often there before the reader gets to run.
func (s *socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if n == 0 && errors.Is(err, os.ErrDeadlineExceeded) {
		if arrived, _ := s.receive(p, 0); arrived > 0 {
			return arrived, nil
		}
	}
	return n, err
}

// dropped reports whether an idle connection has been closed. Unexpected bytes, such as the alert that
// ends TLS, count as that too.
func (s *socket) dropped() bool {
	var one [1]byte
	_, err := s.receive(one[:], syscall.MSG_PEEK)
	return !errors.Is(err, syscall.EAGAIN)
}

// receive never waits, and ignores the deadline.
func (s *socket) receive(p []byte, flags int) (n int, err error) {
	closed := s.raw.Control(func(fd uintptr) { n, _, err = syscall.Recvfrom(int(fd), p, flags|syscall.MSG_DONTWAIT) })
	if closed != nil {
		return 0, closed
	}
	return n, err
}

// dial connects to a server or a sentinel.
func (c *Client) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	raw, err := conn.(*net.TCPConn).SyscallConn()
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	plain := &socket{Conn: conn, raw: raw}
	if c.tls == nil {
		return plain, nil
	}
	secure := tls.Client(plain, c.tlsFor(address))
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return &tlsSocket{Conn: secure, socket: plain}, nil
}

// tlsFor chooses the name that the certificate of the server at address must have. Unless the policy
// gives one, it is the server's host. A server that was announced by its IP address may also have the
// first host name in the policy.
func (c *Client) tlsFor(address string) *tls.Config {
	o, config := &c.options, c.tls().Clone()
	if config.ServerName != "" {
		return config
	}
	host := hostOf(address)
	config.ServerName = host
	named := slices.IndexFunc(o.Addresses, func(a string) bool { return net.ParseIP(hostOf(a)) == nil })
	if named < 0 || net.ParseIP(host) == nil || slices.Contains(o.Addresses, address) {
		return config
	}
	config.ServerName = hostOf(o.Addresses[named])
	// The library's check knows only one name, so VerifyConnection makes the same check with either.
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		leaf := state.PeerCertificates[0]
		options := x509.VerifyOptions{DNSName: config.ServerName, Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
		if leaf.VerifyHostname(host) == nil {
			options.DNSName = host
		}
		for _, certificate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(certificate)
		}
		_, err := leaf.Verify(options)
		return err
	}
	return config
}

func hostOf(address string) string {
	host, _, _ := net.SplitHostPort(address)
	return host
}
