package policy

import (
	"strings"
	"testing"
)

// outcomeKeys has the keys for charging by outcome. Its rules come before the units that they count.
const outcomeKeys = `version: 1
for_instance:
  llm:
    rules: [{tokens: 9, per: 1mo, overage: 5}, {images: {claim: images, default: 2}, per: 1m}]
  logins:
    when: {field: Mutation.login}
    free_if_returned: session.token
    rules: [{fields: 5, per: 15m}]
  work:
    rules: [{cost: 9, per: 1s}]
cost: {refund: true, surcharge: true}
units:
  tokens:
    from: {header: X-Tokens-Used}
    hold: {Query.ask: {argument: input.maxTokens, default: 4000}}
  images:
    from: {extension: usage.images}
    hold: {Mutation.draw: 1}
`

func TestRulesCountThePolicysOwnUnits(t *testing.T) {
	p := load(t, outcomeKeys)
	needs := p.Needs()
	if got := p.Quotas[0].Rules[0].String(); got != "9 tokens per 1mo, overage 5" || p.Units[0].Header != "x-tokens-used" {
		t.Errorf("got the rule %q of %+v", got, p.Units[0])
	}
	if !needs.Document || !needs.HeaderReports || !needs.ExtensionReports || !needs.Surcharge || len(needs.Holds()) != 2 || len(needs.Returns) != 1 {
		t.Errorf("got %+v", needs)
	}
}

func TestMistakesInChargingByOutcome(t *testing.T) {
	for _, c := range []struct{ old, changed, want string }{
		{"{tokens: 9", "{token: 9", `did you mean "tokens"?`},
		{"{tokens: 9,", "{tokens: 9, images: 1,", "a rule has one unit"},
		{"units:\n", "units:\n  burst: {from: {header: x}, hold: {Query.a: 1}}\n", "already has a meaning in a rule"},
		{"{header: X-Tokens-Used}", "{header: a, extension: b}", "from takes one key"},
		{"X-Tokens-Used", `"x: y"`, "is not the name of a header"},
		{"    hold: {Mutation.draw: 1}\n", "", "a unit needs hold"},
		{"Mutation.draw: 1", "Image.draw: 1", "only a schema can tell"},
		{", default: 4000", "", "a hold needs default"},
		{"refund: true, ", "", "surcharge needs refund"},
		{"{fields: 5", "{requests: 5", "free_if_returned gives back uses of a field"},
		{"session.token", "session token", "is not a path of fields"},
	} {
		if problems := problemsOf(t, strings.Replace(outcomeKeys, c.old, c.changed, 1)); len(problems) != 1 || !strings.Contains(problems.Error(), c.want) {
			t.Errorf("%s: got %v, want one problem with %q", c.changed, problems, c.want)
		}
	}
	var more strings.Builder
	for name := range strings.FieldsSeq("c d e f g h i") {
		more.WriteString("  " + name + ": {from: {header: x}, hold: {Query.a: 1}}\n")
	}
	if problems := problemsOf(t, outcomeKeys+more.String()); !strings.Contains(problems.Error(), "at most 8 units") {
		t.Errorf("nine units: got %v", problems)
	}
}
