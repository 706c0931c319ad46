package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/accounts/input"
	"graphquota/internal/accounts/records"
	"graphquota/internal/limiter"
	"graphquota/internal/observe/usage"
	"graphquota/internal/policy"
	"graphquota/internal/server/admin"
)

// changePage is a change in its three steps: the form, a review of what will result, and the change itself.
// The address says what is changed, and the form's fields say how and why.
type changePage struct {
	// Action is a key of addressParameters.
	Action, Title string
	Subject       subject
	// Quota is nil for a block and for a plan.
	Quota *policy.Quota
	// Grant is the one to make or to end.
	Grant *grants.Grant
	// Record is the account's, or nil if it has none.
	Record *records.Record
	// Plan and Rules are as they now stand for the subject.
	Plan  limiter.Plan
	Rules []ruleRow
	// Endings are the choices for how long a grant or a block lasts.
	Endings []ending
	// Tiers and Claims name those that the policy reads.
	Tiers, Claims []string
	// Audited is false if there is no audit log.
	Audited bool

	Address  string
	Form     url.Values
	Problems []string
	// Review is nil until the form has been filled in without a mistake.
	Review *review

	lookup limiter.Lookup
	set    *grants.Set
	// unseen is true for an account or a caller of which no request is known.
	unseen bool
}

// addressParameters lists what the address of each action may have.
var addressParameters = map[string][]string{
	"end":   {"id"},
	"plan":  {"account"},
	"block": {"account", "caller", "ip"},
	"grant": {"account", "caller", "ip", "everyone", "quota", "tier", "claim", "how"},
	"reset": {"account", "caller", "ip", "quota", "tier", "claim", "rule", "with_account", "with_ip"},
}

func (x *exchange) change() {
	x.keepForBack()
	accounts := x.api.Policy().Accounts
	page := &changePage{Action: x.r.PathValue("action"), Address: x.r.URL.RequestURI(), Form: x.r.PostForm, Audited: accounts.Grants || accounts.Records}
	if addressParameters[page.Action] == nil {
		x.notFound()
		return
	}
	step := page.Form.Get("step")
	if err := x.prepare(page); errors.Is(err, grants.ErrNotFound) && step == "confirm" && x.wasSent(page) {
		x.redirect(link(root+"grants", "done", "end", "again", "true"))
		return
	} else if err != nil {
		x.failWith(err)
		return
	}
	if x.r.Method != http.MethodPost {
		page.Form, step = page.blankForm(x.r.URL.Query()), "edit"
	}
	if step != "confirm" && page.Form.Get("once") == "" {
		page.Form.Set("once", rand.Text())
	}

	status := http.StatusOK
	if step != "edit" {
		page.read(x.api.Policy(), x.now)
	}
	switch {
	case page.Problems != nil:
		status = http.StatusBadRequest
	case step == "confirm":
		next, err := x.confirm(page)
		if err == nil {
			x.redirect(next)
			return
		}
		status = page.note(err)
	case step != "edit":
		page.Review = x.reviewOf(page)
	}
	x.render(status, "change", page.Title, page)
}

// checkChange refuses what the console's own links and forms never send, so that no part of a change is passed over.
func checkChange(action string, address, form url.Values) error {
	if err := admin.CheckParameters(address, addressParameters[action]...); err != nil {
		return err
	}
	if len(slices.Concat(address["account"], address["caller"], address["ip"], address["everyone"])) > 1 {
		return input.Invalid("account", "give only one of account, caller and ip")
	}
	known := []string{"form_key", "once", "step", "reason", "how", "times", "lasts", "date", "until", "rule", "plan"}
	for name, values := range form {
		group, _, isMember := strings.Cut(name, ":")
		if len(values) > 1 || !slices.Contains(known, name) && (!isMember || !slices.Contains([]string{"limit", "add", "claim"}, group)) {
			return input.Invalid("form", "%.64q is not a field of this form, or is given more than once", name)
		}
	}
	return nil
}

// prepare finds what the address names, and how it now stands.
func (x *exchange) prepare(page *changePage) (err error) {
	query := x.r.URL.Query()
	if err := checkChange(page.Action, query, page.Form); err != nil {
		return err
	}
	if page.set, err = x.api.GrantSet(x.r.Context()); err != nil && page.Action != "reset" && page.Action != "plan" {
		return err
	}
	quota := query.Get("quota")
	if page.Action == "end" {
		if page.Grant = page.set.Get(query.Get("id")); page.Grant == nil || !page.Grant.InForce(x.now) {
			return grants.ErrNotFound
		}
		page.Subject, quota = subjectOf(page.Grant), page.Grant.Quota
	} else if err := x.prepareSubject(page, query); err != nil {
		return err
	}
	page.Quota, page.Endings, page.Title = x.quotaNamed(quota), endings(x.now), page.title(query)
	switch {
	case page.Action == "plan":
		err = x.preparePlan(page)
	case page.Quota != nil:
		err = x.prepareQuota(page, query)
	case page.Action == "grant" || page.Action == "reset":
		err = input.Invalid("quota", "%.64q is not in the policy", quota)
	}
	return err
}

func (x *exchange) prepareSubject(page *changePage, query url.Values) (err error) {
	s := firstNamed(query.Get("account"), query.Get("caller"), "").counted()
	switch {
	case query.Get("everyone") == "true":
		page.Subject = everyone
		return nil
	case query.Has("ip"):
		if page.Subject, err = addressNamed(strings.TrimSpace(query.Get("ip"))); err == nil && page.Action == "reset" && page.Subject.Kind == usage.Range {
			return input.Invalid("ip", "a range has no count of its own; reset one address")
		}
		return err
	case s.Name == "":
		return input.Invalid("account", "is missing; start from the page of an account or a caller")
	}
	ctx, cancel := x.forStore()
	defer cancel()
	activity, err := x.api.Seen(ctx, usage.Subject(s))
	page.Subject, page.unseen = s, err == nil && activity.Seen.IsZero()
	// A stray space, or the look of an address, is part of a name only if a request has come with it.
	if !activity.Seen.IsZero() {
		return nil
	} else if _, err := addressNamed(s.Name); err == nil || meantAsAddresses.MatchString(s.Name) {
		return input.Invalid(string(s.Kind), "%.64q looks like an address or a range, and no %s of that name is known; search for it, to open the address's page", s.Name, s.Noun())
	}
	_, err = input.ReadName(string(s.Kind), s.Name)
	return err
}

func (p *changePage) title(query url.Values) string {
	switch {
	case p.Action == "end" && p.Grant.Block:
		return "End a block"
	case p.Action == "block":
		return "Block this " + p.Subject.Noun()
	case cmp.Or(p.Form.Get("how"), query.Get("how")) == "add":
		return "Give a top-up"
	default:
		return map[string]string{"end": "End a grant", "grant": "Change limits", "reset": "Reset a count", "plan": "Change the plan"}[p.Action]
	}
}

func (x *exchange) prepareQuota(page *changePage, query url.Values) (err error) {
	if page.lookup, err = x.lookupOf(page.Subject); err != nil {
		return err
	}
	who := &page.lookup.Caller
	page.lookup.Quota, page.Plan, who.Account = page.Quota.Name, page.lookup.Plan, cmp.Or(query.Get("with_account"), who.Account)
	if address := query.Get("with_ip"); address != "" && !who.SetAddress(address) {
		return input.Invalid("with_ip", "%.64q is no address", address)
	}
	if page.Action == "reset" && page.Form != nil && !page.Form.Has("rule") && query.Has("rule") {
		page.Form.Set("rule", query.Get("rule"))
	}
	page.Rules = x.rulesUnder(page, page.lookup)
	return nil
}

// key is the same each time that one filled-in form is sent, and is empty for a form that no page has made.
func (p *changePage) key() string {
	if p.Form.Get("once") == "" {
		return ""
	}
	form := maps.Clone(p.Form)
	for _, name := range []string{"form_key", "step", "until"} {
		form.Del(name)
	}
	digest := sha256.Sum256([]byte(p.Address + " " + form.Encode()))
	return hex.EncodeToString(digest[:8])
}

// wasSent reports whether the page's form has made its change already.
func (x *exchange) wasSent(page *changePage) bool {
	_, err := x.api.Once(x.r.Context(), cmp.Or(page.key(), rand.Text()), func() error { return grants.ErrNotFound })
	return err == nil
}

// confirm makes the change, unless this form has made it before. It returns the page to go to.
func (x *exchange) confirm(page *changePage) (next string, err error) {
	// A second click ends the first request, which must not leave its change half made.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(x.r.Context()), requestTimeout/2)
	defer cancel()
	made, err := x.api.Once(ctx, cmp.Or(page.key(), rand.Text()), func() error { return x.apply(ctx, page) })
	pairs := x.given("done", page.Action)
	if page.OnlyHere() {
		pairs = x.given("done", "reset-here")
	}
	if !made {
		pairs = append(pairs, "again", "true")
	}
	if page.Subject == everyone && page.Quota != nil {
		return pageOf("quotas", page.Quota.Name, pairs...), err
	}
	return page.Subject.LinkWith(pairs...), err
}

// OnlyHere reports whether the change is a reset of counts that each replica keeps for itself.
func (p *changePage) OnlyHere() bool {
	return p.Action == "reset" && p.Quota.Scope == policy.ForInstance
}

func (x *exchange) apply(ctx context.Context, page *changePage) (err error) {
	switch page.Action {
	case "end":
		_, err = x.api.RemoveGrant(ctx, page.Grant.ID, page.reason())
	case "reset":
		lookup := page.lookup
		if rule := page.Form.Get("rule"); rule != allRules {
			lookup.Rule = rule
		}
		_, err = x.api.Reset(ctx, lookup, page.reason())
	case "plan":
		_, err = x.api.PatchRecord(ctx, page.patch())
	default:
		_, err = x.api.PutGrant(ctx, *page.Grant)
	}
	return err
}

// note adds an error of the API to the form, and returns its status.
func (p *changePage) note(err error) int {
	if invalid, ok := errors.AsType[*input.InvalidError](err); ok {
		for _, problem := range invalid.Problems {
			p.Problems = append(p.Problems, sentence(problem.Field+": "+problem.Message))
		}
	} else {
		p.Problems = append(p.Problems, "The change was not confirmed. It is safe to try again. "+sentence(err.Error()))
	}
	return admin.StatusOf(err)
}

func (p *changePage) reason() string { return strings.TrimSpace(p.Form.Get("reason")) }
