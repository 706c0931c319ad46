package wiring

import (
	"fmt"
	"strings"
	"time"

	"graphquota/internal/overload"
	"graphquota/internal/policy"
	"graphquota/internal/router"
)

// defaultTimeout is the router's own, for a call to a coprocessor.
const defaultTimeout = time.Second

func (c *checker) transport(coprocessor setting) {
	if !coprocessor.get("url").present() {
		c.fail(coprocessor, "coprocessor has no url, and the router will not start", "add url: "+DefaultURL)
	}
	idle := coprocessor.get("client.pool_idle_timeout")
	// A client block brings the default of 15s with it, unless it says null.
	if !coprocessor.get("client").present() || idle.node != nil && !idle.present() {
		c.warn(idle, "the router keeps idle connections for ever, and a call on one that the network has dropped fails its request",
			"set coprocessor.client.pool_idle_timeout: 15s")
	}
	timeout := coprocessor.get("timeout")
	if d, ok := timeout.duration(defaultTimeout); ok && c.policy.Chain != nil {
		c.chainTimeout(timeout, d)
	} else if ok {
		if problem, found := timeoutProblem(c.policy, d); found {
			c.report(problem.Severity, timeout, problem.Message, problem.Remedy)
		}
	}
}

// endpoint checks the URL at which a stage is called.
func (c *checker) endpoint(coprocessor, url setting) {
	base, _ := withoutChainPath(url.text())
	if err := CheckURL(base); url.present() && err != nil {
		c.fail(url, url.path+" cannot reach the sidecar", err.Error())
	} else if err := c.secrets.Check(url.text()); url.present() && !strings.Contains(url.node.Text, "${") && err != nil {
		c.fail(url, url.path+" cannot reach the sidecar: "+err.Error(), "print the wiring again with that --stage-secret")
	}
	// Router 3 calls the setting http2.
	for _, path := range []string{"client.experimental_http2", "client.http2"} {
		if http2 := coprocessor.get(path); http2.text() == "http2only" && strings.HasPrefix(url.text(), "unix:") {
			c.fail(http2, "http2only over a unix socket fails every request", "remove it, or use a TCP url")
		}
	}
}

// CheckTimeout is for a policy that is checked without a router.yaml. It warns if the router's default
// timeout is too short for it.
func CheckTimeout(p *policy.Policy) policy.Problems {
	problem, found := timeoutProblem(p, defaultTimeout)
	if !found {
		return nil
	}
	problem.File, problem.Position, problem.Severity = p.File, p.Places["store.timeout"], policy.Warning
	return policy.Problems{problem}
}

func timeoutProblem(p *policy.Policy, timeout time.Duration) (problem policy.Problem, found bool) {
	store := p.StoreTimeout()
	severity := policy.Warning
	if timeout <= store {
		severity = policy.Error
	}
	if timeout > 2*store {
		return policy.Problem{
			Severity: policy.Warning,
			Message: fmt.Sprintf("the router waits %s for the sidecar, which may take %s when it is busy, so a flood can fail other callers' requests",
				policy.FormatDuration(timeout), policy.FormatDuration(overload.LeastDeadline)),
			Remedy: "set the router's coprocessor.timeout to " + policy.FormatDuration(timeoutFor(p)),
		}, timeout <= overload.LeastDeadline
	}
	return policy.Problem{
		Severity: severity,
		Message: fmt.Sprintf("the router waits %s for the sidecar and the sidecar %s for each call to the store, so a slow store can fail requests whatever on_failure says",
			policy.FormatDuration(timeout), policy.FormatDuration(store)),
		Remedy: "lower store.timeout, or set the router's coprocessor.timeout to " + policy.FormatDuration(timeoutFor(p)),
	}, store > 0
}

func (c *checker) bodyLimit() {
	for _, path := range []string{"limits.http_max_request_bytes", "limits.router.http_max_request_bytes"} {
		limit := c.root.get(path)
		if bytes, _ := limit.number(); bytes > router.MaxCallSize {
			c.warn(limit, fmt.Sprintf("the router takes requests that the sidecar refuses: it reads at most %d MiB a call", router.MaxCallSize>>20), "lower the limit")
		}
	}
}
