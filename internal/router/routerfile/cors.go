package routerfile

import (
	"slices"
	"strings"

	"graphquota/internal/reply"
)

// CORS checks that a cors block which is in force lets scripts read the policy's headers.
func (c *Checker) CORS(cors Setting) {
	policies := cors.Get("policies").Items()
	shared := len(policies) == 0 || cors.Get("allow_any_origin").On()
	for _, p := range policies {
		// A policy's own list replaces the shared one.
		if own := p.Get("expose_headers"); len(own.Items()) > 0 {
			c.exposes(own)
		} else {
			shared = true
		}
	}
	if shared {
		c.exposes(cors.Get("expose_headers"))
	}
}

func (c *Checker) exposes(list Setting) {
	exposed := list.Texts()
	hidden := slices.DeleteFunc(reply.HeaderNames(c.Policy.Needs().CostHeader, c.Policy.Headers), func(header string) bool {
		return slices.ContainsFunc(exposed, func(name string) bool { return name == "*" || strings.EqualFold(name, header) })
	})
	if len(hidden) > 0 {
		c.Warn(list, "scripts in a browser cannot read "+strings.Join(hidden, ", "), "add each to "+list.Path)
	}
}
