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
		{[]string{"{when: {tier: a}", "{when: {tier: c}, rules: [{cost: 9, per: 1mo}]}\n      - {when: {tier: b}"}, "q has a new month"},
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
