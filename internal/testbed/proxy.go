package testbed

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
)

// Proxy stands between a client and a server, and spoils the wire on request.
type Proxy struct {
	// Address is the host:port for clients.
	Address string

	t     T
	proxy *toxiproxy.Proxy
}

// StartProxy runs a toxiproxy, in this process, in front of upstream.
func StartProxy(t T, upstream string) *Proxy {
	t.Helper()
	p := &Proxy{Address: FreeAddress(t), t: t}
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	p.proxy = toxiproxy.NewProxy(server, "testbed", p.Address, upstream)
	Must(t, p.proxy.Start())
	t.Cleanup(p.proxy.Stop)
	return p
}

// URL is the proxy's address as a policy spells it.
func (p *Proxy) URL() string { return "redis://" + p.Address }

// DelayReplies holds every reply back.
func (p *Proxy) DelayReplies(delay time.Duration) {
	p.spoil(fmt.Sprintf(`{"type": "latency", "attributes": {"latency": %d}}`, delay.Milliseconds()))
}

// LoseReplies lets commands reach the server, and drops what it answers.
func (p *Proxy) LoseReplies() {
	p.spoil(`{"type": "timeout", "attributes": {"timeout": 0}}`)
}

func (p *Proxy) spoil(toxic string) {
	p.t.Helper()
	_, err := p.proxy.Toxics.AddToxicJson(strings.NewReader(toxic))
	Must(p.t, err)
}

// Heal ends every fault. Connections that have lost replies are closed.
func (p *Proxy) Heal() { p.proxy.Toxics.ResetToxics(context.Background()) }
