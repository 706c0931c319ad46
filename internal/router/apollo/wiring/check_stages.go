package wiring

import (
	"fmt"
	"slices"
	"strings"

	"graphquota/internal/policy"
	"graphquota/internal/policy/yamltree"
	"graphquota/internal/router/apollo"
)

// routerKeys lists what router 2.17 takes at each level of the coprocessor block.
var routerKeys = map[string]string{
	"":                       "url client timeout response_validation router supergraph execution subgraph connector",
	"router":                 "request response",
	"router.request":         "condition headers context body sdl path method url",
	"router.response":        "condition headers context body sdl status_code url",
	"supergraph":             "request response",
	"supergraph.request":     "condition headers context body sdl method url",
	"supergraph.response":    "condition headers context body sdl status_code url",
	"execution":              "request response",
	"execution.request":      "headers context body sdl method query_plan url",
	"execution.response":     "headers context body sdl status_code url",
	"subgraph":               "all",
	"subgraph.all":           "request response",
	"subgraph.all.request":   "condition headers context body uri method service_name subgraph_request_id url",
	"subgraph.all.response":  "condition headers context body service_name status_code subgraph_request_id url",
	"connector":              "all",
	"connector.all":          "request response",
	"connector.all.request":  "condition headers context body uri method service_name url",
	"connector.all.response": "condition headers context body service_name status_code url",
}

func (c *checker) unknownKeys(block setting, level string) {
	known := strings.Fields(routerKeys[level])
	if len(known) == 0 {
		return
	}
	for key, child := range block.Entries {
		if slices.Contains(known, key) {
			c.unknownKeys(child, strings.TrimPrefix(level+"."+key, "."))
		} else {
			c.Fail(child, fmt.Sprintf("the router knows no %s in %s, and will not start", yamltree.Quote(key), block.Path), policy.Suggest(key, known))
		}
	}
}

func (c *checker) stages(coprocessor setting) {
	c.unknownKeys(coprocessor, "")
	var first setting
	for _, s := range c.demand.stages() {
		block := coprocessor.Get(s.path)
		if !block.Filled() {
			if !c.isChained(s) {
				c.missingStage(block, s)
			}
			continue
		}
		url := stageURL(coprocessor, block)
		c.endpoint(coprocessor, url)
		if !first.Present() {
			first = url
		} else if !sameSidecar(url, first) {
			c.Warn(block, block.Path+" goes to another url than "+first.Path, "make sure that both lead to graphquota: a stage can call only one coprocessor")
		}
		c.fields(block, s)
		c.context(block.Get("context"), s)
		if !c.isChained(s) {
			c.condition(block.Get("condition"), s)
		}
	}
}

// skips reports a wiring in which a skip cannot be taken back. That matters under the policies that
// allow the skip, which do not need these stages at all.
func (c *checker) skips(coprocessor setting) {
	plan := coprocessor.Get("execution.request")
	for _, path := range []string{"subgraph.all.request", "connector.all.request"} {
		if condition := coprocessor.Get(path + ".condition"); !plan.Filled() && slices.Contains(readTriggers(condition), skipTriggers[path]) {
			c.Fail(condition, condition.Path+" is set without "+plan.Path+", so a quota that a reload adds never counts the fetches of a subscription that is already open",
				"add "+plan.Path+": {context: all}, or remove the condition")
		}
	}
}

// isChained reports whether the policy chains a stage. If so, checker.chain checks that it is set and has no condition.
func (c *checker) isChained(s stage) bool {
	return slices.ContainsFunc(policy.ChainStages, func(name string) bool { return stagePaths[name] == s.path && c.Policy.Chain.Has(name) })
}

func sameSidecar(a, b setting) bool {
	first, _ := withoutChainPath(a.Text())
	second, _ := withoutChainPath(b.Text())
	return sameURL(first, second)
}

func (c *checker) missingStage(block setting, s stage) {
	message := fmt.Sprintf("%s is not set, and is needed to %s", block.Path, s.purpose)
	if strings.HasPrefix(s.path, "connector.") {
		c.Warn(block, message, "add it if the graph has connectors")
		return
	}
	c.Fail(block, message, regenerate)
}

func (c *checker) fields(block setting, s stage) {
	for _, f := range s.fields {
		switch value := block.Get(f.name); {
		case f.loss == "", f.name == extensionsOnly && block.Get("body").On():
		case value.Is(yamltree.Map):
			c.Fail(value, value.Path+" sends only part of the response, and returning that part empties a deferred chunk", "write "+f.name+": true")
		case !value.On() && !value.Opaque():
			c.Fail(value, fmt.Sprintf("%s is not on, so %s", value.Path, f.loss), "write "+f.setting())
		}
	}
}

func (c *checker) context(context setting, s stage) {
	selective := context.Get("selective")
	switch {
	case context.Text() == "all" || context.Opaque():
	case context.On() || context.Text() == "deprecated":
		c.Warn(context, context.Path+" renames the router's keys as in 1.x, which router 3 no longer does", "write context: all")
	case context.Is(yamltree.Scalar) && !context.Node.Bool:
		c.Fail(context, fmt.Sprintf("the router does not take %s for %s, and will not start", yamltree.Quote(context.Text()), context.Path), "write context: all")
	case !selective.Is(yamltree.List):
		c.Fail(context, context.Path+" is not sent, so the sidecar knows neither the caller nor what earlier stages decided", "write context: all")
	case s.context == nil:
		c.Fail(selective, selective.Path+" cannot list the key that each fetch leaves", "write context: all")
	default:
		c.contextKeys(selective, s)
	}
}

func (c *checker) contextKeys(selective setting, s stage) {
	sent := selective.Texts()
	var required, optional []string
	for _, key := range s.context {
		switch {
		case slices.Contains(sent, key):
		case key == apollo.KeyClaims && c.Policy.Callers.JWT != nil, key == apollo.KeyName && !c.Policy.Graph.TrustOperationNames:
			// The policy does not read these.
		case slices.Contains(c.demand.sources, key) && hasFallback(c.Policy, key):
			optional = append(optional, yamltree.Quote(key))
		default:
			required = append(required, yamltree.Quote(key))
		}
	}
	remedy := "add each by its exact name (there are no wildcards), or write context: all"
	if len(required) > 0 {
		c.Fail(selective, selective.Path+" lacks "+strings.Join(required, ", "), remedy)
	}
	if len(optional) > 0 {
		c.Warn(selective, selective.Path+" lacks "+strings.Join(optional, ", ")+", so the token's claims are used even where a script says otherwise", remedy)
	}
}

func (c *checker) condition(condition setting, s stage) {
	if !condition.Present() || s.path == "execution.request" {
		return
	}
	given := readTriggers(condition)
	switch skip, skippable := skipTriggers[s.path]; {
	case skippable && slices.Contains(given, skip):
	case s.triggers != nil:
		if slices.ContainsFunc(s.triggers, func(needed trigger) bool { return !slices.Contains(given, needed) }) {
			c.Fail(condition, condition.Path+" may skip calls that are needed to "+s.purpose, "remove it, or write condition: "+formatTriggers(s.triggers))
		}
	case strings.HasPrefix(s.path, "subgraph.") && !c.demand.Reports() && c.coversQuotas(alternatives(condition)):
		if c.demand.Refundable {
			c.Fail(condition, condition.Path+" hides the other subgraphs' fetches, so a request that has reached them can get its cost back", "remove it")
		}
	default:
		c.Fail(condition, condition.Path+" lets calls skip the stage that is needed to "+s.purpose, "remove it, and say in the policy what is exempt")
	}
}

// coversQuotas reports whether the terms select, by name, each subgraph that a quota can apply to.
func (c *checker) coversQuotas(terms []setting) bool {
	skipped := func(subgraph string) bool {
		return !slices.ContainsFunc(terms, func(term setting) bool { return comparedWith(term, "subgraph_name") == subgraph })
	}
	return len(c.quotas(func(q *policy.Quota) bool {
		return q.CountsFetches && (q.When.Subgraph == nil || slices.ContainsFunc(q.When.Subgraph, skipped))
	})) == 0
}

// blocks warns of a router with subscriptions that a block cannot end. Only events make those calls a must, so
// the checks that follow do not ask for them.
func (c *checker) blocks(coprocessor setting) {
	stage, subscription := coprocessor.Get("supergraph.response"), c.Root.Get("subscription")
	condition := stage.Get("condition")
	seesEvents := stage.Filled() && (!condition.Present() || slices.Contains(readTriggers(condition), onSubscription))
	if c.demand.Grants && !c.demand.Events && subscription.Filled() && !subscription.Get("enabled").IsFalse() && !seesEvents {
		c.Warn(stage, stage.Path+" is not called for the events of a subscription, so a block does not end one that is open", regenerate)
	}
	c.demand.Grants = false
}
