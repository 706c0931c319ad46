package policy

import (
	"encoding/base64"
	"net/url"
	"strings"
	"time"
)

// Accounts holds what is kept and reported for those who pay.
type Accounts struct {
	Grants, Records bool
	// History is how long daily totals are kept: a whole number of days, or zero if they are not.
	History time.Duration
	// Webhook is nil if no events are sent.
	Webhook *Webhook
}

// Webhook is where events go. Both the URL and the secret must stay out of logs. They are empty if
// the policy was read offline without their variables.
type Webhook struct {
	URL string
	// Keys are the bytes that the secrets stand for. Each signs every event.
	Keys [][]byte
}

// maxHistory is ten years.
const maxHistory = 3660 * day

var accountsForm = mapping("accounts", Accounts{},
	setting("records", boolean, func(a *Accounts) *bool { return &a.Records },
		"Keeps a record of each account, through the admin API: its tier and claims, which come before the token's, and its API keys."),
	setting("grants", boolean, func(a *Accounts) *bool { return &a.Grants },
		"Lets operators change limits and block callers at run time, through the admin API."),
	setting("history", historyForm, func(a *Accounts) *time.Duration { return &a.History },
		"How long each account's daily totals are kept, in days: 400d. Needs callers.account, and has every operation priced."),
	setting("webhook", pointer(excusedOffline(webhookForm)), func(a *Accounts) **Webhook { return &a.Webhook },
		"Where the events that a quota's notify asks for are sent."),
)

var historyForm = scalar(schema{Type: "string", Pattern: durationPattern}, "a number of days such as 400d", func(v value, text string) (time.Duration, bool) {
	d, err := ParseDuration(text)
	if err != nil || d < day || d > maxHistory || d%day != 0 {
		v.reject("is not a number of days from 1d to "+FormatDuration(maxHistory), "write how long to keep the totals, as in 400d")
		return 0, false
	}
	return d, true
})

var webhookForm = mapping("webhook", Webhook{},
	setting("url", form[string]{path.schema, then(word, checkWebhookURL).read}, func(w *Webhook) *string { return &w.URL },
		"The http(s) URL that events are posted to.").required("give the URL that events are posted to"),
	setting("secret", several("give a secret", form[[]byte]{path.schema, then(word, decodeWebhookSecret).read}), func(w *Webhook) *[][]byte { return &w.Keys },
		"The signing secret as Standard Webhooks writes it, whsec_ and base64, or a list of them while one is rotated. Best given as ${NAME}.").
		required("without it, the receiver cannot tell our events from forged ones"),
)

// excusedOffline lets the variables in a form be unset for commands that never connect.
func excusedOffline[V any](f form[V]) form[V] {
	return form[V]{f.schema, func(v value) (V, bool) {
		v.excused = v.in.options.Offline
		return f.read(v)
	}}
}

// checkWebhookURL never shows the URL, which may hold a token.
func checkWebhookURL(v value, text string) (string, bool) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		v.fail("url is not an http(s) URL", "write https://HOST/PATH")
		return "", false
	}
	return text, true
}

func decodeWebhookSecret(v value, text string) ([]byte, bool) {
	key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimPrefix(text, "whsec_"), "="))
	if err != nil || len(key) == 0 {
		v.fail("secret is not base64, with or without whsec_ before it", "make one with: echo whsec_$(openssl rand -base64 32)")
		return nil, false
	}
	return key, true
}
