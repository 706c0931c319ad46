package policy

import (
	"regexp"
	"slices"
	"strings"

	"graphquota/internal/caller"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/policy/yamltree"
)

var (
	defaultCallers = Callers{
		ID:   []Source{{Context: "client_id"}, {Claim: "azp"}, {Claim: "client_id"}, {Claim: "sub"}},
		Tier: []Source{{Context: "plan_tier"}, {Claim: "tier"}},
	}
	defaultCost = Cost{ListSize: 10, ListArguments: []string{"first", "last", "limit"}, Requires: true}
)

var (
	argument   = textRule{regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*(\.[A-Za-z_][A-Za-z0-9_]*)*$`), "is not the name of an argument", "write first, or page.size for a field of an input object"}
	coordinate = textRule{regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*\.[A-Za-z_][A-Za-z0-9_]*$`), "is not Type.field", "name the type too, as in Mutation.login"}
	keyHeader  = textRule{regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`), "is not the name of a header", "write the name alone, as in x-api-key"}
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
	action("caps", capsForm, (*Policy).setCaps,
		"The most that one request may ask for. Over a cap, it is refused with 400."),
	setting("cost", costForm, func(p *Policy) *Cost { return &p.Cost },
		"The parameters of the cost model."),
	action("units", unitsForm, (*Policy).setUnits,
		"Up to eight units of your own, by name, whose true amounts a backend reports. A rule counts them as it does cost."),
	setting("store", storeForm, func(p *Policy) **Store { return &p.Store },
		"Where for_environment quotas are counted."),
	setting("accounts", accountsForm, func(p *Policy) *Accounts { return &p.Accounts },
		"Records, grants, history and events for those who pay."),
	action("responses", responsesForm, func(p *Policy, r responsesSection) { p.Headers, p.Responses = r.headers, r.Responses },
		"What clients are told."),
	setting("chain", pointer(chainForm), func(p *Policy) **Chain { return &p.Chain },
		"Another coprocessor of Apollo Router, which the sidecar calls first at some stages, in every mode."),
	scopeKey(ForInstance, "Quotas that each process counts for itself, by name. Rules use sliding windows unless they say otherwise."),
	scopeKey(ForEnvironment, "Quotas that all replicas count together in the store, by name. Rules use fixed windows unless they say otherwise."),
)

var versionForm = scalar(integer(1, 1).schema.AnyOf[0], "1", func(v value, text string) (string, bool) {
	if text != "1" {
		v.reject("is not a version that this build reads", "write version: 1")
	}
	return text, true
})

// responsesSection is what `responses` holds.
type responsesSection struct {
	headers HeaderStyle
	Responses
}

var responsesForm = mapping("responses", responsesSection{},
	setting("headers", enum[HeaderStyle](headerNames), func(r *responsesSection) *HeaderStyle { return &r.headers },
		"The quota headers of a response: ietf (RateLimit and RateLimit-Policy, the default), x-ratelimit or none. Retry-After is always sent."),
	setting("cost", enum[CostReport](costReportNames), func(r *responsesSection) *CostReport { return &r.Cost },
		"Where a response gives its operation's cost: none (the default), header (query-cost), or extensions (the header and extensions.cost)."),
	setting("quotes", boolean, func(r *responsesSection) *bool { return &r.Quotes },
		"Lets a request ask what another operation would cost, in extensions.quote. That operation is never run."),
)

var callersForm = mapping("callers", defaultCallers,
	setting("id", sourcesForm, func(c *Callers) *[]Source { return &c.ID },
		"Where the caller's id is: claims, or {context: KEY}. The first that is present wins. Default: [{context: client_id}, azp, client_id, sub], under which all users of one app are one caller. Write sub to count each user."),
	setting("tier", sourcesForm, func(c *Callers) *[]Source { return &c.Tier },
		"Where the caller's tier is: claims, or {context: KEY}. Default: [{context: plan_tier}, tier]."),
	setting("account", sourcesForm, func(c *Callers) *[]Source { return &c.Account },
		"Where the account that pays is: claims, or {context: KEY}. The first that is present wins. Without it, callers have no account."),
	setting("trusted_proxies", integer(0, 64), func(c *Callers) *int { return &c.TrustedProxies },
		"How far from the right of X-Forwarded-For the client's address stands. Without it, addresses are unknown."),
	setting("jwt", providersForm, func(c *Callers) *[]caller.Provider { return &c.JWT },
		"Has the sidecar verify the bearer token itself, for a router that does not: one provider, or a list of them. An unverified token makes an anonymous caller."),
	setting("api_keys", apiKeysForm, func(c *Callers) *string { return &c.KeyHeader },
		"Names callers by API keys, whose SHA-256 hashes are in the accounts' records. An unknown key makes an anonymous caller."),
)

var apiKeysForm = mapping("api_keys", "",
	action("header", matching(keyHeader), func(header *string, name string) { *header = strings.ToLower(name) },
		"The request header that holds the key, with or without Bearer before it.").required("name the header, as in {header: x-api-key}"),
)

var sourcesForm = several("name a claim, or remove the key for the default", either(
	then(matching(claimName), func(_ value, name string) (Source, bool) { return Source{Claim: name}, true }),
	yamltree.Map,
	mapping("a source", Source{},
		setting("context", word, func(s *Source) *string { return &s.Context },
			"A key of the router's context.").required("write {context: KEY}, or a claim's name by itself"),
	),
))

var graphForm = mapping("graph", Graph{},
	setting("schema", path, func(g *Graph) *string { return &g.Schema },
		"A supergraph or plain SDL, relative to this file. It gives list types, @cost, @listSize and fields below the root. A file named *.gz is unzipped."),
	setting("schema_from_router", boolean, func(g *Graph) *bool { return &g.SchemaFromRouter },
		"Take the supergraph from the router whenever it changes. Until it has arrived, and for offline commands, schema applies."),
	action("persisted_queries", several("name a manifest, or remove the key", path), (*Graph).setManifests,
		"One or more manifests of persisted queries, Apollo's or Relay's, relative to this file. They make operation names trustworthy. A file named *.gz is unzipped."),
	setting("safelist", boolean, func(g *Graph) *bool { return &g.Safelist },
		"Refuse operations that are not in a manifest, with 403."),
	setting("safelist_except", pointer(defined("when", whenForm)), func(g *Graph) **When { return &g.SafelistExcept },
		"Conditions, as in when, for the operations that the safelist lets through although they are in no manifest."),
	setting("trust_operation_names", boolean, func(g *Graph) *bool { return &g.TrustOperationNames },
		"Take an operation's name from the client, who can choose any."),
	setting("reserve_from_plan", boolean, func(g *Graph) *bool { return &g.ReserveFromPlan },
		"Charge fetches for the whole query plan before anything runs, so that a mutation is refused whole."),
)

func (g *Graph) setManifests(files []string) {
	for _, file := range files {
		if !slices.Contains(g.Manifests, file) {
			g.Manifests = append(g.Manifests, file)
		}
	}
	if len(files) > 0 {
		g.PersistedQueries = files[0]
	}
}

var costForm = mapping("cost", defaultCost,
	setting("list_size", amount(1), func(c *Cost) *int64 { return &c.ListSize },
		"The size assumed for a list that nothing slices. Default: 10."),
	setting("list_arguments", several("", matching(argument)), func(c *Cost) *[]string { return &c.ListArguments },
		"The arguments that slice a list; a dot leads into an input object. Default: [first, last, limit]."),
	action("weights", dictionary("Type.field: N", coordinate, amount(0)), func(c *Cost, weights []named[int64]) { c.Weights = byName(weights) },
		"The weight of single fields, as Type.field: N. It comes before @cost."),
	action("lists", dictionary("Type.field: {size: N}", coordinate, listSizeForm), func(c *Cost, lists []named[operation.List]) { c.Lists = byName(lists) },
		"The size of single lists, as Type.field: {size, arguments, fields}. It is @listSize for a schema that you cannot edit, and comes before the directive."),
	setting("requires", boolean, func(c *Cost) *bool { return &c.Requires },
		"A field also pays for the fields that it @requires."),
	setting("refund", boolean, func(c *Cost) *bool { return &c.Refund },
		"Reserve the estimate, and give back what the response did not use."),
	setting("surcharge", boolean, func(c *Cost) *bool { return &c.Surcharge },
		"Also charge what a response measures beyond its estimate. It needs refund."),
)

var listSizeForm = nonEmpty("give size, arguments or fields", mapping("an entry of lists", operation.List{},
	setting("size", pointer(amount(0)), func(l *operation.List) **int64 { return &l.Size },
		"The size of the list when no argument slices it, like assumedSize."),
	setting("arguments", several("name an argument, or remove the key", matching(argument)), func(l *operation.List) *[]string { return &l.Arguments },
		"The arguments that give the size, like slicingArguments. A list gives its length, and a dot leads into an input object."),
	setting("fields", several("name a field, or remove the key", then(word, checkSizedFields)), func(l *operation.List) *[]string { return &l.Fields },
		"The lists below this field that take the size instead of it, like sizedFields: hits, or hits.rows."),
))

func checkSizedFields(v value, selection string) (string, bool) {
	if err := operation.CheckSizedFields(selection); err != nil {
		v.reject("does not name fields", "write hits, or hits.rows for a list further down")
		return "", false
	}
	return selection, true
}

func byName[V any](entries []named[V]) map[string]V {
	values := make(map[string]V, len(entries))
	for _, entry := range entries {
		values[entry.name] = entry.value
	}
	return values
}
