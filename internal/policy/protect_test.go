package policy

import (
	"strings"
	"testing"
)

// protectKeys has the keys for protecting a subgraph.
const protectKeys = `version: 1
for_instance:
  pricing:
    rules: [{fetches: 9, per: 1s}]
    priorities: [{when: {scope: batch}, up_to: 70%}]
    adapt: {latency: 1s, failures: 5%, floor: 10%}
`

func TestMistakesInPrioritiesAndAdapt(t *testing.T) {
	const yields = "priorities: [{when: {scope: batch}, up_to: 70%}]"
	for keys, want := range map[string]string{
		"rules: [{requests: 9, per: 1s, algorithm: fixed_window}], " + yields: "priorities do not work on a fixed window",
		"rules: [{requests: 9, per: 1mo}], " + yields:                         "priorities do not work on a fixed window",
		"rules: [{requests: 9, per: 1mo}], adapt: {}":                         "a 1mo rule cannot adapt",
		oneRule + ", priorities: []":                                          "priorities is an empty list",
		oneRule + ", priorities: [{when: {scope: batch}}]":                    "a priority needs up_to",
		oneRule + ", priorities: [{up_to: 70%}]":                              "a priority needs when",
		oneRule + ", priorities: [{when: {scope: batch}, up_to: 0.7}]":        "is not a percentage",
		oneRule + ", priorities: [{when: {scope: batch}, up_to: 101%}]":       "use from 0.01% to 100%",
		oneRule + ", priorities: [{when: {subgraph: pricing}, up_to: 70%}]":   "subgraph is known only for a fetch",
		oneRule + ", priorities: [{when: {operation: Export}, up_to: 70%}]":   "operation needs names that can be trusted",
		oneRule + ", adapt: {floor: 0%}":                                      "use from 0.01% to 100%",
		oneRule + ", adapt: {failures: 100%}":                                 "use from 0% to 99.99%",
		oneRule + ", adapt: {latency: 1h}":                                    "use at most 5m",
		oneRule + ", adapt: {latancy: 1s}":                                    `did you mean "latency"?`,
	} {
		_, err := Parse("policy.yaml", []byte(withQuota(keys)), Options{})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: got %v, want only %q", keys, err, want)
		}
	}
}

func TestPrioritiesSlideAndSayWhatTheyNeed(t *testing.T) {
	p, err := Parse("policy.yaml", []byte(`version: 1
store: {url: memory}
for_environment: {q: {rules: [{fetches: 9, per: 1s}], priorities: [{when: {scope: batch, kind: query}, up_to: 70%}], adapt: {}}}`), Options{})
	if err != nil {
		t.Fatal(err)
	}
	if n := p.Needs(); p.Quotas[0].Rules[0].Algorithm != SlidingWindow || len(n.Scopes) != 1 || !n.FetchDocument || !n.AdaptsFetches || n.AdaptsRequests {
		t.Errorf("got %s, and the needs %+v", p.Quotas[0].Rules[0].Algorithm, n)
	}
}
