package console

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"

	"graphquota/internal/accounts/mirror"
	"graphquota/internal/limiter"
	"graphquota/internal/server/admin"
)

const wrongToken = "That token is not right."

type signInPage struct {
	// Next is the page to show after signing in.
	Next, Problem string
	// Kept is the form that was being sent to Next when the session ended, if any.
	Kept      string
	SignedOut bool
}

func (x *exchange) signInForm() {
	x.render(http.StatusOK, "sign-in", "Sign in", signInPage{Next: root, SignedOut: x.r.Form.Has("signed_out")})
}

func (x *exchange) signIn() {
	next, kept := ownPage(x.r.PostFormValue("next")), x.r.PostFormValue("kept")
	// A token that is pasted often brings a space with it.
	token := strings.TrimSpace(x.r.PostFormValue("token"))
	who, retryAfter := x.auth.Check(x.r, token, 0)
	if who.Role == admin.NoRole {
		x.refuseSignIn(signInPage{Next: next, Kept: kept, Problem: wrongToken}, retryAfter)
		return
	}
	cookie, err := x.sessions.start(who, token, x.now)
	if err != nil {
		x.fail(http.StatusInternalServerError, "The session cannot be started", sentence(err.Error()))
		return
	}
	// The browser is about to forget the session that it had, and could then never sign it out.
	x.endSession()
	x.logger.Info("signed in to the console", "operator", who.Name, "can_change", who.Role == admin.Operator, "peer", x.r.RemoteAddr)
	x.setCookie(cookie, int(admin.SessionLength.Seconds()))
	if form := keptForm(kept); len(form) > 0 {
		x.session = x.sessions.read(cookie, x.now)
		x.resume(http.StatusOK, next, form)
		return
	}
	x.redirect(next)
}

// authenticate finds the request's session, or else answers with the form to sign in.
func (x *exchange) authenticate() bool {
	var retryAfter time.Duration
	message := ""
	// A proxy in front may add a bearer token of its own, which must not count as a guess beside a valid cookie.
	if cookie, err := x.r.Cookie(cookieName); err == nil {
		x.session, message = x.sessions.read(cookie.Value, x.now), "Your session has ended. Sign in again."
	}
	if token := admin.BearerToken(x.r); token != "" && x.session.role == admin.NoRole {
		var who admin.Identity
		who, retryAfter = x.auth.Check(x.r, token, 0)
		x.session, message = session{name: who.Name, role: who.Role}, cmp.Or(message, wrongToken)
	}
	if x.session.role != admin.NoRole {
		x.r = x.r.WithContext(mirror.WithOperator(x.r.Context(), x.session.name))
		return true
	}
	page := signInPage{Next: x.r.URL.RequestURI(), Problem: message}
	if x.r.Method == http.MethodPost {
		page.Kept = x.formToKeep()
	}
	x.refuseSignIn(page, retryAfter)
	return false
}

// refuseSignIn shows the form again.
func (x *exchange) refuseSignIn(page signInPage, retryAfter time.Duration) {
	status := http.StatusUnauthorized
	if retryAfter > 0 {
		status, page.Problem = http.StatusTooManyRequests, "Too many wrong tokens have come from your address. Wait a few seconds, and try again."
		x.w.Header().Set("Retry-After", strconv.FormatInt(limiter.WholeSeconds(retryAfter), 10))
	} else {
		x.w.Header().Set("WWW-Authenticate", "Bearer")
	}
	x.render(status, "sign-in", "Sign in", page)
}

// endSession ends the session of the request's cookie, if it has one.
func (x *exchange) endSession() {
	cookie, err := x.r.Cookie(cookieName)
	if err != nil {
		return
	}
	if ended := x.sessions.read(cookie.Value, x.now); ended.role != admin.NoRole {
		if err := x.sessions.signOuts.End(x.r.Context(), x.now, ended.forSignOut()); err != nil {
			x.logger.Warn("a sign-out will reach the other replicas when the store is back", "operator", ended.name, "error", err)
		}
	}
}

// signOut needs neither a session nor its form's key, since another tab may have ended or replaced it.
func (x *exchange) signOut() {
	x.endSession()
	x.setCookie("", -1)
	x.redirect(root + "sign-in?signed_out")
}

// setCookie uses SameSite=Lax, so that a link in a support ticket opens without another sign-in.
func (x *exchange) setCookie(value string, maxAge int) {
	secure := strings.HasPrefix(x.r.Header.Get("Origin"), "https://") || x.r.Header.Get("X-Forwarded-Proto") == "https"
	http.SetCookie(x.w, &http.Cookie{
		Name: cookieName, Value: value, Path: root, MaxAge: maxAge, HttpOnly: true, Secure: secure, SameSite: http.SameSiteLaxMode,
	})
}

// ownPage returns a link if it leads to a page of the console, and otherwise the overview's.
func ownPage(link string) string {
	parsed, err := url.ParseRequestURI(link)
	if err != nil || !strings.HasPrefix(link, root) || !strings.HasPrefix(path.Clean(parsed.EscapedPath())+"/", root) {
		return root
	}
	return parsed.RequestURI()
}
