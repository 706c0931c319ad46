package wiring

import (
	"fmt"

	"graphquota/internal/policy"
	"graphquota/internal/router/routerfile"
)

// This file is for a router that has the sidecar in front of it, and no coprocessor.

// GenerateBehind returns the fragment of router.yaml that sends the fetches of some subgraphs through the sidecar.
func GenerateBehind(sidecarURL string, subgraphs []string) string {
	var out fragment
	out.line(0, "# Merge this into router.yaml. The sidecar stands in front of the router, which needs no coprocessor.")
	out.line(0, "override_subgraph_url:")
	for _, name := range subgraphs {
		out.line(1, quote(name)+": "+quote(routerfile.FetchURL(sidecarURL, name)))
	}
	out.line(0, "headers:")
	out.line(1, "subgraphs:")
	for _, name := range subgraphs {
		out.line(2, quote(name)+":")
		out.line(3, "request:")
		out.line(4, "operations:")
		out.line(5, routerfile.Propagate)
	}
	return out.String()
}

func (c *checker) behindProxy() {
	var urls []setting
	refusing := c.quotas(func(q *policy.Quota) bool { return q.Mode == policy.Enforce && q.CountsFetches })
	for _, name := range c.Behind {
		url := c.Root.Get("override_subgraph_url." + name)
		c.FetchesGo(url, name, "http")
		urls = append(urls, url)

		compression := c.Root.Get("traffic_shaping").ForSubgraph(name, "compression")
		c.ReadableFetches(compression, compression.Text())
		if batches := c.Root.Get("batching.subgraph").ForSubgraph(name, "enabled"); batches.On() && len(refusing) > 0 {
			c.Fail(batches, fmt.Sprintf("with subgraph batching, the quota %s counts a whole batch of fetches as one", refusing[0].Name), "turn it off for "+name)
		}
		c.KeepsSocketPath(c.Root.Get("subscription.mode.passthrough"), name)
	}
	c.ForwardsHeader()
	c.NotAlsoCoprocessor(urls)
}
