//go:build hive

package hive

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
	"graphquota/internal/reply"
)

// mapping is a part of a scenario file.
type mapping = map[string]any

// whyNotScenario says why none of a scenario can run on Hive Router, or returns "".
func whyNotScenario(file mapping, p *policy.Policy) string {
	// Hive Router sends no claims, so it is like an Apollo Router that validates no tokens.
	noTokens := reflect.DeepEqual(file["router"], mapping{"authentication": nil})
	for _, key := range []string{"router", "rhai", "transport", "failing", "shared_sidecar"} {
		if _, found := file[key]; found && (key != "router" || !noTokens) {
			return "`" + key + "` sets up Apollo Router"
		}
	}
	switch {
	case file["start"] != nil:
		return "it sets the clock"
	case p.Chain != nil:
		return "chain is for Apollo Router"
	case p.Graph.SchemaFromRouter:
		return "the router does not send its supergraph"
	case !slices.ContainsFunc(p.Callers.ID, func(source policy.Source) bool { return source.Claim != "" }):
		return "its callers come from a Rhai script"
	default:
		return ""
	}
}

// whyNotStep says why a step cannot run on Hive Router, or returns "". spends is false if the step would
// change no count, so that the steps after it still hold without it.
func whyNotStep(step mapping, c *config.Config) (why string, spends bool) {
	expect, _ := step["expect"].(mapping)
	code, _ := expect["code"].(string)
	quota, _ := expect["quota"].(string)
	status, _ := expect["status"].(int)
	mixed := expect["status"] != nil && status == 0
	query, _ := step["query"].(string)
	refuses := mixed || status > 200 || code != ""
	byFetches := slices.ContainsFunc(c.Policy.Quotas, func(q *policy.Quota) bool {
		mayBeAny := quota == "" && (code == "" || reply.Code(code).Status() != 400 && code != string(reply.CallerBlocked))
		return q.CountsFetches && q.Mode == policy.Enforce && (q.Name == quota || mayBeAny)
	})
	spends = status <= 200
	switch {
	case refuses && byFetches:
		return "a quota of fetches refuses it", true
	case code != "" && !slices.Contains(reply.Codes, reply.Code(code)), code == "" && !slices.Contains([]int{0, 200, 403, 429, 503}, status):
		return "it expects an error of Apollo Router's own", true
	case step["batch"] != nil:
		return "the router has no batches", spends
	case step["persisted"] != nil && (query != "" || !inManifest(c, step["persisted"])):
		return "the router has no automatic persisted queries", true
	case strings.Contains(query, "@defer"):
		return "the router has no @defer", spends
	case step["context"] != nil:
		return "it needs a Rhai script to set the context", spends
	case step["schema"] != nil:
		return "the subgraphs here serve only the test graph", true
	case step["body"] != nil || step["query_string"] != nil || step["identical"] != nil || expect["body"] != nil:
		return "it depends on the bytes that Apollo Router reads or writes", true
	default:
		return "", false
	}
}

func inManifest(c *config.Config, id any) bool {
	if c.Manifest == nil {
		return false
	}
	_, found := c.Manifest.Text(fmt.Sprint(id))
	return found
}

// applicableSteps returns the steps that can run, and says which cannot. A step that would have spent
// something ends the scenario, as the later counts would be wrong.
func applicableSteps(steps []any, c *config.Config) (kept []any, leftOut []string) {
	for i, step := range steps {
		why, spends := whyNotStep(step.(mapping), c)
		switch {
		case why == "":
			kept = append(kept, step)
		case !spends:
			leftOut = append(leftOut, fmt.Sprintf("step %d: %s", i+1, why))
		default:
			leftOut = append(leftOut, fmt.Sprintf("from step %d: %s", i+1, why))
			// What is left must check something, and must not hold a request that no step releases.
			has := func(key string) bool {
				return slices.ContainsFunc(kept, func(step any) bool { return step.(mapping)[key] != nil })
			}
			if !has("expect") || has("hold") && !has("release") {
				kept = nil
			}
			return kept, leftOut
		}
	}
	return kept, leftOut
}
