package wiring

import (
	"fmt"
	"slices"
	"time"

	"graphquota/internal/overload"
	"graphquota/internal/policy"
	"graphquota/internal/router"
)

// chain checks that the router and the policy agree on which stages are chained.
func (c *checker) chain(coprocessor setting) {
	for _, name := range policy.ChainStages {
		block := coprocessor.Get(stagePaths[name])
		url := stageURL(coprocessor, block)
		base, atChainPath := withoutChainPath(url.Text())
		if c.Policy.Chain.Has(name) {
			c.chainedStage(coprocessor, block, name)
		} else if block.Filled() && atChainPath && (c.demand.needs(stagePaths[name]) || sameURL(base, coprocessor.Get("url").Text())) {
			c.Fail(url, fmt.Sprintf("%s goes to %s, but the policy's chain.stages lacks %s, so each of its calls fails", block.Path, router.ChainPath, name),
				"add "+name+" to chain.stages, or remove the path if no other coprocessor needs this stage")
		}
	}
}

func (c *checker) chainedStage(coprocessor, block setting, name string) {
	if !block.Filled() {
		c.Fail(block, fmt.Sprintf("%s is not set, so the chained coprocessor is never called at %s", block.Path, name), regenerate)
		return
	}
	url := stageURL(coprocessor, block)
	if _, atChainPath := withoutChainPath(url.Text()); !atChainPath && !url.Opaque() {
		c.Fail(url, fmt.Sprintf("%s does not go to %s, so a policy that has lost its chain would skip the chained coprocessor", block.Path, router.ChainPath),
			"give the stage url: "+chainURL(DefaultURL)+", with the sidecar's own address")
	}
	if !c.demand.needs(stagePaths[name]) {
		c.endpoint(coprocessor, url)
	}
	if condition := block.Get("condition"); condition.Present() {
		c.Fail(condition, condition.Path+" lets calls skip the chained coprocessor", "remove it: a chained stage has no condition")
	}
}

// chainTimeout checks that the router waits for both coprocessors.
func (c *checker) chainTimeout(at setting, timeout time.Duration) {
	chained, deadline := c.Policy.Chain.Timeout, overload.Deadline(c.Policy.StoreTimeout())
	if timeout < chained+deadline {
		c.Fail(at, fmt.Sprintf("the router waits %s, but the chained coprocessor may take %s and then the sidecar %s",
			policy.FormatDuration(timeout), policy.FormatDuration(chained), policy.FormatDuration(deadline)),
			"lower chain.timeout, or set the router's coprocessor.timeout to "+policy.FormatDuration(Timeout(c.Policy)))
	}
}

// needs reports whether the sidecar itself needs a stage.
func (d demand) needs(path string) bool {
	return slices.ContainsFunc(d.stages(), func(s stage) bool { return s.path == path })
}

// chainMayNameCallers reports whether the chained coprocessor is called in time to put claims, or any
// other key, in the context.
func chainMayNameCallers(p *policy.Policy) bool { return p.Chain.Has("RouterRequest") }
