package policy

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"graphquota/internal/policy/yamltree"
)

var (
	defaultCallers = Callers{
		ID:   []Source{{Context: "client_id"}, {Claim: "azp"}, {Claim: "client_id"}, {Claim: "sub"}},
		Tier: []Source{{Context: "plan_tier"}, {Claim: "tier"}},
	}
	noCaps      = Caps{NoCap, NoCap, NoCap, NoCap, NoCap, NoCap}
	defaultCost = Cost{ListSize: 10, ListArguments: []string{"first", "last", "limit"}}
	// asymmetric lists the algorithms of a token. With a symmetric one, the public key set would be
	// enough to sign.
	asymmetric = []string{"ES256", "ES384", "ES512", "EdDSA", "PS256", "PS384", "PS512", "RS256", "RS384", "RS512"}
)

var (
	argument   = textRule{regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*(\.[A-Za-z_][A-Za-z0-9_]*)*$`), "is not the name of an argument", "write first, or page.size for a field of an input object"}
	coordinate = textRule{regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*\.[A-Za-z_][A-Za-z0-9_]*$`), "is not Type.field", "name the type too, as in Mutation.login"}
	claimName  = textRule{regexp.MustCompile(`^([^/].*|/([^~]|~[01])*)$`), "is not a claim's name or a JSON Pointer", "in a pointer, write ~0 for ~ and ~1 for a / inside a name"}
)

var policyForm = mapping("the policy", Policy{Callers: defaultCallers, Caps: noCaps, Cost: defaultCost},
	action("version", versionForm, func(*Policy, string) {},
		"The version of this format: 1.").required("start the file with version: 1"),
	setting("mode", enum[Mode](modeNames), func(p *Policy) *Mode { return &p.Mode },
		"For every kind of refusal: enforce (the default), shadow (count and report, but refuse nothing) or disabled. A quota's own mode can only weaken it."),
	setting("callers", callersForm, func(p *Policy) *Callers { return &p.Callers },
		"How a request is attributed to a caller."),
	setting("graph", graphForm, func(p *Policy) *Graph { return &p.Graph },
		"What is known about the graph behind the router."),
	setting("caps", capsForm, func(p *Policy) *Caps { return &p.Caps },
		"The most that one request may ask for. Over a cap, it is refused with 400."),
	setting("cost", costForm, func(p *Policy) *Cost { return &p.Cost },
		"The parameters of the cost model."),
	setting("store", storeForm, func(p *Policy) **Store { return &p.Store },
		"Where for_environment quotas are counted."),
	setting("responses", responsesForm, func(p *Policy) *HeaderStyle { return &p.Headers },
		"What clients are told."),
	scopeKey(ForInstance, "Quotas that each process counts for itself, by name. Rules use sliding windows unless they say otherwise."),
	scopeKey(ForEnvironment, "Quotas that all replicas count together in the store, by name. Rules use fixed windows unless they say otherwise."),
)

var versionForm = scalar(integer(1, 1).schema.AnyOf[0], "1", func(v value, text string) (string, bool) {
	if text != "1" {
		v.reject("is not a version that this build reads", "write version: 1")
	}
	return text, true
})

var responsesForm = mapping("responses", HeadersIETF,
	setting("headers", enum[HeaderStyle](headerNames), func(h *HeaderStyle) *HeaderStyle { return h },
		"The quota headers of a response: ietf (RateLimit and RateLimit-Policy, the default), x-ratelimit or none. Retry-After is always sent."),
)

var callersForm = mapping("callers", defaultCallers,
	setting("id", sourcesForm, func(c *Callers) *[]Source { return &c.ID },
		"Where the caller's id is: claims, or {context: KEY}. The first that is present wins. Default: [{context: client_id}, azp, client_id, sub]."),
	setting("tier", sourcesForm, func(c *Callers) *[]Source { return &c.Tier },
		"Where the caller's tier is: claims, or {context: KEY}. Default: [{context: plan_tier}, tier]."),
	setting("trusted_proxies", integer(0, 64), func(c *Callers) *int { return &c.TrustedProxies },
		"How far from the right of X-Forwarded-For the client's address stands. Without it, addresses are unknown."),
	setting("jwt", pointer(jwtForm), func(c *Callers) **JWT { return &c.JWT },
		"Has the sidecar verify the bearer token itself, for a router that does not. An unverified token makes an anonymous caller."),
)

var sourcesForm = several("name a claim, or remove the key for the default", either(
	then(matching(claimName), func(_ value, name string) (Source, bool) { return Source{Claim: name}, true }),
	yamltree.Map,
	mapping("a source", Source{},
		setting("context", word, func(s *Source) *string { return &s.Context },
			"A key of the router's context.").required("write {context: KEY}, or a claim's name by itself"),
	),
))

var jwtForm = mapping("callers.jwt", JWT{Algorithms: asymmetric},
	setting("jwks", form[string]{path.schema, then(word, keySetLocation).read}, func(j *JWT) *string { return &j.JWKS },
		"The key set: an http(s) URL, or a file.").required("give the URL or the file of the key set"),
	setting("issuer", word, func(j *JWT) *string { return &j.Issuer },
		"What a token's iss must be.").required("without it, any issuer that shares the keys could name a caller"),
	setting("audience", anyOf(word), func(j *JWT) *[]string { return &j.Audience },
		"A token's aud must name one of these.").required("without it, a token made for another service would be accepted"),
	setting("algorithms", anyOf(oneOf(asymmetric...)), func(j *JWT) *[]string { return &j.Algorithms },
		"The signature algorithms that are accepted. Default: all of the asymmetric ones."),
)

func keySetLocation(v value, location string) (string, bool) {
	if name, isFile := strings.CutPrefix(location, "file://"); isFile || !strings.Contains(location, "://") {
		return v.in.resolve(name), true
	}
	u, err := url.Parse(location)
	if err != nil || u.Host == "" || !slices.Contains([]string{"http", "https"}, u.Scheme) {
		v.fail("jwks is not an http(s) URL", "write https://HOST/PATH, or the path of a file")
		return "", false
	}
	return u.String(), true
}

var graphForm = mapping("graph", Graph{},
	setting("schema", path, func(g *Graph) *string { return &g.Schema },
		"A supergraph or plain SDL, relative to this file. It gives list types, @cost, @listSize and fields below the root."),
	setting("persisted_queries", path, func(g *Graph) *string { return &g.PersistedQueries },
		"Apollo's persisted-query manifest, relative to this file. It makes operation names trustworthy."),
	setting("safelist", boolean, func(g *Graph) *bool { return &g.Safelist },
		"Refuse operations that are not in the manifest, with 403."),
	setting("trust_operation_names", boolean, func(g *Graph) *bool { return &g.TrustOperationNames },
		"Take an operation's name from the client, who can choose any."),
	setting("reserve_from_plan", boolean, func(g *Graph) *bool { return &g.ReserveFromPlan },
		"Charge fetches for the whole query plan before anything runs, so that a mutation is refused whole."),
)

var capsForm = mapping("caps", noCaps,
	setting("depth", amount(1), func(c *Caps) *int64 { return &c.Depth },
		"The deepest nesting of fields."),
	setting("height", amount(1), func(c *Caps) *int64 { return &c.Height },
		"The number of fields, as the router counts them."),
	setting("aliases", amount(0), func(c *Caps) *int64 { return &c.Aliases },
		"The number of aliased fields."),
	setting("root_fields", amount(1), func(c *Caps) *int64 { return &c.RootFields },
		"The number of root fields."),
	setting("batch", amount(1), func(c *Caps) *int64 { return &c.Batch },
		"The number of operations in one batch."),
	setting("cost", amount(1), func(c *Caps) *int64 { return &c.Cost },
		"The cost of one operation."),
)

var costForm = mapping("cost", defaultCost,
	setting("list_size", amount(1), func(c *Cost) *int64 { return &c.ListSize },
		"The size assumed for a list that nothing slices. Default: 10."),
	setting("list_arguments", several("", matching(argument)), func(c *Cost) *[]string { return &c.ListArguments },
		"The arguments that slice a list; a dot leads into an input object. Default: [first, last, limit]."),
	action("weights", dictionary("Type.field: N", coordinate, amount(0)), (*Cost).setWeights,
		"The weight of single fields, as Type.field: N. It comes before @cost."),
	setting("refund", boolean, func(c *Cost) *bool { return &c.Refund },
		"Reserve the estimate, and give back what the response did not use."),
)

func (c *Cost) setWeights(weights []named[int64]) {
	c.Weights = make(map[string]int64, len(weights))
	for _, weight := range weights {
		c.Weights[weight.name] = weight.value
	}
}
