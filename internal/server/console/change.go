package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/limiter"
	"graphquota/internal/observe/usage"
	"graphquota/internal/policy"
	"graphquota/internal/server/admin"
)

// changePage is a change in its three steps: the form, a review of what was typed, and the change itself.
// The address says what is changed, and the form's fields say how and why.
type changePage struct {
	// Action is grant, block, end or reset.
	Action, Title string
	Subject       subject
	Quota         *policy.Quota
	// Grant is the one to make or to end.
	Grant *grants.Grant
	// Rules are the quota's limits as they now stand for the subject.
	Rules []ruleRow
	// Endings are the choices for how long a grant or a block lasts.
	Endings []ending
	// Audited is false if grants are off, so that there is no audit log.
	Audited bool

	Address   string
	Form      url.Values
	Problems  []string
	Reviewing bool

	lookup limiter.Lookup
	// written is the subject's name as a grant spells it.
	written string
}

func (x *exchange) change() {
	page := &changePage{Action: x.r.PathValue("action"), Address: x.r.URL.RequestURI(), Form: x.r.PostForm, Audited: x.api.Policy().Accounts.Grants}
	if doneMessages[page.Action] == "" {
		x.notFound()
		return
	}
	if err := x.prepare(page); err != nil {
		x.failWith(err)
		return
	}
	if x.r.Method != http.MethodPost {
		page.Form = url.Values{"how": {"times"}, "times": {"2"}, "lasts": {"24h"}}
		x.render(http.StatusOK, "change", page.Title, page)
		return
	}

	status, step := http.StatusOK, page.Form.Get("step")
	if step != "edit" {
		page.read(x.now)
	}
	switch {
	case page.Problems != nil:
		status = http.StatusBadRequest
	case step == "confirm":
		err := x.apply(x.r.Context(), page)
		if err == nil {
			x.redirect(page.Subject.LinkWith("done", page.Action, "tier", x.tierToKeep(page.Subject)))
			return
		}
		status = page.note(err)
	case step != "edit":
		page.Reviewing = true
	}
	x.render(status, "change", page.Title, page)
}

// tierToKeep is the form's tier, unless this replica knows it anyway.
func (x *exchange) tierToKeep(s subject) string {
	if last := x.api.Activity(usage.Subject(s)).Caller; last != nil && last.Tier == x.r.Form.Get("tier") {
		return ""
	}
	return x.r.Form.Get("tier")
}

// addressParameters lists what the address of each action may have.
var addressParameters = map[string][]string{
	"end":   {"id"},
	"block": {"account", "caller", "ip"},
	"grant": {"account", "caller", "ip", "quota", "tier", "claim"},
	"reset": {"account", "caller", "ip", "quota", "tier", "claim", "with_account", "with_caller", "with_ip"},
}

// checkChange refuses what the console's own links and forms never send, so that no part of a change is passed over.
func checkChange(action string, address, form url.Values) error {
	if err := admin.CheckParameters(address, addressParameters[action]...); err != nil {
		return err
	}
	if len(slices.Concat(address["account"], address["caller"], address["ip"])) > 1 {
		return grants.Invalid("account", "give only one of account, caller and ip")
	}
	known := []string{"form_key", "step", "reason", "how", "times", "lasts", "date", "until", "given"}
	for name, values := range form {
		if len(values) > 1 || !slices.Contains(known, name) && !strings.HasPrefix(name, "limit:") && !strings.HasPrefix(name, "add:") {
			return grants.Invalid("form", "%.64q is not a field of this form, or is given more than once", name)
		}
	}
	return nil
}

// prepare finds what the address names.
func (x *exchange) prepare(page *changePage) (err error) {
	query := x.r.URL.Query()
	if err := checkChange(page.Action, query, page.Form); err != nil {
		return err
	}
	if page.Action != "reset" && !page.Audited {
		return admin.ErrGrantsOff
	}
	if page.Action == "end" {
		if page.Grant, err = x.api.Grant(x.r.Context(), query.Get("id")); err != nil {
			return err
		}
		if page.Subject, page.Title = subjectOf(page.Grant), "End a grant"; page.Grant.Block {
			page.Title = "End a block"
		}
		return nil
	}
	page.Subject, page.Endings = firstNamed(query.Get("account"), query.Get("caller"), query.Get("ip")).counted(), endings(x.now)
	if page.Subject.Name == "" {
		return grants.Invalid("account", "is missing; start from the page of an account or a caller")
	}
	// A stray space is part of the name only if a request has come with it.
	if page.written = page.Subject.Name; !x.api.Activity(usage.Subject(page.Subject)).Seen.IsZero() {
		page.written = grants.WriteName(page.written)
	}
	if _, err := grants.ReadName(string(page.Subject.Kind), page.written); err != nil {
		return err
	}
	if page.Action == "block" {
		page.Title = "Block this " + page.Subject.Noun()
		return nil
	}
	if page.Title = "Change limits"; page.Action == "reset" {
		page.Title = "Reset a count"
	}
	return x.prepareQuota(page, query.Get("quota"))
}

func (x *exchange) prepareQuota(page *changePage, name string) (err error) {
	quotas := x.api.Policy().Quotas
	at := slices.IndexFunc(quotas, func(q *policy.Quota) bool { return q.Name == name })
	if at < 0 {
		return grants.Invalid("quota", "%.64q is not in the policy", name)
	}
	if page.lookup, _, err = x.lookupOf(page.Subject); err != nil {
		return err
	}
	page.Quota, page.lookup.Quota = quotas[at], name
	who, form := &page.lookup.Caller, x.r.Form
	who.ID, who.Account = cmp.Or(form.Get("with_caller"), who.ID), cmp.Or(form.Get("with_account"), who.Account)
	if address := form.Get("with_ip"); address != "" && !who.SetAddress(address) {
		return grants.Invalid("with_ip", "%.64q is no address", address)
	}
	ctx, cancel := x.forStore()
	defer cancel()
	balances, err := x.api.Balances(ctx, page.lookup)
	for _, line := range balances.Lines {
		if line.InForce {
			page.Rules = append(page.Rules, rowOf(page.Quota, line, &page.lookup, nil))
		}
	}
	return err
}

func (x *exchange) apply(ctx context.Context, page *changePage) (err error) {
	switch page.Action {
	case "end":
		_, err = x.api.RemoveGrant(ctx, page.Grant.ID, page.reason())
	case "reset":
		_, err = x.api.Reset(ctx, page.resetLookup(), page.reason())
	default:
		_, err = x.api.PutGrant(ctx, *page.Grant)
	}
	return err
}

// resetLookup leaves out the names that the quota does not use, so that the audit log says whose count it was.
func (p *changePage) resetLookup() limiter.Lookup {
	lookup, q := p.lookup, p.Quota
	uses := func(kind policy.DimensionKind) bool {
		return q.KeepsBy(kind) || q.Fair != nil && slices.ContainsFunc(q.Fair.By, func(d policy.Dimension) bool { return d.Kind == kind })
	}
	namesAccounts := false
	q.Walk(func(n *policy.Node) { namesAccounts = namesAccounts || n.When.Account != nil })
	if p.Subject.Kind != usage.Account && !uses(policy.ByAccount) && !namesAccounts {
		lookup.Caller.Account = ""
	}
	return lookup
}

// note adds an error of the API to the form, and returns its status.
func (p *changePage) note(err error) int {
	if invalid, ok := errors.AsType[*grants.InvalidError](err); ok {
		for _, problem := range invalid.Problems {
			p.Problems = append(p.Problems, sentence(problem.Field+": "+problem.Message))
		}
	} else {
		p.Problems = append(p.Problems, "The change was not confirmed. It is safe to try again. "+sentence(err.Error()))
	}
	return admin.StatusOf(err)
}

func (p *changePage) reason() string { return strings.TrimSpace(p.Form.Get("reason")) }
