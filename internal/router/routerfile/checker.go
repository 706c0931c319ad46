package routerfile

import (
	"graphquota/internal/policy"
	"graphquota/internal/router"
)

// Checker collects the problems that one configuration of a router has under one policy.
type Checker struct {
	File string
	// Root has no node if the file is not YAML.
	Root     Setting
	Policy   *policy.Policy
	Problems policy.Problems
	// Secrets, unless nil, are the sidecar's stage secrets.
	Secrets router.Secrets
	Proxying
}

// Read parses a router's configuration. Its faults as YAML are the first problems.
func Read(p *policy.Policy, file string, data []byte) *Checker {
	node, problems := policy.ReadYAML(file, data)
	return &Checker{File: file, Root: Setting{Node: node, at: policy.Position{Line: 1, Column: 1}}, Policy: p, Problems: problems}
}

// Report adds a problem at a setting's place.
func (c *Checker) Report(severity policy.Severity, at Setting, message, remedy string) {
	c.Problems = append(c.Problems, policy.Problem{File: c.File, Position: at.at, Severity: severity, Message: message, Remedy: remedy})
}

// Fail reports what would break traffic, or keep the policy from being applied.
func (c *Checker) Fail(at Setting, message, remedy string) {
	c.Report(policy.Error, at, message, remedy)
}

// Warn reports what is only doubtful.
func (c *Checker) Warn(at Setting, message, remedy string) {
	c.Report(policy.Warning, at, message, remedy)
}
