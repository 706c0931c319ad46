package routerfile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"graphquota/internal/router"
	"graphquota/internal/router/inflight"
)

// Proxying says on which sides of a router the sidecar stands as a proxy.
type Proxying struct {
	// InFront is true if clients call the sidecar, which is then not the router's coprocessor.
	InFront bool
	// Behind lists the subgraphs whose fetches come through the sidecar.
	Behind []string
}

// FetchURL is where a router that finds the sidecar at a URL sends the fetches of a subgraph.
func FetchURL(sidecarURL, subgraph string) string {
	return router.AppendPath(sidecarURL, inflight.SubgraphsPath+subgraph)
}

// Propagate is the rule with which either router forwards the header that names a fetch's request.
const Propagate = "- propagate: {named: " + inflight.Header + "}"

// FetchesGo checks that a subgraph's URL leads to the sidecar.
func (c *Checker) FetchesGo(url Setting, subgraph string, schemes ...string) {
	const remedy = "`coprocessor router-config` prints it, given the same --subgraph"
	sidecarURL, found := strings.CutSuffix(url.Text(), inflight.SubgraphsPath+subgraph)
	switch {
	case url.Opaque() || url.Get("expression").Present():
	case !found:
		c.Fail(url, fmt.Sprintf("%s does not lead to the sidecar, so no fetch from %s is counted", url.Path, subgraph), remedy)
	default:
		c.Reaches(url, CheckURL(sidecarURL, schemes...))
	}
}

// NotAlsoCoprocessor is for a sidecar in front of the router, which may find it at these URLs or at its default one.
func (c *Checker) NotAlsoCoprocessor(urls []Setting) {
	coprocessor := c.Root.Get("coprocessor.url")
	called, _ := router.CutPath(coprocessor.Text())
	isOurs := func(url Setting) bool {
		address, _ := router.CutPath(url.Text())
		return address == called
	}
	if called == DefaultURL || called != "" && slices.ContainsFunc(urls, isOurs) {
		c.Fail(coprocessor, "the sidecar stands in front of the router and is its coprocessor too, so each request is charged twice", "remove the coprocessor block")
	}
}

// ForwardsHeader checks that the subgraphs behind the sidecar get the header that names a fetch's request, and no others.
func (c *Checker) ForwardsHeader() {
	if len(c.Behind) == 0 {
		return
	}
	all, subgraphs := c.Root.Get("headers.all.request"), c.Root.Get("headers.subgraphs")
	for _, name := range c.Behind {
		if own := subgraphs.Get(name + ".request"); !forwards(all, own) {
			c.Fail(own, fmt.Sprintf("the router does not forward %s to %s, so all its fetches are anonymous and a refusal gives no 429", inflight.Header, name),
				"add `"+Propagate+"` to "+own.Path)
		}
	}
	const harm = ", which stops the router from deduplicating fetches, and shows the value to a subgraph that is not behind the sidecar"
	if forwards(all) {
		c.Warn(all, all.Path+" forwards "+inflight.Header+" everywhere"+harm, "end those rules with `- remove: {named: "+inflight.Header+"}`")
		return
	}
	for name, block := range subgraphs.Entries {
		if own := block.Get("request"); !slices.Contains(c.Behind, name) && forwards(own) {
			c.Warn(own, own.Path+" forwards "+inflight.Header+harm, "remove that rule, or add the subgraph with --subgraph")
		}
	}
}

// forwards reports whether a fetch has the header after some lists of rules, which both routers write alike.
func forwards(lists ...Setting) (has bool) {
	for _, list := range lists {
		for _, rule := range slices.Concat(list.Items(), list.Get("operations").Items()) {
			if propagate := rule.Get("propagate"); choosesHeader(propagate) && !propagate.Get("rename").Present() {
				has = true
			} else if choosesHeader(rule.Get("remove")) {
				has = false
			}
		}
	}
	return has
}

func choosesHeader(rule Setting) bool {
	some := func(key string, test func(string) bool) bool {
		values := rule.Get(key)
		return slices.ContainsFunc(append(values.Texts(), values.Text()), func(text string) bool { return text != "" && test(text) })
	}
	matches := func(pattern string) bool {
		found, _ := regexp.MatchString(pattern, inflight.Header) // The router does not start with a bad pattern.
		return found
	}
	isNamed := some("named", func(name string) bool { return strings.EqualFold(name, inflight.Header) })
	return isNamed || some("matching", matches) && !some("exclude", matches)
}

// ReadableFetches checks a setting that has the router compress its fetches with an algorithm.
func (c *Checker) ReadableFetches(at Setting, algorithm string) {
	if c.Policy.Needs().Entities && algorithm != "" && algorithm != "gzip" && algorithm != "identity" {
		c.Fail(at, at.Path+" compresses fetches with "+algorithm+", so the sidecar cannot count their entities, and refuses them", "use gzip, or no compression")
	}
}

// KeepsSocketPath checks the block that says how the router opens WebSockets to its subgraphs.
func (c *Checker) KeepsSocketPath(sockets Setting, subgraph string) {
	block := sockets.Get("subgraphs." + subgraph)
	if !block.Present() {
		block = sockets.Get("all")
	}
	if path := block.Get("path"); path.Present() && !strings.HasSuffix(path.Text(), inflight.SubgraphsPath+subgraph) {
		c.Fail(path, path.Path+" sends the subscriptions of "+subgraph+" to a path at which the sidecar takes no fetches", "give that subgraph a block with no path")
	}
}

// ForSubgraph returns a key of a subgraph's own block under the setting, or else of the block `all`.
func (s Setting) ForSubgraph(subgraph, key string) Setting {
	if own := s.Get("subgraphs." + subgraph + "." + key); own.Present() {
		return own
	}
	return s.Get("all." + key)
}
