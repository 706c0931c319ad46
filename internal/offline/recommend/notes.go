package recommend

import (
	"fmt"
	"slices"
	"time"

	"graphquota/internal/caller"
	"graphquota/internal/english"
	"graphquota/internal/observe/record"
)

// normalWeek allows for a recording that was stopped a little early.
const normalWeek = 6*24*time.Hour + 12*time.Hour

// settings returns the last that the recording described, if any.
func (p *Proposal) settings() record.Settings {
	if all := p.Recording.Settings; len(all) > 0 {
		return all[len(all)-1]
	}
	return record.Settings{}
}

func (p *Proposal) notes(t *traffic) []string {
	notes := append([]string{}, p.Recording.Warnings()...)
	note := func(applies bool, format string, args ...any) {
		if applies {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	span, settings := p.Recording.To.Sub(p.Recording.From), p.settings()
	note(span < normalWeek, "the data is thin: it covers %v, and only a normal week shows the daily and weekly peaks", span.Round(time.Second))
	thin := slices.ContainsFunc(p.sections(), func(s section) bool {
		return slices.ContainsFunc(s.Limits, func(l Limit) bool { return l.Thin })
	})
	note(thin, "limits marked thin rest on fewer than %d windows, too few to tell the p99 from the peak", enoughWindows)
	note(t.retryWindows > 0, "refusals outnumbered admissions in %s; there they were taken for retries, and only admitted traffic was counted",
		english.Plural(t.retryWindows, "window"))
	note(len(p.Subgraphs) == 0, "no fetches were recorded, so there are no limits for subgraphs; wire the router as `router-config --record` prints")
	alone := p.into == nil
	note(alone && settings.Schema, "costs were measured with a schema; use --base, or name it in graph.schema, or the same operations will be priced differently")
	note(alone && settings.JWT, "the sidecar verified tokens itself; use --base, or copy callers.jwt from the running policy, or every caller will be anonymous")
	note(alone && settings.Chain, "the sidecar called another coprocessor; use --base, or copy chain from the running policy, or every chained request will fail, in shadow mode too")
	note(alone && settings.Accounts, "the sidecar kept grants or history, or sent events; use --base, or copy accounts from the running policy, or those will stop, and so will blocks")
	note(!alone && p.into.differsFrom(settings), "the base policy finds callers or prices operations differently from the recording, so the limits may not suit it")
	note(len(p.Recording.Settings) > 1, "the records were made under several policies; check the settings for callers and cost")
	anonymous := slices.ContainsFunc(p.Tiers, func(tier Tier) bool { return tier.Name == caller.AnonymousTier })
	note(anonymous && !settings.HasAddresses(), "without callers.trusted_proxies all anonymous callers share one count, and were measured as one")
	note(t.by == ByAccount && t.withoutAccount > 0, "%s came without an account; each such caller was measured by itself, as the policy will count it",
		english.Plural(t.withoutAccount, "request"))
	note(t.by == ByCaller && t.withAccount > 0, "the recording has accounts; `--by account` proposes limits that an account's callers share")
	note(slices.ContainsFunc(p.base().Limits, Limit.isGuess),
		"the limits for callers with no tier are a guess, because no such caller and no lower tier was recorded")
	note(t.sampled, "some windows had over %s callers, so the largest tiers were sampled in those", english.Number(maxOpenCallers))
	note(t.moreTiers, "only the first %d tiers were measured; is callers.tier the right claim?", maxTiers)
	note(t.moreSubgraphs, "only the first %d subgraphs were measured", maxSubgraphs)
	return notes
}
