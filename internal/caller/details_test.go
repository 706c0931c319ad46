package caller_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"graphquota/internal/caller"
	"graphquota/internal/graphql/jsonscan"
)

const (
	detailedCallers = "{id: sub, account: [org, {context: partner}], trusted_proxies: 1}"
	detailedQuota   = "by: [{context: key}, {claim: team}], when: {scope: bulk, context: {roles: r7}, not: {ip: '2001:db8::9'}},"
)

func evidence(context, claims, address string) caller.Evidence {
	return caller.Evidence{Context: jsonscan.Value(context).Index(), Claims: jsonscan.Value(claims), ForwardedFor: []string{address}}
}

func encode(t *testing.T, c caller.Caller) string {
	t.Helper()
	text, err := json.Marshal(c)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestACallerGainsNothingThatItsPolicyDoesNotUse(t *testing.T) {
	r := resolver(t, "{trusted_proxies: 1}", "by: caller,")
	c := r.Resolve(evidence(`{"key":"k"}`, `{"sub":"u","org":"acme","scope":"bulk"}`, "2001:db8::1"))
	if got, want := encode(t, c), `{"id":"u","ip":"2001:db8::/64"}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTheFirstAccountThatIsPresentWins(t *testing.T) {
	r := resolver(t, detailedCallers, "")
	for claims, want := range map[string]string{`{"sub":"u","org":7}`: "7", `{"sub":"u","org":""}`: "p", `{"org":["a"]}`: "p", ``: "p"} {
		if got := r.Resolve(evidence(`{"partner":"p"}`, claims, "")).Account; got != want {
			t.Errorf("%s: got %q, want %q", claims, got, want)
		}
	}
}

func TestACallerIsSmallAndHoldsNoValueOfTheContext(t *testing.T) {
	roles := make([]string, 10_000)
	for i := range roles {
		roles[i] = fmt.Sprintf(`"r%d"`, i)
	}
	long := strings.Repeat("hunter2", 10_000)
	context := `{"key":"hunter2","partner":"` + long + `","roles":[` + strings.Join(roles, ",") + `]}`
	c := resolver(t, detailedCallers, detailedQuota).Resolve(evidence(context, `{"sub":"u","scope":"bulk `+long+` bulk"}`, "2001:db8::1"))
	if text := encode(t, c); len(text) > 400 || strings.Contains(text, "hunter2") {
		t.Errorf("got %.500s", text)
	}
	if items := c.ContextValue("roles").Items; len(items) != 1 || items[0] != caller.Digest("r7") {
		t.Errorf("kept the items %q, want the one that the policy names", items)
	}
}

func TestWhyACallerIsAnonymous(t *testing.T) {
	r := resolver(t, "{id: sub}", "")
	for _, c := range []struct {
		evidence caller.Evidence
		want     caller.Reason
	}{
		{caller.Evidence{}, ""},
		{caller.Evidence{Claims: jsonscan.Value(`{"sub":"u"}`)}, ""},
		{caller.Evidence{Claims: jsonscan.Value(`{"oid":"u"}`)}, caller.NoID},
		{caller.Evidence{TokenFault: caller.Expired}, caller.Expired},
	} {
		if got := c.evidence.WhyAnonymous(new(r.Resolve(c.evidence))); got != c.want {
			t.Errorf("%s: got %q, want %q", c.evidence.Claims, got, c.want)
		}
	}
}
