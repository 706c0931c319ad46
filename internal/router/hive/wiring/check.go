package wiring

import (
	"slices"
	"strings"

	"graphquota/internal/policy"
	"graphquota/internal/router"
	"graphquota/internal/router/gaps"
	"graphquota/internal/router/hive"
	"graphquota/internal/router/routerfile"
)

const regenerate = "`coprocessor router-config --router hive` prints what the policy needs"

// bodyParts are what `body: true` stands for at a request stage.
var bodyParts = []string{"query", "operationName", "variables", "extensions"}

// CheckPolicy names each part of a policy that Hive Router cannot enforce, with these subgraphs behind the sidecar.
func CheckPolicy(p *policy.Policy, behind ...string) policy.Problems {
	problems := gaps.OfHive(p, behind).Problems(p.File)
	if keys := gaps.OwnContextKeys(p); len(keys) > 0 {
		problems = append(problems, policy.Problem{
			File: p.File, Severity: policy.Warning,
			Message: "the policy reads " + strings.Join(keys, ", ") + " from the context, which in Hive Router only a plugin that you compile in can set",
			Remedy:  "use claims, unless your router has such a plugin",
		})
	}
	return problems
}

// checker compares one configuration of the router with one policy.
type checker struct{ *routerfile.Checker }

// CheckOptions says how the sidecar is run.
type CheckOptions struct {
	// Record says that the sidecar runs with --record.
	Record bool
	// Secrets, unless nil, are the sidecar's.
	Secrets router.Secrets
	routerfile.Proxying
}

// Check reports what in the router's configuration would break traffic or keep the policy from being
// applied, as errors, and what is only doubtful, as warnings.
func (o CheckOptions) Check(p *policy.Policy, file string, data []byte) policy.Problems {
	c := &checker{routerfile.Read(p, file, data)}
	if c.Secrets, c.Proxying = o.Secrets, o.Proxying; c.Root.Node == nil {
		return c.Problems
	}
	urls := c.fetches()
	coprocessor := c.Root.Get("coprocessor")
	switch {
	case o.InFront:
		c.NotAlsoCoprocessor(urls)
		c.tokens()
	case !coprocessor.Present():
		c.Fail(coprocessor, "there is no coprocessor block, so the sidecar is never called", regenerate)
	case !coprocessor.Get("stages").Present():
		c.Fail(coprocessor, "coprocessor.stages is missing, so this is not Hive Router's wiring", regenerate+"; for Apollo Router, leave out --router hive")
	default:
		c.transport(coprocessor)
		c.stages(o.Record)
		c.webSockets()
		c.tokens()
		if cors := c.Root.Get("cors"); cors.Get("enabled").On() {
			c.CORS(cors)
		}
	}
	return c.Problems.Sorted()
}

func (c *checker) transport(coprocessor routerfile.Setting) {
	if url := coprocessor.Get("url"); !url.Opaque() {
		c.Reaches(url, CheckURL(url.Text()))
	}
	if protocol := coprocessor.Get("protocol"); !protocol.Opaque() && protocol.Text() != "http1" && protocol.Text() != "h2c" {
		c.Fail(protocol, protocol.Path+" must be http1 or h2c", "write `protocol: http1`")
	}
	c.Timeout(coprocessor.Get("timeout"))
}

func (c *checker) stages(record bool) {
	upgrades := c.Root.Get("websocket.enabled").MayBeOn() && c.Root.Get(hive.RouterRequest.Path()).Present() && c.needsUpgrades()
	if c.saysOneCall() {
		c.oneCall()
	}
	fetches := len(c.Behind) > 0
	oneCall := c.saysOneCall() && !fetches && !hive.NeedsResponse(new(c.Policy.Needs()))
	for _, s := range stagesFor(c.Policy, demand{body: record, upgrades: upgrades, oneCall: oneCall, fetches: fetches}) {
		block := c.Root.Get(s.name.Path())
		if !block.Present() {
			if s.name != hive.GraphQLAnalysis || c.Root.Get("websocket.enabled").MayBeOn() {
				c.Fail(block, block.Path+" is missing, and it "+s.purpose, regenerate)
			}
			continue
		}
		condition := block.Get("condition")
		if ours := s.name == hive.RouterRequest && condition.Get("expression").Text() == asksForUpgrade; condition.Present() && !condition.On() && !ours {
			c.Fail(condition, condition.Path+" lets requests skip the stage that "+s.purpose, "remove it")
		}
		for _, wanted := range s.includes {
			parts := wanted.parts
			if wanted.field == "body" && s.name == hive.GraphQLRequest {
				parts = bodyParts
			}
			sent := block.Get("include." + wanted.field)
			if !sent.On() && (parts == nil || slices.ContainsFunc(parts, func(part string) bool { return !slices.Contains(sent.Texts(), part) })) {
				c.Fail(sent, sent.Path+" does not send what the policy needs", "set it to "+wanted.value())
			}
		}
	}
	if body := c.Root.Get("coprocessor.stages.router.request.include.body"); body.On() {
		c.Fail(body, body.Path+" makes the router fail compressed requests and WebSockets", "remove it: the sidecar does not read it")
	}
}

// needsUpgrades reports whether the policy treats an operation on a WebSocket differently from a POST.
func (c *checker) needsUpgrades() bool {
	return c.Policy.Callers.TrustedProxies > 0 || c.Policy.Needs().Leases
}

func (c *checker) webSockets() {
	enabled, needs := c.Root.Get("websocket.enabled"), c.Policy.Needs()
	if !enabled.MayBeOn() {
		return
	}
	if dedupe := c.Root.Get("traffic_shaping.router.dedupe.enabled"); dedupe.MayBeOn() {
		c.Fail(dedupe, "an operation on a WebSocket that joins an equal one in flight is never counted", "switch off either "+dedupe.Path+" or "+enabled.Path)
	}
	if needs.Leases {
		c.Warn(enabled, "the router does not say when an operation on a WebSocket ends, so rules of the unit concurrent do not hold those operations",
			"limit them with requests or cost too")
	}
	if needs.Refund {
		c.Warn(enabled, "the router does not send the response of an operation on a WebSocket, so its cost is never refunded", "have clients send queries over HTTP")
	}
	if remedy := "switch off " + enabled.Path + ", or put the proxy in front"; needs.CorrectsUpward() {
		c.Fail(enabled, "the router does not send the response of an operation on a WebSocket, so a client that uses one never pays a surcharge or a report", remedy)
	} else if len(needs.Returns) > 0 {
		c.Warn(enabled, "the router does not send the response of an operation on a WebSocket, so free_if_returned gives nothing back there", remedy)
	}
	switch upgrade := c.Root.Get(hive.RouterRequest.Path()); {
	case upgrade.Present() || !c.needsUpgrades():
	case c.Policy.Callers.TrustedProxies > 0:
		c.Fail(upgrade, upgrade.Path+" is missing, so a client on a WebSocket can hide its address, and from router 0.3.22 choose it", regenerate)
	default:
		c.Warn(upgrade, upgrade.Path+" is missing, so from router 0.3.22 each WebSocket holds a place in concurrent until its lease expires", regenerate)
	}
}
