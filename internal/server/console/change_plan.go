package console

import (
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"graphquota/internal/accounts/input"
	"graphquota/internal/accounts/records"
	"graphquota/internal/caller"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/limiter"
	"graphquota/internal/policy"
)

// This file has the change of an account's plan: its record's tier, and the claims that the policy reads.

func (x *exchange) preparePlan(page *changePage) error {
	known, err := x.api.RecordSet(x.r.Context())
	if err != nil {
		return err
	}
	p := x.api.Policy()
	page.Record, page.Tiers, page.Claims = known.Get(page.Subject.Name), tiersOf(p), claimsOf(p)
	if page.lookup, err = x.lookupOf(page.Subject); err != nil {
		return err
	}
	// With a caller, the lookup also finds the limits that each of the account's users has.
	page.Plan, page.lookup.Caller.ID = page.lookup.Plan, someCaller
	page.Rules = x.rulesUnder(page, page.lookup)
	return nil
}

// claimsOf lists the claims that a policy's conditions, limits and calendars read.
func claimsOf(p *policy.Policy) (claims []string) {
	p.WalkConditions(func(w *policy.When) {
		for _, condition := range w.Claims {
			claims = append(claims, condition.Name)
		}
	})
	for _, source := range p.Needs().Numbers {
		claims = append(claims, source.Claim+source.Context)
	}
	slices.Sort(claims)
	return slices.Compact(claims)
}

// heldClaim is the record's value of a claim as the form spells it, or nothing.
func (p *changePage) heldClaim(name string) string {
	if p.Record == nil {
		return ""
	}
	value := jsonscan.Value(p.Record.Claims).Get(name)
	if value.Kind() == jsonscan.String {
		return value.Text()
	}
	return string(value)
}

func (p *changePage) fillPlan(form url.Values) {
	if p.Record != nil {
		form.Set("plan", p.Record.Tier)
	}
	for _, name := range p.Claims {
		form.Set("claim:"+name, p.heldClaim(name))
	}
}

// plainJSON matches the values that are not kept as text. 250.000 is not among them, so no limit is read from it.
var plainJSON = regexp.MustCompile(`^(0|[1-9][0-9]*|true|false|\[.*\])$`)

// patch leaves alone the record's keys, and the claims that the form does not change.
func (p *changePage) patch() records.Patch {
	patch := records.Patch{Record: records.Record{Account: input.WriteName(p.Subject.Name), Tier: strings.TrimSpace(p.Form.Get("plan")), Reason: p.reason()}}
	if patch.Tier == "" && p.Record != nil && p.Record.Tier != "" {
		patch.Remove = append(patch.Remove, "tier")
	}
	claims := map[string]json.RawMessage{}
	for _, name := range p.Claims {
		switch text := ungrouped(p.Form.Get("claim:" + name)); {
		case !p.Form.Has("claim:" + name), text == p.heldClaim(name):
		case text == "":
			patch.Remove = append(patch.Remove, "claims."+name)
		case plainJSON.MatchString(text) && json.Valid([]byte(text)):
			claims[name] = json.RawMessage(text)
		default:
			claims[name] = jsonscan.AppendString(nil, text)
		}
	}
	patch.Claims, _ = json.Marshal(claims) // Each value is valid JSON.
	return patch
}

func (p *changePage) readPlan(in *policy.Policy, now time.Time) {
	patch := p.patch()
	if patch.Tier == "" && patch.Remove == nil && string(patch.Claims) == "{}" {
		p.Problems = append(p.Problems, "Give a tier, or a new value for a claim.")
	} else if _, err := patch.Checked(p.Record, in, now); err != nil {
		p.note(err)
	}
}

// underNewPlan describes the account's next request, once the form's record is in force.
func (x *exchange) underNewPlan(page *changePage) limiter.Lookup {
	patch, p, lookup := page.patch(), x.api.Policy(), page.lookup
	record, _ := patch.Checked(page.Record, p, x.now) // The form has been checked.
	if patch.Remove != nil {
		// What was seen had the old record in it, so it does not say what the tokens hold.
		lookup.Caller, lookup.Plan = caller.Caller{ID: someCaller, Account: page.Subject.Name}, limiter.Plan{Source: limiter.PlanUnknown, Partial: true}
	}
	caller.NewResolver(p.CallerSettings()).Apply(&lookup.Caller, record.ForCaller())
	if record.Tier != "" {
		lookup.Plan.Source = limiter.PlanFromRecord
	}
	return lookup
}

func (r *review) warnOfPlan(page *changePage) {
	patch := page.patch()
	if patch.Tier != "" && !slices.Contains(page.Tiers, patch.Tier) {
		r.Warnings = append(r.Warnings, "The policy names no tier “"+patch.Tier+"”, so the account gets the limits of those who have none. Check the spelling.")
	}
	for _, o := range r.Outcomes {
		if o.Counted && o.Monthly() && o.Before != nil && !o.Before.Unavailable && !o.Before.ResetAt.Equal(o.ResetAt) {
			r.Warnings = append(r.Warnings, "The running period of the quota "+o.Quota+" will end on "+moment(o.ResetAt)+", not on "+
				moment(o.Before.ResetAt)+". A whole new allowance starts then.")
		}
	}
	if r.Warnings = slices.Compact(r.Warnings); patch.Remove != nil {
		r.Warnings = append(r.Warnings, "Where a field is now empty, the account's tokens decide again, and what they hold is not known.")
	}
}
