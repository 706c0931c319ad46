package wiring

import (
	"strings"
	"testing"
)

func TestWithoutWebSocketsOnlyTheStagesThatAPolicyNeedsAreWired(t *testing.T) {
	counts := quota("rules: [{requests: 1, per: 1s}, {cost: 9, per: 1s}]")
	for text, want := range map[string]int{counts: 1, counts + "responses: {cost: header}": 1, counts + "cost: {refund: true}": 2, quota("rules: [{concurrent: 1}]"): 2} {
		p := parse(t, text)
		wiring := Generate(p, Options{URL: sidecarURL, NoWebSockets: true})
		if problems := (CheckOptions{}).Check(p, "hive.yaml", []byte(wiring)); len(problems) > 0 || strings.Count(wiring, "include:") != want {
			t.Errorf("%s: want %d stages, got %q for:\n%s", text, want, problems, wiring)
		}
		if problems := (CheckOptions{}).Check(p, "hive.yaml", []byte(wiring+"websocket: {enabled: true}\n")); !strings.Contains(problems.Error(), "graphql.analysis is missing") {
			t.Errorf("%s: with WebSockets on, got %q", text, problems)
		}
	}
}

func TestCheckFindsEachMistakeInOneCall(t *testing.T) {
	counts := quota("by: [caller], rules: [{requests: 1, per: 1s}, {cost: 9, per: 1s}]")
	good := Generate(parse(t, counts), Options{URL: sidecarURL, NoWebSockets: true})
	const dedupe = "traffic_shaping: {router: {dedupe: {enabled: true, headers: none}}}"
	for _, c := range []struct{ want, policy, configuration string }{
		{"graphql.response is missing", quota("rules: [{concurrent: 1}]"), good},
		{"graphql.response is missing", counts + "cost: {refund: true}", good},
		{"graphql.response is missing", counts, strings.Replace(good, "path: true", "method: true", 1)},
		{"gives the response ratelimit-policy", counts, strings.Replace(good, "graphquota-ratelimit-policy", "ratelimit-policy", 1)},
		{"each other's quota headers", counts, good + dedupe},
		{"no stage follows", counts, strings.Replace(good, "path: true\n", "path: true\n      response: {include: {headers: true}}\n", 1)},
	} {
		if problems := (CheckOptions{}).Check(parse(t, c.policy), "hive.yaml", []byte(c.configuration)); len(problems) != 1 || !strings.Contains(problems.Error(), c.want) {
			t.Errorf("got %q, want one problem with %q", problems, c.want)
		}
	}
}
