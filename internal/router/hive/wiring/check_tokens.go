package wiring

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"graphquota/internal/caller"
	"graphquota/internal/caller/bearer"
	"graphquota/internal/policy"
	"graphquota/internal/policy/yamltree"
	"graphquota/internal/router/gaps"
	"graphquota/internal/router/routerfile"
)

// anonymous ends each message about a token that only the router accepts.
const anonymous = ", so its caller is counted as anonymous"

// routerAlgorithms is the default of jwt.allowed_algorithms.
var routerAlgorithms = slices.DeleteFunc(slices.Clone(policy.Algorithms), func(name string) bool { return name == "ES512" })

// tokens reports each kind of token that the router accepts and the sidecar does not. Its caller would
// have the router's trust, and no block, plan or bill.
func (c *checker) tokens() {
	jwt := c.Root.Get("jwt")
	if required := jwt.Get("require_authentication"); jwt.Get("enabled").On() && required.On() && c.Policy.Callers.KeyHeader != "" {
		c.Warn(required, "the router refuses a request that has an API key and no token", "switch it off, and have the graph check the key")
	}
	switch enabled := jwt.Get("enabled"); {
	case !enabled.MayBeOn() || c.Policy.Mode == policy.Disabled:
	case c.Policy.Callers.JWT != nil:
		c.lookupLocations(jwt.Get("lookup_locations"))
		for _, keySet := range jwt.Get("jwks_providers").Items() {
			c.keySet(keySet, jwt.Get("allowed_algorithms"))
		}
		c.issuers(jwt.Get("issuers"), jwt.Get("audiences"))
		c.tokenSize(c.Root.Get("limits.max_request_header_size"))
	case c.Policy.Callers.KeyHeader != "", slices.ContainsFunc(gaps.OfHive(c.Policy, nil).Gaps, func(gap gaps.Gap) bool { return gap.OnlyWithToken }):
		c.Fail(enabled, "the router accepts a token and the sidecar verifies none"+anonymous, "add callers.jwt to the policy")
	}
}

func (c *checker) lookupLocations(locations routerfile.Setting) {
	for _, place := range locations.Items() {
		if place.Get("source").Text() != "header" || !strings.EqualFold(place.Get("name").Text(), "authorization") || strings.TrimSpace(place.Get("prefix").Text()) != "Bearer" {
			c.Fail(place, "the router accepts a token from this place and the sidecar does not"+anonymous, "keep only the header Authorization, with the prefix Bearer")
		}
	}
}

// keySet checks that the policy has the keys of one of the router's sets, for every algorithm that it allows.
func (c *checker) keySet(keySet, allowed routerfile.Setting) {
	algorithms := routerAlgorithms
	if allowed.Present() {
		algorithms = allowed.Texts()
	}
	if keySet.Get("source").Text() == "file" {
		c.keyFile(keySet.Get("path"), allowed, algorithms)
		return
	}
	url := keySet.Get("url")
	switch ours := c.providers(func(p *caller.Provider) bool { return p.JWKS == url.Text() }); {
	case ours != nil:
		// No issuer publishes a shared secret.
		c.algorithms(allowed, slices.DeleteFunc(slices.Clone(algorithms), caller.UsesSecret), ours)
	case url.Opaque() || keySet.Get("headers").Filled():
		c.cannotCompare(url)
	default:
		c.Fail(url, "the router accepts a token that this key set signs, and no provider of callers.jwt has its URL"+anonymous, "add a provider with the same URL")
	}
}

// keyFile compares the keys themselves, since the router and the sidecar may each have a copy.
func (c *checker) keyFile(path, allowed routerfile.Setting, algorithms []string) {
	file := path.Text()
	if !filepath.IsAbs(file) {
		file = filepath.Join(filepath.Dir(c.File), file)
	}
	keys, err := bearer.ReadKeys(file)
	if err != nil {
		if ours := c.providers(func(p *caller.Provider) bool { return samePath(p.JWKS, file) }); ours != nil {
			c.algorithms(allowed, algorithms, ours)
		} else {
			c.cannotCompare(path)
		}
		return
	}
	for _, key := range keys {
		unknown := false
		ours := c.providers(func(p *caller.Provider) bool {
			has, known := hasKey(p, key)
			unknown = unknown || !known
			return has
		})
		switch usable := slices.DeleteFunc(slices.Clone(algorithms), func(name string) bool { return !key.Suits(name) }); {
		case ours != nil || len(usable) == 0:
			c.algorithms(allowed, usable, ours)
		case unknown:
			c.cannotCompare(path)
		default:
			c.Fail(path, "the router accepts a token that the key "+yamltree.Quote(key.ID)+" of this file signs, and callers.jwt lacks that key"+anonymous,
				"add a provider whose jwks is this file")
		}
	}
}

// hasKey reports whether a provider has a key. Without the secret or the file, that is not known. A
// URL counts as lacking it: the router never reads its file again, so the two would part at a rotation.
func hasKey(p *caller.Provider, key bearer.Key) (has, known bool) {
	switch {
	case p.JWKS == "":
		return bearer.SecretKey(p.Secret).Same(key), p.Secret != "" || !slices.ContainsFunc(p.Algorithms, key.Suits)
	case caller.IsRemote(p.JWKS):
		return false, true
	default:
		keys, err := bearer.ReadKeys(p.JWKS)
		return slices.ContainsFunc(keys, key.Same), err == nil
	}
}

func samePath(a, b string) bool {
	a, errA := filepath.Abs(a)
	b, errB := filepath.Abs(b)
	return errA == nil && errB == nil && a == b
}

func (c *checker) cannotCompare(at routerfile.Setting) {
	c.Warn(at, "cannot tell whether callers.jwt has the keys of "+at.Path+"; a token that only the router accepts has an anonymous caller",
		"give both the same file or URL, or check where the files and secrets can be read")
}

func (c *checker) algorithms(allowed routerfile.Setting, theirs []string, ours []caller.Provider) {
	missing := slices.DeleteFunc(slices.Clone(theirs), func(name string) bool {
		return slices.ContainsFunc(ours, func(p caller.Provider) bool { return slices.Contains(p.Algorithms, name) })
	})
	if len(missing) > 0 {
		c.Fail(allowed, "the router accepts a token signed with "+strings.Join(missing, ", ")+" and the sidecar does not"+anonymous,
			"list the same algorithms in "+allowed.Path+" and in callers.jwt")
	}
}

// issuers checks every pair, since the router takes any of its audiences from any of its issuers.
func (c *checker) issuers(issuers, audiences routerfile.Setting) {
	for _, issuer := range accepted(issuers) {
		ours := c.providers(func(p *caller.Provider) bool { return p.TakesIssuer(issuer) })
		if ours == nil {
			c.Fail(issuers, "the router accepts a token from "+describe("issuer", issuer)+" and the sidecar does not"+anonymous,
				"list the same issuers in "+issuers.Path+" and in callers.jwt")
			continue
		}
		for _, audience := range accepted(audiences) {
			// The router reads only aud, so what a provider asks of another claim goes beyond it.
			takes := func(p caller.Provider) bool {
				return p.TakesAudience(caller.Any) || (p.AudienceClaim == "" || p.AudienceClaim == "aud") && p.TakesAudience(audience)
			}
			if !slices.ContainsFunc(ours, takes) {
				c.Fail(audiences, "the router accepts a token from "+describe("issuer", issuer)+" for "+describe("audience", audience)+" and the sidecar does not"+anonymous,
					"list the same audiences in "+audiences.Path+` and in callers.jwt, or write audience: "*" there`)
			}
		}
	}
}

// accepted lists the values of one of the router's lists, without those that only its environment knows.
// A list that is absent accepts any.
func accepted(list routerfile.Setting) (values []string) {
	if !list.Present() {
		return []string{caller.Any}
	}
	for _, item := range list.Items() {
		if !item.Opaque() {
			values = append(values, item.Text())
		}
	}
	return values
}

func describe(noun, value string) string {
	if value == caller.Any {
		return "any " + noun
	}
	return "the " + noun + " " + yamltree.Quote(value)
}

var byteSize = regexp.MustCompile(`(?i)^([0-9.]+) *([kmg]?)`)

func (c *checker) tokenSize(limit routerfile.Setting) {
	if parts := byteSize.FindStringSubmatch(limit.Text()); parts != nil {
		number, _ := strconv.ParseFloat(parts[1], 64) // The router refuses to start on what is no number.
		if number*map[string]float64{"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}[strings.ToLower(parts[2])] > bearer.MaxTokenSize {
			c.Fail(limit, "the router accepts a token of over 64 KiB and the sidecar does not"+anonymous, "lower it to 64KiB")
		}
	}
}

// providers lists those of the policy's that pass a test, or is nil.
func (c *checker) providers(test func(*caller.Provider) bool) (found []caller.Provider) {
	for _, p := range c.Policy.Callers.JWT {
		if test(&p) {
			found = append(found, p)
		}
	}
	return found
}
