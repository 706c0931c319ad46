package main

import (
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

// stalledRequest is a request that announces a body, with so many bytes of headers.
func stalledRequest(headerBytes int) func() string {
	return func() string {
		return "POST /healthz HTTP/1.1\r\nHost: a\r\nContent-Length: 1000\r\nPadding: " + strings.Repeat("x", headerBytes) + "\r\n\r\n"
	}
}

// holdConnection sends a text, and then nothing until the sidecar closes the connection or the time ends.
func holdConnection(url string, text []byte, end time.Time) outcome {
	conn, err := net.DialTimeout("tcp", strings.TrimPrefix(url, "http://"), time.Until(end))
	if err != nil {
		return abandoned
	}
	defer conn.Close()
	_ = conn.SetDeadline(end) // It fails only for a closed connection.
	_, _ = conn.Write(text)   // The sidecar need not read it all.
	if _, _ = io.Copy(io.Discard, conn); time.Now().Before(end) {
		return closed
	}
	return abandoned
}

// sendProbes asks for readiness ten times a second, as a kubelet does: on a new connection, and with
// a second to answer. It returns how many probes failed.
func sendProbes(opsURL string, duration time.Duration) (failed int) {
	kubelet := &http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	for end := time.Now().Add(duration); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		response, err := kubelet.Get(opsURL + "/readyz")
		if err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusOK {
			failed++
		}
	}
	return failed
}
