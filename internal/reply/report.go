package reply

import (
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/limiter"
	"graphquota/internal/policy"
)

// Report is what a client is told of its quotas and of its cost, whether it is admitted or refused.
type Report struct {
	Style    policy.HeaderStyle
	Balances []limiter.Balance
	// Cost is the estimate. It is told only where these two say.
	Cost                           int64
	CostInHeader, CostInExtensions bool
	// Quote is nil unless the client asked for one.
	Quote *Quote
}

// Quote is the price of an operation that a client asked about, and did not run.
type Quote struct {
	// Estimated is zero if it is not known, or not told.
	Estimated int64
	// Code is what the operation would now be refused with, if anything.
	Code Code
}

// Write adds the member "quote" to an open object of extensions.
func (q *Quote) Write(w *jsonscan.Writer) {
	w.Key("quote").Literal("{")
	if q.Estimated > 0 {
		w.Key("estimated").Number(q.Estimated)
	}
	if q.Code != "" {
		w.Key("code").Quoted(string(q.Code))
	}
	w.Literal("}")
}

// QuotaList returns the balances as the list that the extension "cost" holds.
func (r *Report) QuotaList() jsonscan.Value {
	w := jsonscan.Writer{Text: []byte("[")}
	for _, b := range tightest(r.Balances) {
		w.Next().Literal(`{"name":`).Quoted(b.Rule.Name).Literal(`,"limit":`).Number(b.Limit).Literal(`,"remaining":`).Number(b.Remaining)
		if !b.ResetAt.IsZero() {
			w.Literal(`,"resetAt":`).Quoted(formatTime(b.ResetAt.UTC()))
		}
		w.Literal("}")
	}
	return w.Literal("]").Text
}

// WriteCost adds the member "cost" to an open object of extensions. It leaves out an actual cost of zero,
// which stands for one that was not measured.
func WriteCost(w *jsonscan.Writer, estimated, actual int64, quotas jsonscan.Value) {
	w.Key("cost").Literal(`{"estimated":`).Number(estimated)
	if actual > 0 {
		w.Literal(`,"actual":`).Number(actual)
	}
	if quotas.Kind() != jsonscan.Array {
		quotas = jsonscan.Value("[]")
	}
	w.Literal(`,"quotas":`).Raw(quotas).Literal("}")
}

// WriteResponse writes a refusal as a whole GraphQL response.
func WriteResponse(w *jsonscan.Writer, refusal *Refusal, report *Report) {
	refusal.OpenError(w.Literal(`{"errors":[`)).Literal("}}]")
	if report.CostInExtensions {
		WriteCost(w.Key("extensions").Literal("{"), report.Cost, 0, report.QuotaList())
		w.Literal("}")
	}
	w.Literal("}")
}

// OpenError writes the refusal as a GraphQL error, and leaves both the error and its extensions open.
func (r *Refusal) OpenError(w *jsonscan.Writer) *jsonscan.Writer {
	w.Literal(`{"message":`).Quoted(r.Message).Literal(`,"extensions":{"code":`).Quoted(string(r.Code))
	if r.Quota != "" {
		w.Literal(`,"quota":`).Quoted(r.Quota)
	}
	if r.RetryAfter > 0 {
		w.Literal(`,"retryAfter":`).Number(r.RetryAfter)
	}
	if r.ResetAt != "" {
		w.Literal(`,"resetAt":`).Quoted(r.ResetAt)
	}
	return w
}

// WithRefusal copies a response, with the refusal of a fetch as its first error. The router's own versions of that
// error are left out. It may have masked them, and their wait is only that of the fetch.
func WithRefusal(response jsonscan.Value, refusal *Refusal) jsonscan.Value {
	w := &jsonscan.Writer{Text: make([]byte, 0, len(response)+512)}
	refusal.OpenError(w.Literal(`{"errors":[`)).Literal("}}")
	for item := range response.Get("errors").Elements() {
		if extensions := item.Get("extensions"); extensions.Get("code").Text() != string(refusal.Code) || extensions.Get("quota").Text() != refusal.Quota {
			w.Next().Raw(item)
		}
	}
	w.Literal("]")
	for key, value := range response.Members() {
		if string(key) != "errors" {
			w.Key(string(key)).Raw(value)
		}
	}
	return w.Literal("}").Text
}
