package apollo

import (
	"regexp"
	"slices"
	"strings"

	"graphquota/internal/admission"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/overload"
)

// stepsForEachFetch is the work of noting one fetch of a plan, and of finding its subgraph.
const stepsForEachFetch = 20

// executionRequest reserves the fetches of the query plan.
func (p *protocol) executionRequest() {
	x, ticket := p.x, p.ticket()
	if x.LacksIf(!p.queryPlan.Present(), "query_plan"); !p.queryPlan.Present() {
		p.Conclude(x.Result)
		return
	}
	p.checkTicket(&ticket)
	var fetches []admission.Fetch
	for _, service := range plannedServices(x.Call.Work, p.queryPlan, x.Body) {
		fetches = append(fetches, plannedFetch(service, x.Engine.Schemas().Latest().Subgraphs()))
	}
	p.conclude(x.Engine.Reserve(&x.Call, ticket, fetches), x.WriteTicket)
}

// planReader reads a plan in one pass.
type planReader struct {
	work    *overload.Work
	scanner jsonscan.Scanner
	// body is the request. conditions holds its boolean variables, once a condition has asked for one.
	body       jsonscan.Value
	conditions map[string]bool
}

// plannedServices lists the service of each fetch that a plan may make. If the work stops, Reserve
// sees that.
func plannedServices(work *overload.Work, plan, body jsonscan.Value) []string {
	if work.Spend(2*jsonscan.ScanSteps(plan)) != nil {
		return nil
	}
	r := planReader{work: work, scanner: jsonscan.Scan(plan.Get("root")), body: body}
	return r.node(nil)
}

// node appends the services of the node at which the scanner stands.
func (r *planReader) node(services []string) []string {
	s := &r.scanner
	if s.Kind() != jsonscan.Object || r.work.Err() != nil {
		return services
	}
	var condition jsonscan.Value
	var ifTrue, ifFalse []string
	for key := range s.Members() {
		switch string(key) {
		case "serviceName":
			if r.work.Spend(stepsForEachFetch) == nil {
				services = append(services, s.Value().Text())
			}
		case "node", "primary": // Not "rest": the router asks again for each event of a subscription.
			services = r.node(services)
		case "nodes", "deferred":
			if s.Kind() == jsonscan.Array {
				for range s.Elements() {
					services = r.node(services)
				}
			}
		case "condition":
			condition = s.Value()
		case "ifClause":
			ifTrue = r.node(nil)
		case "elseClause":
			ifFalse = r.node(nil)
		}
	}
	if len(ifTrue)+len(ifFalse) == 0 || r.work.Spend(len(ifTrue)+len(ifFalse)) != nil {
		return services
	}
	switch value, known := r.condition(condition); {
	case !known:
		return append(services, either(ifTrue, ifFalse)...)
	case value:
		return append(services, ifTrue...)
	default:
		return append(services, ifFalse...)
	}
}

// condition returns the value of the variable that a condition names, if the client sent a boolean.
func (r *planReader) condition(name jsonscan.Value) (value, known bool) {
	if r.conditions == nil && r.work.Spend(3*jsonscan.ScanSteps(r.body)) == nil {
		r.conditions = map[string]bool{}
		for name, value := range r.body.Get("variables").Members() {
			if value.Kind() == jsonscan.Bool {
				r.conditions[string(name)] = value.True()
			} else {
				delete(r.conditions, string(name))
			}
		}
	}
	value, known = r.conditions[name.Text()]
	return value, known
}

// either returns enough fetches for whichever of two branches runs.
func either(first, second []string) []string {
	spare := map[string]int{}
	for _, service := range first {
		spare[service]++
	}
	for _, service := range second {
		if spare[service]--; spare[service] < 0 {
			first = append(first, service)
		}
	}
	return first
}

// connectorSuffix is what a plan adds to a subgraph's name for one of its connectors: the type,
// perhaps a field, and a number.
var connectorSuffix = regexp.MustCompile(`^_[A-Z]\w*_\d+$`)

// plannedFetch says which of the known subgraphs a plan's service belongs to.
func plannedFetch(service string, subgraphs []string) admission.Fetch {
	if !slices.Contains(subgraphs, service) {
		for _, subgraph := range slices.Backward(subgraphs) {
			if suffix, found := strings.CutPrefix(service, subgraph); found && connectorSuffix.MatchString(suffix) {
				return admission.Fetch{Subgraph: subgraph, Connector: true}
			}
		}
	}
	return admission.Fetch{Subgraph: service}
}
