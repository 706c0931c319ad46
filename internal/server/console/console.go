// Package console serves the pages under /console/, for people who answer customers and have no
// terminal. It does its work through admin.API. The pages have no scripts.
package console

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"graphquota/internal/english"
	"graphquota/internal/observe/usage"
	"graphquota/internal/server/admin"
)

const (
	root = "/console/"
	// storeTimeout is how long a page waits for the store before it does without.
	storeTimeout = 1500 * time.Millisecond
	// requestTimeout bounds all of a request: reading it, waiting for a turn, and writing the page.
	requestTimeout = 30 * time.Second
	// maxForm bounds a form's body, and maxSignIn the one that anyone may send.
	maxForm, maxSignIn = 1 << 20, 128 << 10
)

var securityHeaders = map[string]string{
	"Content-Security-Policy":    "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
	"Cache-Control":              "no-store",
	"Cross-Origin-Opener-Policy": "same-origin",
	// Under no-referrer, a browser would not send the Origin that the check for cross-site requests needs.
	"Referrer-Policy":        "same-origin",
	"X-Content-Type-Options": "nosniff",
	"X-Frame-Options":        "DENY",
}

type route struct {
	pattern string
	// needs is the least role that may use the route.
	needs admin.Role
	serve func(*exchange)
}

var routes = []route{
	{"GET /console/static/{file}", admin.NoRole, (*exchange).static},
	{"GET /console/sign-in", admin.NoRole, (*exchange).signInForm},
	{"POST /console/sign-in", admin.NoRole, (*exchange).signIn},
	{"POST /console/sign-out", admin.NoRole, (*exchange).signOut},

	{"GET /console/{$}", admin.Viewer, (*exchange).overview},
	{"GET /console/find", admin.Viewer, (*exchange).find},
	{"GET /console/accounts/{name...}", admin.Viewer, func(x *exchange) { x.customer(usage.Account) }},
	{"GET /console/callers/{name...}", admin.Viewer, func(x *exchange) { x.customer(usage.Caller) }},
	{"GET /console/addresses/{name...}", admin.Viewer, func(x *exchange) { x.customer(usage.Address) }},
	{"GET /console/history.csv", admin.Viewer, (*exchange).historyCSV},
	{"GET /console/statements.csv", admin.Viewer, (*exchange).statementsCSV},
	{"GET /console/quotas/{name...}", admin.Viewer, (*exchange).quota},
	{"GET /console/subgraphs/{name...}", admin.Viewer, (*exchange).subgraph},
	{"GET /console/grants", admin.Viewer, (*exchange).grants},
	{"GET /console/audit", admin.Viewer, (*exchange).audit},
	{"GET /console/price", admin.Viewer, (*exchange).price},
	{"POST /console/price", admin.Viewer, (*exchange).price},

	{"GET /console/change/{action}", admin.Operator, (*exchange).change},
	{"POST /console/change/{action}", admin.Operator, (*exchange).change},

	{"/", admin.Viewer, (*exchange).notFound},
}

type handler struct {
	api      *admin.API
	auth     *admin.Authenticator
	logger   *slog.Logger
	sessions *sessions
	mux      *http.ServeMux
	origins  http.CrossOriginProtection
	// heavy lets one search or price run at a time, so that the console uses about one core at most.
	heavy *semaphore.Weighted
}

// Handler serves the paths under /console/.
func Handler(api *admin.API, auth *admin.Authenticator, logger *slog.Logger) http.Handler {
	h := &handler{api: api, auth: auth, logger: logger, sessions: newSessions(auth.Tokens, api.SignOuts()), mux: http.NewServeMux(), heavy: semaphore.NewWeighted(1)}
	for _, route := range routes {
		h.mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) {
			if x := (&exchange{handler: h, w: w, r: r, now: time.Now()}); x.allow(route.needs) {
				route.serve(x)
			}
		})
	}
	return h
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range securityHeaders {
		w.Header().Set(name, value)
	}
	if !h.auth.On() {
		http.Error(w, "The console is off. Start the sidecar with --operators, or with GRAPHQUOTA_ADMIN_TOKEN set.", http.StatusNotFound)
		return
	}
	deadline, control := time.Now().Add(requestTimeout), http.NewResponseController(w)
	_, _ = control.SetReadDeadline(deadline), control.SetWriteDeadline(deadline) // Not every writer has deadlines.
	// The work ends first, which leaves time to write a page that says so.
	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout/2)
	defer cancel()
	h.mux.ServeHTTP(w, r.WithContext(ctx))
}

// exchange is one request, and its reply.
type exchange struct {
	*handler
	w   http.ResponseWriter
	r   *http.Request
	now time.Time
	// session has only a role if the request came with a bearer token.
	session session
}

// allow reports whether the request may go on, and parses its form. If not, it has been answered.
func (x *exchange) allow(needs admin.Role) bool {
	if x.origins.Check(x.r) != nil {
		x.fail(http.StatusForbidden, "This request came from another site", "Nothing was changed. Open the console itself, and try again there.")
		return false
	}
	if needs == admin.NoRole {
		return x.readForm(maxSignIn)
	}
	if !x.authenticate() {
		return false
	}
	if x.session.role < needs {
		x.fail(http.StatusForbidden, "A viewer cannot change anything", "You are signed in as a viewer. To make changes, sign in with an admin's token.")
		return false
	}
	if !x.readForm(maxForm) {
		return false
	}
	if x.r.Method == http.MethodPost && !x.session.acceptsForm(x.r.PostFormValue("form_key")) {
		x.resume(http.StatusForbidden, x.r.URL.RequestURI(), x.r.PostForm)
		return false
	}
	return true
}

func (x *exchange) readForm(limit int64) bool {
	x.r.Body = http.MaxBytesReader(x.w, x.r.Body, limit)
	err := x.r.ParseForm()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		x.fail(http.StatusRequestEntityTooLarge, "This is too large", "The console reads at most "+english.Number(limit)+" bytes of a form.")
	} else if err != nil {
		x.fail(http.StatusBadRequest, "This request cannot be read", sentence(err.Error()))
	}
	return err == nil
}

func (x *exchange) notFound() {
	x.fail(http.StatusNotFound, "There is no such page", "Check the address, or search for the account at the top of this page.")
}

// forStore returns the context for a read that the page can do without.
func (x *exchange) forStore() (context.Context, context.CancelFunc) {
	return context.WithTimeout(x.r.Context(), storeTimeout)
}

var errBusy = errors.New("the console is busy with other searches; try again in a moment")

// inTurn runs work that may take much CPU, when no other such work is running.
func (x *exchange) inTurn(work func() error) error {
	if x.heavy.Acquire(x.r.Context(), 1) != nil {
		return errBusy
	}
	defer x.heavy.Release(1)
	return work()
}
