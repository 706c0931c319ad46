package console

import (
	"bytes"
	"embed"
	"errors"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/accounts/history"
	"graphquota/internal/accounts/input"
	"graphquota/internal/english"
	"graphquota/internal/limiter"
	"graphquota/internal/observe/usage"
	"graphquota/internal/policy"
	"graphquota/internal/server/admin"
)

//go:embed templates static
var files embed.FS

// pages has a template for each file in templates/pages. They are parsed when the console is first used.
var pages = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("").Funcs(template.FuncMap{
		"number": english.Number, "plural": english.Plural, "percent": percent, "share": policy.FormatPercent, "wide": func(n int) int64 { return int64(n) },
		"text": visible, "sentence": sentence, "capital": capital, "join": strings.Join, "moment": moment, "instant": instant, "relative": relative,
		"notes": notesOf, "cause": cause, "remedy": remedy, "source": sourceWords, "conditions": func(when policy.When) string { return conditionWords(&when) },
		"subject": func(s usage.Subject) subject { return subject(s) }, "subjectOf": subjectOf, "pageOf": pageOf,
		"subjectOfEntry": subjectOfEntry, "recordWords": recordWords,
		"keyCaller":   func(account, key string) subject { return subject{usage.Caller, account + "/" + key} },
		"amountWords": func(l grants.RuleLimit) string { return strings.TrimSuffix(l.String(), " per month") },
		"unknownPlan": func() limiter.PlanSource { return limiter.PlanUnknown },
	}).ParseFS(files, "templates/*.html"))
	parsed := map[string]*template.Template{}
	names, _ := fs.Glob(files, "templates/pages/*.html") // The pattern is valid.
	for _, name := range names {
		parsed[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return parsed
})

// frame is what every template is given.
type frame struct {
	Name, Title string
	Now         time.Time
	// FormKey is empty unless the person has signed in with the form.
	FormKey             string
	Operator            string
	SignedIn, CanChange bool
	// Stale is zero while this replica's grants and records are current, and else when they last were.
	Stale time.Time
	// HasOthers is true if the policy has a store that other replicas may share.
	HasOthers bool
	// Page is the data of this page alone. Only its template knows the type.
	Page any
}

func (x *exchange) render(status int, name, title string, page any) {
	var html bytes.Buffer
	err := pages()[name].ExecuteTemplate(&html, "layout.html", frame{
		Name: name, Title: title, Now: x.now, FormKey: x.session.id, Operator: x.session.name, Page: page,
		SignedIn: x.session.role != admin.NoRole, CanChange: x.session.role == admin.Operator,
		Stale: x.api.StaleSince(), HasOthers: x.api.Policy().HasSharedStore(),
	})
	if err != nil {
		x.logger.Error("cannot write a page of the console", "page", name, "error", err)
		http.Error(x.w, "The page could not be written. The sidecar's log has the cause.", http.StatusInternalServerError)
		return
	}
	x.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	x.w.WriteHeader(status)
	_, _ = html.WriteTo(x.w) // It fails only if the client has gone.
}

// notice stands in for a page, or a part of one, that cannot be shown.
type notice struct {
	Title, Advice string
	// Setting is the line of the policy that turns on a feature that is off. Without it, something has failed.
	Setting string
	// Detail is the error, for whoever runs the service.
	Detail string
}

// noticeOf explains an error of the API. It returns nil for nil.
func noticeOf(err error) *notice {
	const turnOn = " To turn this on, ask whoever looks after the policy to add:"
	_, invalid := errors.AsType[*input.InvalidError](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, admin.ErrGrantsOff):
		return &notice{Title: "Grants are off", Setting: "accounts:\n  grants: true",
			Advice: "With accounts.grants, you can change a customer's limits or block it, and each change is kept in an audit log." + turnOn}
	case errors.Is(err, admin.ErrRecordsOff):
		return &notice{Title: "Records are off", Setting: "accounts:\n  records: true", Advice: "With accounts.records, you can change an account's plan without a new token." + turnOn}
	case errors.Is(err, history.ErrOff):
		return &notice{Title: "History is off", Setting: "accounts:\n  history: 400d", Advice: "With accounts.history, each account's use is kept by day." + turnOn}
	case errors.Is(err, grants.ErrNotFound):
		return &notice{Title: "This grant is no longer in force", Advice: "It has run out, or someone has ended it."}
	case errors.Is(err, errBusy):
		return &notice{Title: "The console is busy", Advice: "Try again in a moment."}
	case invalid:
		return &notice{Title: "This request is not valid", Advice: sentence(err.Error())}
	default:
		return &notice{Title: "The store did not answer", Advice: "This cannot be shown without it. Try again in a moment.", Detail: err.Error()}
	}
}

func (x *exchange) fail(status int, title, advice string) {
	x.render(status, "failure", title, &notice{Title: title, Advice: advice})
}

func (x *exchange) failWith(err error) {
	n := noticeOf(err)
	x.render(admin.StatusOf(err), "failure", n.Title, n)
}

func (x *exchange) redirect(link string) {
	x.w.Header().Set("Location", link)
	x.w.WriteHeader(http.StatusSeeOther)
}

// keepForBack lets the browser keep a page with a form, so that Back shows what was typed. It asks again otherwise.
func (x *exchange) keepForBack() { x.w.Header().Set("Cache-Control", "private, max-age=0") }

func (x *exchange) static() {
	x.w.Header().Set("Cache-Control", "max-age=300")
	http.ServeFileFS(x.w, x.r, files, "static/"+path.Base(x.r.PathValue("file")))
}
