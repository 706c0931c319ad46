package wiring

import (
	"fmt"
	"strings"

	"graphquota/internal/router"
	"graphquota/internal/router/routerfile"
)

func (c *checker) transport(coprocessor setting) {
	if !coprocessor.Get("url").Present() {
		c.Fail(coprocessor, "coprocessor has no url, and the router will not start", "add url: "+DefaultURL)
	}
	idle := coprocessor.Get("client.pool_idle_timeout")
	// A client block brings the default of 15s with it, unless it says null.
	if !coprocessor.Get("client").Present() || idle.Node != nil && !idle.Present() {
		c.Warn(idle, "the router keeps idle connections for ever, and a call on one that the network has dropped fails its request",
			"set coprocessor.client.pool_idle_timeout: 15s")
	}
	timeout := coprocessor.Get("timeout")
	if d, ok := timeout.Duration(routerfile.DefaultTimeout); ok && c.Policy.Chain != nil {
		c.chainTimeout(timeout, d)
	} else {
		c.Timeout(timeout)
	}
}

// endpoint checks the URL at which a stage is called.
func (c *checker) endpoint(coprocessor, url setting) {
	base, _ := withoutChainPath(url.Text())
	if url.Present() {
		c.Reaches(url, CheckURL(base))
	}
	// Router 3 calls the setting http2.
	for _, path := range []string{"client.experimental_http2", "client.http2"} {
		if http2 := coprocessor.Get(path); http2.Text() == "http2only" && strings.HasPrefix(url.Text(), "unix:") {
			c.Fail(http2, "http2only over a unix socket fails every request", "remove it, or use a TCP url")
		}
	}
}

func (c *checker) bodyLimit() {
	for _, path := range []string{"limits.http_max_request_bytes", "limits.router.http_max_request_bytes"} {
		limit := c.Root.Get(path)
		if bytes, _ := limit.Number(); bytes > router.MaxCallSize {
			c.Warn(limit, fmt.Sprintf("the router takes requests that the sidecar refuses: it reads at most %d MiB a call", router.MaxCallSize>>20), "lower the limit")
		}
	}
}
