// Package wiring writes the part of Hive Router's configuration that a policy needs, and checks a
// configuration against a policy.
package wiring

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"graphquota/internal/policy"
	"graphquota/internal/reply"
	"graphquota/internal/router/gaps"
	"graphquota/internal/router/hive"
	"graphquota/internal/router/routerfile"
)

// Options says how the sidecar is run.
type Options struct {
	// URL is where the router finds the sidecar.
	URL string
	// All sends everything, so that the policy can change without a change to the router.
	All bool
	// NoWebSockets leaves out the stages that only they need. A policy that needs no response then takes one call.
	NoWebSockets bool
	// Behind lists the subgraphs whose fetches are to come through the sidecar.
	Behind []string
}

// stage is one stage that must be wired.
type stage struct {
	name hive.Stage
	// purpose says what is lost without the stage.
	purpose  string
	includes []include
}

// include is one field that a stage must send. If parts is nil, all of the field is needed.
type include struct {
	field string
	parts []string
}

// asksForUpgrade is the condition of router.request, which spares ordinary requests the call.
const asksForUpgrade = `.request.method == "GET" && exists(.request.headers.upgrade)`

var upgradeStage = stage{hive.RouterRequest, "notes the address from which a WebSocket is opened", []include{{field: "headers"}, {field: "method"}}}

// demand is what the router is to send beyond the least that a policy needs.
type demand struct {
	// body sends each operation, upgrades marks each WebSocket, and all sends everything.
	body, upgrades, all bool
	// oneCall has the router's own rules add the quota headers. It is for a policy that needs no response.
	oneCall bool
	// fetches sends what it takes to give a client the refusal of a fetch.
	fetches bool
}

// stagesFor lists what the router must send for a policy.
func stagesFor(p *policy.Policy, d demand) (stages []stage) {
	needs := p.Needs()
	request := stage{hive.GraphQLRequest, "names the caller, prices the operation and charges it", []include{{field: "headers"}, {field: "context"}}}
	analysis := stage{hive.GraphQLAnalysis, "counts each operation on a WebSocket", []include{{field: "headers"}, {field: "context"}}}
	response := stage{hive.GraphQLResponse, "adds the quota headers, frees leases and refunds cost", []include{{field: "headers"}, {field: "context"}}}
	keys := []string{hive.KeyAdmitted}
	if d.upgrades {
		stages, keys = append(stages, upgradeStage), append(keys, hive.KeyUpgrade)
		request.includes = append(request.includes, include{field: "method"})
	}
	if !d.all {
		analysis.includes[1].parts = slices.Concat(keys, p.ContextKeys())
	}
	if d.body || d.fetches || needs.Document {
		request.includes = append(request.includes, include{field: "body"})
		analysis.includes = append(analysis.includes, include{"body", []string{"query", "operationName"}})
	}
	if d.all || d.fetches || needs.AdaptsRequests || needs.Corrects() {
		response.includes = append(response.includes, include{field: "status_code"})
	}
	readsResponse := d.all || d.fetches || needs.Corrects() || needs.CostExtension || needs.Quotes
	if readsResponse {
		response.includes = append(response.includes, include{field: "body"})
	}
	if d.oneCall {
		request.includes = append(request.includes, include{field: "path"})
	} else if d.all || hive.NeedsResponse(&needs) || len(reply.HeaderNames(needs.CostHeader, p.Headers)) > 1 {
		return append(stages, request, analysis, response)
	}
	return append(stages, request, analysis)
}

// Generate returns the fragment of the router's configuration that serves the policy. It always sends the
// operation, and marks any WebSockets, since a reload of the policy may come to need them.
func Generate(p *policy.Policy, o Options) string {
	var out strings.Builder
	out.WriteString("# Merge this into router.config.yaml, then run:\n#   coprocessor check POLICY --router hive --router-config router.config.yaml\n")
	if !o.All {
		for _, gap := range gaps.OfHive(p, o.Behind).Gaps {
			fmt.Fprintf(&out, "# Hive Router cannot enforce %s: %s.\n", gap.Part, gap.Cause)
		}
	}
	fmt.Fprintf(&out, "coprocessor:\n  url: %q\n  protocol: http1\n  timeout: %s\n  stages:\n", o.URL, policy.FormatDuration(routerfile.TimeoutFor(p)))
	var openGroup string
	d := demand{body: true, upgrades: !o.NoWebSockets, all: o.All, fetches: len(o.Behind) > 0}
	d.oneCall = o.NoWebSockets && !d.all && !d.fetches && !hive.NeedsResponse(new(p.Needs()))
	for _, s := range stagesFor(p, d) {
		if s.name == hive.GraphQLAnalysis && o.NoWebSockets {
			continue
		}
		group, name, _ := strings.Cut(s.name.String(), ".")
		if group != openGroup {
			fmt.Fprintf(&out, "    %s:\n", group)
			openGroup = group
		}
		fmt.Fprintf(&out, "      # This stage %s.\n      %s:\n", s.purpose, name)
		if s.name == hive.RouterRequest {
			fmt.Fprintf(&out, "        condition: {expression: '%s'}\n", asksForUpgrade)
		}
		if d.oneCall {
			out.WriteString("        # The path without the method tells the sidecar that no other call follows.\n")
		}
		out.WriteString("        include:\n")
		for _, i := range s.includes {
			fmt.Fprintf(&out, "          %s: %s\n", i.field, i.value())
		}
	}
	if d.oneCall {
		writeHeaderRules(&out)
	} else if d.fetches {
		out.WriteString(sendFetches(o.URL, o.Behind))
	}
	return out.String()
}

// value spells the setting in YAML.
func (i include) value() string {
	if i.parts == nil {
		return "true"
	}
	quoted := make([]string, len(i.parts))
	for n, part := range i.parts {
		quoted[n] = strconv.Quote(part)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// CheckURL says whether the router could call the sidecar at a URL.
func CheckURL(text string) error { return routerfile.CheckURL(text, "http") }
