package routerfile

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"graphquota/internal/overload"
	"graphquota/internal/policy"
	"graphquota/internal/router"
)

// DefaultURL is where `serve` listens unless it is told otherwise.
const DefaultURL = "http://127.0.0.1:8081"

// DefaultTimeout is how long either router waits for a coprocessor, unless it is told otherwise.
const DefaultTimeout = time.Second

// TimeoutFor outlasts the sidecar's deadline for a call, which grows with twice the store's timeout.
func TimeoutFor(p *policy.Policy) time.Duration {
	needed := 2*p.StoreTimeout() + 500*time.Millisecond
	return (needed + time.Second - 1).Truncate(time.Second)
}

// CheckDefaultTimeout is for a policy that is checked without a router's configuration. It warns if
// DefaultTimeout is too short for it.
func CheckDefaultTimeout(p *policy.Policy) policy.Problems {
	c := &Checker{File: p.File, Policy: p}
	c.Timeout(Setting{at: p.Places["store.timeout"]})
	for i := range c.Problems {
		c.Problems[i].Severity = policy.Warning
	}
	return c.Problems
}

// Timeout checks that the router waits long enough for the sidecar.
func (c *Checker) Timeout(at Setting) {
	// A router knows more spellings than we do, and refuses to start on a wrong one.
	timeout, known := at.Duration(DefaultTimeout)
	store, remedy := c.Policy.StoreTimeout(), "set the router's coprocessor.timeout to "+policy.FormatDuration(TimeoutFor(c.Policy))
	switch {
	case !known:
	case store > 0 && timeout <= 2*store:
		severity := policy.Warning
		if timeout <= store {
			severity = policy.Error
		}
		c.Report(severity, at, fmt.Sprintf("the router waits %s for the sidecar and the sidecar %s for each call to the store, so a slow store can fail requests whatever on_failure says",
			policy.FormatDuration(timeout), policy.FormatDuration(store)), "lower store.timeout, or "+remedy)
	case timeout <= overload.Deadline(store):
		c.Warn(at, fmt.Sprintf("the router waits %s for the sidecar, which may take %s when it is busy, so a flood can fail other callers' requests",
			policy.FormatDuration(timeout), policy.FormatDuration(overload.Deadline(store))), remedy)
	}
}

// CheckURL says whether a router could call the sidecar at a URL. Besides a unix socket, it knows these schemes.
func CheckURL(text string, schemes ...string) error {
	var path string
	switch u, err := url.Parse(text); {
	case err == nil && u.Scheme == "unix" && u.Host == "" && strings.HasPrefix(u.Path, "/"):
		path = u.Query().Get("path")
	case err == nil && slices.Contains(schemes, u.Scheme) && u.Host != "":
		path = u.Path
	default:
		return fmt.Errorf("use %s://HOST:PORT or unix:///absolute/path", strings.Join(schemes, "://HOST:PORT, "))
	}
	return router.CheckPath(path)
}

// Reaches reports a URL that has a fault, or else one that lacks the sidecar's secret.
func (c *Checker) Reaches(url Setting, fault error) {
	if fault != nil {
		c.Fail(url, url.Path+" cannot reach the sidecar", fault.Error())
	} else if err := c.Secrets.Check(url.Text()); err != nil && url.Present() && !strings.Contains(url.Node.Text, "${") {
		c.Fail(url, url.Path+" cannot reach the sidecar: "+err.Error(), "print the wiring again with that --stage-secret")
	}
}
