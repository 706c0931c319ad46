package console

import (
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
)

// maxKept bounds a form that is carried through a sign-in, which must fit in maxSignIn with it.
const maxKept = maxSignIn / 2

// resumePage offers again a form that came from a session that has ended.
type resumePage struct {
	Address string
	Form    url.Values
}

// resume asks before the form is sent again, and sends it only to be shown.
func (x *exchange) resume(status int, address string, form url.Values) {
	form = maps.Clone(form)
	form.Del("form_key")
	form.Del("until")
	form.Set("step", "edit")
	x.render(status, "resume", "Continue where you were", resumePage{address, form})
}

// formToKeep returns the request's form as one word for the sign-in page. It is empty if the form is too large.
func (x *exchange) formToKeep() string {
	x.r.Body = http.MaxBytesReader(x.w, x.r.Body, maxKept)
	if x.r.ParseForm() != nil || len(x.r.PostForm) == 0 {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString([]byte(x.r.PostForm.Encode()))
}

// keptForm is the reverse of formToKeep. It is empty if the word is.
func keptForm(word string) url.Values {
	text, _ := base64.RawURLEncoding.DecodeString(word) // What is damaged is left out.
	form, _ := url.ParseQuery(string(text))
	return form
}
