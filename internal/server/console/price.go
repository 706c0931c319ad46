package console

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"strings"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/caller"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/limiter"
	"graphquota/internal/observe/usage"
	"graphquota/internal/policy"
	"graphquota/internal/server/admin"
)

const (
	// maxIndent is the deepest indentation that the style sheet has.
	maxIndent = 8
	// maxFields is how many fields are listed. Those that cost least are left out.
	maxFields = 300
)

// routerChoices is indexed by operation.Router.
var routerChoices = []option{operation.Apollo: {"apollo", "Apollo Router"}, operation.Hive: {"hive", "Hive Router or the proxy"}}

type pricePage struct {
	Query, Variables, Name, Tier, Account string
	Tiers                                 []string
	Routers                               []option
	// ChosenRouter is the form's value.
	ChosenRouter string

	// At most one of Mistake and Price is set.
	Mistake *mistake
	Price   *admin.Price
	// OnApollo is set if the router is not known, and the price depends on it.
	OnApollo *admin.Price
	// Plan is that of the caller whom the caps and quotas are shown for.
	Plan  limiter.Plan
	Caps  []capRow
	Needs []needRow
	// Corrected is true if a response can change what was charged.
	Corrected bool
	// OverCap, Unlisted and NeverFits are the reasons for which the operation would be refused, if the policy is Enforced.
	OverCap, Unlisted, NeverFits, Enforced bool

	Fields []fieldRow
	// Dearest is the field that adds most to the cost by itself, and DearestPath leads to it.
	Dearest     *fieldRow
	DearestPath []string
	LeftOut     int64
	HasSchema   bool
}

type fieldRow struct {
	operation.Line
	Indent int
	// Own is what the field adds to the whole cost without the fields under it, and whole what it adds with them.
	Own, whole int64
	IsDearest  bool
	position   int
}

type capRow struct {
	Name         string
	Value, Limit int64
}

// Set reports whether the policy has this cap.
func (c capRow) Set() bool { return c.Limit != policy.NoCap }

type needRow struct {
	limiter.Need
	Words string
}

// Endless reports whether the rule admits any amount.
func (n needRow) Endless() bool { return n.Rule.Spec.Overage.Unlimited() }

func (x *exchange) price() {
	x.keepForBack()
	form := x.r.Form
	page := &pricePage{
		Query: x.r.PostForm.Get("query"), Variables: x.r.PostForm.Get("variables"), Name: strings.TrimSpace(form.Get("name")),
		Tier: strings.TrimSpace(form.Get("tier")), Account: strings.TrimSpace(form.Get("account")),
		Tiers: tiersOf(x.api.Policy()), Routers: routerChoices, ChosenRouter: form.Get("router"),
	}
	status := http.StatusOK
	if x.r.Method == http.MethodPost {
		if err := x.inTurn(func() error { return x.workOut(page) }); err != nil {
			status, page.Mistake = http.StatusServiceUnavailable, &mistake{Message: "The rate limiter is busy, and customers' requests come first. Try again in a moment."}
		}
	}
	x.render(status, "price", "Price an operation", page)
}

// workOut gives the page a price or a mistake. It fails if the sidecar is busy.
func (x *exchange) workOut(p *pricePage) (err error) {
	var query admin.PriceQuery
	if query.Request, p.Mistake = p.request(); p.Mistake != nil {
		return nil
	}
	if query.Lookup, err = x.senderOf(p); err != nil {
		p.Mistake = &mistake{Message: sentence(err.Error())}
		return nil
	}
	var known bool
	query.Router, known = x.api.Router()
	if at := slices.IndexFunc(routerChoices, func(c option) bool { return c.Value == p.ChosenRouter }); at >= 0 {
		query.Router, known = operation.Router(at), true
	}
	p.Plan = query.Lookup.Plan
	if len(p.Tiers) == 0 && len(claimsOf(x.api.Policy())) == 0 {
		p.Plan = limiter.Plan{} // The policy has no plans, so none need be known.
	}
	price, err := x.api.Price(x.r.Context(), query)
	switch {
	case err != nil:
		return err
	case price.Reading != operation.Priced && query.Request.ID != nil:
		p.Mistake = &mistake{Message: "The request has only a hash, and no manifest has an operation for it. Paste the operation's text."}
		return nil
	case price.Reading != operation.Priced:
		p.Mistake = mistakeIn(p.Query, price.Problem)
		return nil
	case price.Required != nil:
		p.Mistake = &mistake{Message: "The operation needs a value for $" + strings.Join(price.Required, ", $") + ". Add it to the variables."}
		return nil
	}
	p.judge(x.api.Policy(), query.Lookup.Caller, &price)
	p.listFields(price.Lines)
	if query.Router = operation.Apollo; !known {
		onApollo, err := x.api.Price(x.r.Context(), query)
		if onApollo.Cost != price.Cost {
			p.OnApollo = &onApollo
		}
		return err
	}
	return nil
}

// senderOf describes the form's account, or else a signed-in caller of the form's tier.
func (x *exchange) senderOf(p *pricePage) (limiter.Lookup, error) {
	if p.Account != "" {
		return x.lookupOf(subject{usage.Account, p.Account}.counted())
	}
	lookup := limiter.Lookup{Caller: caller.Caller{Tier: p.Tier}, Plan: limiter.Plan{Source: limiter.PlanGiven, Tier: p.Tier}}
	if p.Tier != caller.AnonymousTier {
		lookup.Caller.ID = someCaller
	}
	return lookup, nil
}

// someCaller is the id of a caller whom no policy and no grant names.
const someCaller = "\x00"

// judge compares a price with a caller's caps and limits.
func (p *pricePage) judge(in *policy.Policy, who caller.Caller, price *admin.Price) {
	p.Price, p.Enforced, p.HasSchema = price, in.Mode == policy.Enforce, in.Graph.Schema != "" || in.Graph.SchemaFromRouter
	if who.Account != "" {
		who.ID = someCaller
	}
	asked := policy.Subject{Caller: &who, Operation: &price.Facts}
	caps, shape := in.CapsFor(asked), price.Shape
	p.Caps = []capRow{
		{"Cost", price.Cost, caps.Cost}, {"Depth", shape.Depth, caps.Depth}, {"Height (fields)", shape.Height, caps.Height},
		{"Aliases", shape.Aliases, caps.Aliases}, {"Root fields", shape.RootFields, caps.RootFields},
	}
	p.Unlisted, p.Corrected = !in.Safelisted(asked), in.Cost.Refund || len(in.Units) > 0
	p.OverCap = slices.ContainsFunc(p.Caps, func(c capRow) bool { return c.Value > c.Limit })
	for _, need := range price.Needs {
		p.Needs = append(p.Needs, needRow{need, grants.RuleWords(grants.RuleName(need.Rule.Spec))})
		p.NeverFits = p.NeverFits || need.Amount > need.Capacity && !need.Shadow
	}
}

// listFields marks the dearest field, and keeps those that cost most, in the document's order.
func (p *pricePage) listFields(lines []operation.Line) {
	// repeats and path are indexed by depth: how often a field there is fetched, and the fields above it.
	repeats, path, dearest := []int64{1}, []string{}, -1
	for i, line := range lines {
		times := repeats[line.Depth]
		own := operation.Product(times, operation.Sum(operation.Product(line.Size, line.Weight), line.Extra))
		repeats, path = append(repeats[:line.Depth+1], operation.Product(times, line.Size)), append(path[:line.Depth], cmp.Or(line.Alias, line.Field))
		p.Fields = append(p.Fields, fieldRow{Line: line, Indent: min(line.Depth, maxIndent), Own: own, whole: operation.Product(times, line.Cost), position: i})
		if dearest < 0 || own > p.Fields[dearest].Own {
			dearest, p.DearestPath = i, slices.Clone(path)
		}
	}
	if len(lines) > 1 {
		p.Fields[dearest].IsDearest = true
		p.Dearest = new(p.Fields[dearest])
	}
	if len(p.Fields) <= maxFields {
		return
	}
	for i, depth := dearest, p.Dearest.Depth; depth >= 0; i-- {
		if p.Fields[i].Depth == depth {
			p.Fields[i].whole, depth = math.MaxInt64, depth-1 // The way to the dearest is always shown.
		}
	}
	// No field costs more than the one above it, so each that is kept has its parents.
	slices.SortStableFunc(p.Fields, func(a, b fieldRow) int { return cmp.Compare(b.whole, a.whole) })
	p.Fields, p.LeftOut = p.Fields[:maxFields], int64(len(p.Fields)-maxFields)
	slices.SortFunc(p.Fields, func(a, b fieldRow) int { return cmp.Compare(a.position, b.position) })
}
