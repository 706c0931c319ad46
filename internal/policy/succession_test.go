package policy

import (
	"slices"
	"strings"
	"testing"
)

func TestWhatAnEditDoesToTheMonths(t *testing.T) {
	const original = `version: 1
for_instance:
  q:
    by: [caller]
    keep_counts: false
    rules: [{cost: 1, per: 1mo}]
    overrides:
      - {when: {tier: a}, rules: [{cost: 2, per: 1mo}]}
      - {when: {scope: bulk}, rules: [{cost: 3, per: 1mo}]}
  speed: {rules: [{requests: 1, per: 1s}]}
`
	first := load(t, original)
	before, _ := first.Succeed(nil)
	for _, c := range []struct {
		edits     []string
		restarted string
	}{
		{[]string{"tier: a", "tier: [a, b]"}, ""},
		{[]string{"tier: a", "tier: b", "scope: bulk", "scope: [bulk, export]"}, ""},
		{[]string{"keep_counts: false", "keep_counts: true"}, ""},
		{[]string{"    keep_counts: false\n", ""}, ""},
		{[]string{"  q:", "  r:\n    was: q"}, ""},
		{[]string{"speed: {rules: [{requests", "other: {rules: [{cost"}, ""},
		{[]string{"  q:", "  r:"}, "add was: q"},
		{[]string{"speed:", "rate:"}, "add was: speed"},
		{[]string{"[caller]", "[caller, kind]"}, "q has a new month"},
	} {
		text := strings.NewReplacer(c.edits...).Replace(original)
		counts := before
		// What has been inherited must outlast the next reload.
		for reload, text := range []string{text, text} {
			p := load(t, text)
			var restarted []string
			counts, restarted = p.Succeed(counts)
			if got := strings.Join(restarted, "; "); reload == 0 && !strings.Contains(got, c.restarted) || (got != "") != (reload == 0 && c.restarted != "") {
				t.Errorf("%q, load %d: got %q, want %q", c.edits, reload+1, got, c.restarted)
			}
			for i, old := range first.Quotas[0].Overrides {
				if r := p.Quotas[0].Overrides[i].Rules[0]; c.restarted == "" && r.ID != old.Rules[0].ID && !slices.Contains(r.Former, old.Rules[0].ID) {
					t.Errorf("%q, load %d: override %d has lost its month", c.edits, reload+1, i)
				}
			}
		}
	}
}

func TestAnOverrideThatJoinsOrLeavesTheSharedMonth(t *testing.T) {
	quota := func(overrides string) *Policy {
		return load(t, withQuota("rules: [{cost: 1, per: 1mo}], overrides: ["+overrides+"]"))
	}
	const plan, scoped = "{when: {tier: a}, rules: [{cost: 2, per: 1mo}]}", "{when: {tier: a, scope: b}, rules: [{cost: 2, per: 1mo}]}"
	own, joined := quota(scoped), quota(plan)
	before, _ := own.Succeed(nil)
	shared, restarted := joined.Succeed(before)
	if restarted != nil || !slices.Contains(joined.Quotas[0].Rules[0].Former, own.Quotas[0].Overrides[0].Rules[0].ID) {
		t.Errorf("the override has lost its month: %q, %+v", restarted, shared)
	}
	left := quota(scoped)
	if _, restarted = left.Succeed(shared); restarted == nil || slices.Contains(left.Quotas[0].Rules[0].Former, left.Quotas[0].Overrides[0].Rules[0].ID) {
		t.Errorf("an override that left the shared month gave %q, and %+v", restarted, left.Quotas[0].Rules[0])
	}
	if _, restarted = quota(scoped + ", " + plan).Succeed(shared); restarted != nil {
		t.Errorf("an override that was added gave %q", restarted)
	}
}

func TestAMonthOutlastsSeveralEditsInOneStep(t *testing.T) {
	override := func(scope, limit string) string {
		return "{when: {scope: " + scope + "}, rules: [{cost: " + limit + ", per: 1mo}]}"
	}
	quota := func(overrides ...string) *Policy {
		return load(t, withQuota("rules: [{cost: 1, per: 1mo}], overrides: ["+strings.Join(overrides, ", ")+"]"))
	}
	const plan = "{when: {tier: a}, rules: [{cost: 2, per: 1mo}]}"
	first := quota(override("a", "2"), override("b", "3"))
	before, _ := first.Succeed(nil)
	for name, c := range map[string]struct {
		next *Policy
		// takes lists, for each override, the former ones whose months it takes.
		takes []string
	}{
		"edited and added":      {quota(override("new", "9"), override("x", "2"), override("b", "3")), []string{"", "a", ""}},
		"both edited and added": {quota(override("x", "2"), override("new", "9"), override("y", "3")), []string{"a", "", "b"}},
		"with another limit":    {quota(override("new", "9"), override("x", "5"), override("b", "3")), []string{"a", "a", ""}},
		"edited and removed":    {quota(override("y", "3")), []string{"b"}},
		"joined and added":      {quota(override("new", "9"), plan, override("b", "3")), []string{"a", "a", ""}},
		"both joined":           {quota(plan, strings.Replace(plan, "tier: a", "tier: b", 1)), []string{"ab", "ab"}},
	} {
		c.next.Succeed(before)
		for i, want := range c.takes {
			var got []byte
			for j, old := range first.Quotas[0].Overrides {
				if slices.Contains(c.next.Quotas[0].Overrides[i].Rules[0].Former, old.Rules[0].ID) {
					got = append(got, "ab"[j])
				}
			}
			if string(got) != want {
				t.Errorf("%s: override %d takes %q, want %q", name, i, got, want)
			}
		}
	}
}

func TestAMonthOutlastsAnEditOfWas(t *testing.T) {
	quota := func(name, was string) *Policy {
		return load(t, "version: 1\nfor_instance: {"+name+": {"+was+" rules: [{cost: 1, per: 1mo}]}}")
	}
	for name, c := range map[string]struct {
		from, to *Policy
		warning  string
	}{
		"added late":       {quota("b", ""), quota("b", "was: a,"), ""},
		"the newest first": {quota("b", "was: a,"), quota("c", "was: [b, a],"), ""},
		"only the last":    {quota("b", "was: a,"), quota("c", "was: b,"), "the quota c was first called a; put that name first in its was"},
	} {
		before, _ := c.from.Succeed(nil)
		_, warnings := c.to.Succeed(before)
		if r := c.to.Quotas[0].Rules[0]; strings.Join(warnings, "; ") != c.warning || !slices.Contains(r.Former, c.from.Quotas[0].Rules[0].ID) {
			t.Errorf("%s: got %q, and the former months %q", name, warnings, r.Former)
		}
	}
}
