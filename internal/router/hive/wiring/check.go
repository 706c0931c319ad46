package wiring

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"graphquota/internal/overload"
	"graphquota/internal/policy"
	"graphquota/internal/reply"
	"graphquota/internal/router"
	"graphquota/internal/router/hive"
)

const (
	regenerate     = "`coprocessor router-config --router hive` prints what the policy needs"
	defaultTimeout = time.Second
)

// bodyParts are what `body: true` stands for at a request stage.
var bodyParts = []string{"query", "operationName", "variables", "extensions"}

// CheckPolicy names each part of a policy that Hive Router cannot enforce.
func CheckPolicy(p *policy.Policy) (problems policy.Problems) {
	for _, gap := range hive.Gaps(p) {
		problems = append(problems, policy.Problem{
			File: p.File, Position: gap.At, Severity: gap.Severity,
			Message: "Hive Router cannot enforce " + gap.Part + ": " + gap.Cause, Remedy: gap.Remedy,
		})
	}
	// The default sources of an id and a tier name keys of the context too, and fall back on claims.
	defaults := policy.Default().ContextKeys()
	keys := slices.DeleteFunc(p.ContextKeys(), func(key string) bool { return slices.Contains(defaults, key) })
	if !slices.ContainsFunc(p.Callers.ID, func(source policy.Source) bool { return source.Claim != "" }) {
		keys = p.ContextKeys()
	}
	if len(keys) > 0 {
		problems = append(problems, policy.Problem{
			File: p.File, Severity: policy.Warning,
			Message: "the policy reads " + strings.Join(keys, ", ") + " from the context, which in Hive Router only a plugin that you compile in can set",
			Remedy:  "use claims, unless your router has such a plugin",
		})
	}
	return problems
}

// CheckTimeout is for a policy that is checked without the router's configuration. It warns if the
// router's default timeout is too short for it.
func CheckTimeout(p *policy.Policy) policy.Problems {
	c := &checker{file: p.File, policy: p}
	c.timeout(setting{at: p.Places["store.timeout"]})
	return c.problems
}

// checker compares one configuration of the router with one policy.
type checker struct {
	file     string
	root     setting
	policy   *policy.Policy
	problems policy.Problems
	secrets  router.Secrets
}

// Check reports what in the router's configuration would break traffic or keep the policy from being
// applied, as errors, and what is only doubtful, as warnings. record says that the sidecar runs with --record,
// and secrets, if any are given, are its [router.Secrets].
func Check(p *policy.Policy, file string, data []byte, record bool, secrets ...string) policy.Problems {
	node, problems := policy.ReadYAML(file, data)
	if node == nil {
		return problems
	}
	c := &checker{file, setting{node: node, at: policy.Position{Line: 1, Column: 1}}, p, problems, secrets}
	coprocessor := c.root.get("coprocessor")
	switch {
	case !coprocessor.present():
		c.fail(coprocessor, "there is no coprocessor block, so the sidecar is never called", regenerate)
	case !coprocessor.get("stages").present():
		c.fail(coprocessor, "coprocessor.stages is missing, so this is not Hive Router's wiring", regenerate+"; for Apollo Router, leave out --router hive")
	default:
		c.transport(coprocessor)
		c.stages(record)
		c.webSockets()
		c.tokens()
		c.cors()
	}
	return c.problems.Sorted()
}

func (c *checker) report(severity policy.Severity, at setting, message, remedy string) {
	c.problems = append(c.problems, policy.Problem{File: c.file, Position: at.at, Severity: severity, Message: message, Remedy: remedy})
}

func (c *checker) fail(at setting, message, remedy string) {
	c.report(policy.Error, at, message, remedy)
}

func (c *checker) warn(at setting, message, remedy string) {
	c.report(policy.Warning, at, message, remedy)
}

func (c *checker) transport(coprocessor setting) {
	if url := coprocessor.get("url"); !url.fromEnvironment() {
		if err := CheckURL(url.text()); err != nil {
			c.fail(url, url.path+" cannot reach the sidecar", err.Error())
		} else if err := c.secrets.Check(url.text()); err != nil {
			c.fail(url, url.path+" cannot reach the sidecar: "+err.Error(), "print the wiring again with that --stage-secret")
		}
	}
	if protocol := coprocessor.get("protocol"); !protocol.fromEnvironment() && protocol.text() != "http1" && protocol.text() != "h2c" {
		c.fail(protocol, protocol.path+" must be http1 or h2c", "write `protocol: http1`")
	}
	c.timeout(coprocessor.get("timeout"))
}

func (c *checker) timeout(at setting) {
	timeout, deadline := defaultTimeout, overload.Deadline(c.policy.StoreTimeout())
	if at.present() {
		var err error
		if timeout, err = policy.ParseDuration(strings.ReplaceAll(at.text(), " ", "")); err != nil {
			return // The router knows more spellings than we do, and refuses to start on a wrong one.
		}
	}
	if timeout <= deadline {
		c.warn(at, fmt.Sprintf("the router waits %s for the sidecar, which may take %s when it is busy or the store is slow, and a timeout fails the request",
			policy.FormatDuration(timeout), policy.FormatDuration(deadline)), "set the router's coprocessor.timeout to "+policy.FormatDuration(timeoutFor(c.policy)))
	}
}

func (c *checker) stages(record bool) {
	upgrades := c.root.get("websocket.enabled").mayBeOn() && c.root.get(hive.RouterRequest.Path()).present() && c.needsUpgrades()
	for _, s := range stagesFor(c.policy, demand{body: record, upgrades: upgrades}) {
		block := c.root.get(s.name.Path())
		if !block.present() {
			if s.name != hive.GraphQLAnalysis || c.root.get("websocket.enabled").mayBeOn() {
				c.fail(block, block.path+" is missing, and it "+s.purpose, regenerate)
			}
			continue
		}
		condition := block.get("condition")
		if ours := s.name == hive.RouterRequest && condition.get("expression").text() == asksForUpgrade; condition.present() && !condition.on() && !ours {
			c.fail(condition, condition.path+" lets requests skip the stage that "+s.purpose, "remove it")
		}
		for _, wanted := range s.includes {
			parts := wanted.parts
			if wanted.field == "body" && s.name == hive.GraphQLRequest {
				parts = bodyParts
			}
			sent := block.get("include." + wanted.field)
			if !sent.on() && (parts == nil || slices.ContainsFunc(parts, func(part string) bool { return !sent.lists(part) })) {
				c.fail(sent, sent.path+" does not send what the policy needs", "set it to "+wanted.value())
			}
		}
	}
	if body := c.root.get("coprocessor.stages.router.request.include.body"); body.on() {
		c.fail(body, body.path+" makes the router fail compressed requests and WebSockets", "remove it: the sidecar does not read it")
	}
}

// needsUpgrades reports whether the policy treats an operation on a WebSocket differently from a POST.
func (c *checker) needsUpgrades() bool {
	return c.policy.Callers.TrustedProxies > 0 || c.policy.Needs().Leases
}

func (c *checker) webSockets() {
	enabled, needs := c.root.get("websocket.enabled"), c.policy.Needs()
	if !enabled.mayBeOn() {
		return
	}
	if dedupe := c.root.get("traffic_shaping.router.dedupe.enabled"); dedupe.mayBeOn() {
		c.fail(dedupe, "an operation on a WebSocket that joins an equal one in flight is never counted", "switch off either "+dedupe.path+" or "+enabled.path)
	}
	if needs.Leases {
		c.warn(enabled, "the router does not say when an operation on a WebSocket ends, so rules of the unit concurrent do not hold those operations",
			"limit them with requests or cost too")
	}
	if needs.Refund {
		c.warn(enabled, "the router does not send the response of an operation on a WebSocket, so its cost is never refunded", "have clients send queries over HTTP")
	}
	switch upgrade := c.root.get(hive.RouterRequest.Path()); {
	case upgrade.present() || !c.needsUpgrades():
	case c.policy.Callers.TrustedProxies > 0:
		c.fail(upgrade, upgrade.path+" is missing, so a client on a WebSocket can hide its address, and from router 0.3.22 choose it", regenerate)
	default:
		c.warn(upgrade, upgrade.path+" is missing, so from router 0.3.22 each WebSocket holds a place in concurrent until its lease expires", regenerate)
	}
}

// tokens reports each place where the router finds a token that the sidecar does not read.
func (c *checker) tokens() {
	if !c.root.get("jwt.enabled").mayBeOn() || c.policy.Callers.JWT == nil {
		return
	}
	for _, place := range c.root.get("jwt.lookup_locations").items() {
		prefix := place.get("prefix").text()
		if place.get("source").text() != "header" || !strings.EqualFold(place.get("name").text(), "authorization") || strings.TrimSpace(prefix) != "Bearer" {
			c.fail(place, "the router accepts a token from this place and the sidecar does not, so its caller is counted as anonymous",
				"keep only the header Authorization, with the prefix Bearer")
		}
	}
}

// cors says nothing of a router without CORS, which no other site's pages can call.
func (c *checker) cors() {
	cors := c.root.get("cors")
	if !cors.get("enabled").on() {
		return
	}
	policies := cors.get("policies").items()
	shared := len(policies) == 0 || cors.get("allow_any_origin").on()
	for _, p := range policies {
		// A policy's own list replaces the shared one.
		if own := p.get("expose_headers"); own.present() {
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
	hidden := slices.DeleteFunc(reply.HeaderNames(c.policy.Needs().CostHeader, c.policy.Headers), func(header string) bool {
		return slices.ContainsFunc(list.items(), func(name setting) bool { return name.text() == "*" || strings.EqualFold(name.text(), header) })
	})
	if len(hidden) > 0 {
		c.warn(list, "scripts in a browser cannot read "+strings.Join(hidden, ", "), "add each to "+list.path)
	}
}
