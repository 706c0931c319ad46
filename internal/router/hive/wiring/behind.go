package wiring

import (
	"cmp"
	"fmt"
	"strings"

	"graphquota/internal/router/inflight"
	"graphquota/internal/router/routerfile"
)

// GenerateBehind returns the fragment that sends the fetches of some subgraphs through a sidecar that stands in
// front of the router.
func GenerateBehind(sidecarURL string, subgraphs []string) string {
	return "# Merge this into router.config.yaml. The sidecar stands in front of the router, which needs no coprocessor.\n" + sendFetches(sidecarURL, subgraphs)
}

func sendFetches(sidecarURL string, subgraphs []string) string {
	var urls, headers strings.Builder
	for _, name := range subgraphs {
		fmt.Fprintf(&urls, "    %q:\n      url: %q\n", name, routerfile.FetchURL(sidecarURL, name))
		fmt.Fprintf(&headers, "    %q:\n      request:\n        %s\n", name, routerfile.Propagate)
	}
	return "override_subgraph_urls:\n  subgraphs:\n" + urls.String() + "headers:\n  subgraphs:\n" + headers.String()
}

// fetches checks the subgraphs that are behind the sidecar, and returns their URLs.
func (c *checker) fetches() (urls []routerfile.Setting) {
	shaping := c.Root.Get("traffic_shaping")
	for _, name := range c.Behind {
		url := c.Root.Get("override_subgraph_urls").ForSubgraph(name, "url")
		if !url.Present() {
			url = c.Root.Get("override_subgraph_urls.subgraphs." + name + ".url")
		}
		if urls = append(urls, url); strings.HasPrefix(url.Text(), "unix:") {
			c.Fail(url, "the router cannot fetch over a unix socket", "give --listen a port on 127.0.0.1")
		} else {
			c.FetchesGo(url, name, "http")
		}
		if compression := shaping.ForSubgraph(name, "compression.request"); compression.Get("enabled").MayBeOn() {
			c.ReadableFetches(compression, cmp.Or(compression.Get("algorithm.kind").Text(), "gzip"))
		}
		if mode := shaping.ForSubgraph(name, "websocket.execute_mode"); mode.Present() && mode.Text() != "http" {
			c.Fail(mode, mode.Path+" sends the fetches from "+name+" over a WebSocket, where they are not counted", "set it to http")
		}
		c.KeepsSocketPath(c.Root.Get("subscriptions.websocket"), name)
	}
	c.ForwardsHeader()
	if enabled := c.Root.Get("websocket.enabled"); len(c.Behind) > 0 && enabled.MayBeOn() {
		c.Fail(enabled, "an operation on a WebSocket cannot carry "+inflight.Header+", so its fetches would escape their caller's quotas",
			"switch WebSockets off: clients can subscribe over SSE or multipart")
	}
	return urls
}
