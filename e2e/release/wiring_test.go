package release

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"graphquota/internal/testbed"
)

// releasedWirings returns the two wirings that the release printed for a policy: the one with every
// stage, and the least that the policy needs.
func releasedWirings(t *testing.T, router, policy string) map[string]string {
	printed := func(name, arg string) string {
		return kept(t, "wiring/"+router+"/"+name+".yaml", func() string { return output(t, "router-config", arg, "--router", router) })
	}
	return map[string]string{"all": printed("all", "--all"), "least": printed(policy, policy+".yaml")}
}

func everyStage(t *testing.T) any {
	return parseYAML(t, readFile(t, releasedWirings(t, "apollo", "requests")["all"]))
}

func TestReleasedPoliciesAndWiringsPassCheck(t *testing.T) {
	output(t, "check", kept(t, "example-policy.yaml", func() string { return readFile(t, testbed.Root(t), "config/policy.yaml") }))
	for router, policies := range map[string][]string{
		"apollo": append(slices.Collect(maps.Keys(flows)), "plans", "rule-ids", "every-key"),
		"hive":   {"hive", "requests"},
	} {
		for _, policy := range policies {
			for _, wiring := range releasedWirings(t, router, policy) {
				// The policies that are served have a store.timeout that is too long for any wiring.
				text := strings.ReplaceAll(readFile(t, inputs, policy+".yaml"), "timeout: 20s", "timeout: 100ms")
				cmd := command(t, nil, "check", "-", "--router", router, "--router-config", wiring)
				cmd.Stdin = strings.NewReader(text)
				if output, err := cmd.CombinedOutput(); err != nil {
					t.Errorf("%s with %s: %v\n%s", policy, wiring, err, output)
				}
			}
		}
	}
}

// A wiring names context keys in its conditions and in its lists of what to send. If one of them changed,
// a call would be left out or lack something, and a refusal, a refund or a release would be missed.
// The wirings for Hive Router run through that router, in package hive.
func TestReleasedWiringsWork(t *testing.T) {
	shared := startStore(t, countsACL)
	for policy := range flows {
		t.Run(policy, func(t *testing.T) {
			url := shared.url
			if policy == "store-away" {
				url = "redis://" + testbed.FreeAddress(t)
			}
			s := serve(t, policy, url)
			outcomes := object{}
			for kind, path := range releasedWirings(t, "apollo", policy) {
				wiring := parseYAML(t, readFile(t, path))
				for _, f := range flows[policy] {
					name := f.name + "." + kind
					outcomes[name] = outcomeOf(s, newRouter(t, wiring, policy+"."+name), f)
				}
			}
			pin(t, "outcomes/"+policy, outcomes)
			for line := range strings.Lines(s.get("/metrics")) {
				for _, name := range []string{"wiring_faults_total", "bad_calls_total", "panics_total"} {
					if strings.HasPrefix(line, "graphquota_"+name) && !strings.HasSuffix(line, " 0\n") {
						t.Errorf("the sidecar counted a fault: %s", line)
					}
				}
			}
		})
	}
}

// outcomeOf sends a flow, and returns its refusals, what the Rhai module would add to the last
// response, and what the caller has left.
func outcomeOf(s *sidecar, r *router, f flow) object {
	var refusals []string
	for _, c := range f.calls {
		if refusal := refusalIn(s.t, r.send(s, c)); refusal != "" {
			refusals = append(refusals, c.stage+" "+refusal)
		}
	}
	outcome := object{"refusals": strings.Join(refusals, ", ")}
	if headers := member[object](r.contexts[0], "graphquota::headers"); headers != nil {
		outcome["headers"] = strings.Join(slices.Sorted(maps.Keys(headers)), " ")
	}
	if extensions := member[object](r.contexts[0], "graphquota::extensions"); extensions != nil {
		outcome["extensions"] = shape(extensions)
	}
	outcome["remaining"] = s.remaining("tier=pro&caller=" + r.name)
	return outcome
}

// refusalIn returns the status and the error code with which a reply ends a request, or "" if it does not.
func refusalIn(t *testing.T, reply object) string {
	status := member[any](reply, "control", "break")
	if status == nil {
		return ""
	}
	body := reply["body"]
	if text, ok := body.(string); ok {
		body = parse(t, text)
	}
	words := []string{fmt.Sprint(status)}
	for _, failure := range member[[]any](body, "errors") {
		words = append(words, member[string](failure, "extensions", "code"))
	}
	return strings.Join(words, " ")
}
