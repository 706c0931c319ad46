package wiring

import (
	"slices"
	"strings"

	"graphquota/internal/reply"
)

// cors says nothing of a router without a cors block, which no other site's pages can call.
func (c *checker) cors() {
	cors := c.root.get("cors")
	if !cors.present() {
		return
	}
	policies := cors.get("policies").items()
	shared := len(policies) == 0 || cors.get("allow_any_origin").on()
	for _, p := range policies {
		// A policy's own list replaces the shared one.
		if own := p.get("expose_headers"); len(own.items()) > 0 {
			c.exposes(own)
		} else {
			shared = true
		}
	}
	if shared {
		c.exposes(cors.get("expose_headers"))
	}
}

func (c *checker) exposes(list setting) {
	exposed := list.texts()
	hidden := slices.DeleteFunc(reply.HeaderNames(c.demand.CostHeader, c.policy.Headers), func(header string) bool {
		return slices.ContainsFunc(exposed, func(name string) bool { return name == "*" || strings.EqualFold(name, header) })
	})
	if len(hidden) > 0 {
		c.warn(list, "scripts in a browser cannot read "+strings.Join(hidden, ", "), "add each to "+list.path)
	}
}
