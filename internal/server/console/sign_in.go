package console

import (
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"

	"graphquota/internal/limiter"
	"graphquota/internal/server/admin"
)

const wrongToken = "That token is not right."

type signInPage struct {
	// Next is the page to show after signing in.
	Next, Problem string
	SignedOut     bool
}

func (x *exchange) signInForm() {
	x.render(http.StatusOK, "sign-in", "Sign in", signInPage{Next: root, SignedOut: x.r.Form.Has("signed_out")})
}

func (x *exchange) signIn() {
	next := ownPage(x.r.PostFormValue("next"))
	// A token that is pasted often brings a space with it.
	role, retryAfter := x.auth.Check(x.r, strings.TrimSpace(x.r.PostFormValue("token")), 0)
	if role == admin.NoRole {
		x.refuseSignIn(next, wrongToken, retryAfter)
		return
	}
	cookie, err := x.sessions.start(role, x.now)
	if err != nil {
		x.fail(http.StatusInternalServerError, "The session cannot be started", sentence(err.Error()))
		return
	}
	x.logger.Info("signed in to the console", "can_change", role == admin.Operator, "peer", x.r.RemoteAddr)
	x.setCookie(cookie, int(sessionLength.Seconds()))
	x.redirect(next)
}

// refuseSignIn shows the form again.
func (x *exchange) refuseSignIn(next, problem string, retryAfter time.Duration) {
	status := http.StatusUnauthorized
	if retryAfter > 0 {
		status, problem = http.StatusTooManyRequests, "Too many wrong tokens have come from your address. Wait a few seconds, and try again."
		x.w.Header().Set("Retry-After", strconv.FormatInt(limiter.WholeSeconds(retryAfter), 10))
	} else {
		x.w.Header().Set("WWW-Authenticate", "Bearer")
	}
	x.render(status, "sign-in", "Sign in", signInPage{Next: next, Problem: problem})
}

func (x *exchange) signOut() {
	x.sessions.end(x.session)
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
