package mirror

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"
)

// This file writes the audit log. Package audit reads it.

type operatorKey struct{}

// WithOperator returns a context whose changes are logged under an operator's name.
func WithOperator(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, operatorKey{}, name)
}

// OperatorOf returns the name that WithOperator was given, or "".
func OperatorOf(ctx context.Context) string {
	name, _ := ctx.Value(operatorKey{}).(string)
	return name
}

// Heading is what every audit entry begins with.
type Heading struct {
	Time time.Time `json:"time"`
	// Action is "remove", "reset", or the name of the kind of item that was made or changed.
	Action string `json:"action"`
	Reason string `json:"reason"`
	// By is the operator's name. It is empty in a removal that a replica has made again.
	By string `json:"by,omitempty"`
}

// Removal is the action of an entry that records a removal.
const Removal = "remove"

// NewHeading begins an entry for what the context's operator does now.
func NewHeading(ctx context.Context, now time.Time, action, reason string) Heading {
	return Heading{Stamp(now), action, reason, OperatorOf(ctx)}
}

// Stamp is the time of a change, as items and entries keep it.
func Stamp(now time.Time) time.Time { return now.UTC().Truncate(time.Millisecond) }

// entry returns the JSON of an entry about an item. replaced is the JSON of the one before it, or empty.
func (h Heading) entry(kind, body, replaced string) string {
	text := encode(&h)
	text = text[:len(text)-1] + `,"` + kind + `":` + body
	if replaced != "" {
		text += `,"replaced":{"` + kind + `":` + replaced + "}"
	}
	return text + "}"
}

// Note adds an entry that changes no item. kind is the name of the member that holds its subject.
func Note[Subject any](ctx context.Context, backend Backend, h Heading, kind string, subject *Subject) error {
	return backend.write(ctx, "", batch{writes: []write{{entry: h.entry(kind, encode(subject), "")}}})
}

// encode returns the stored form of a value, which is empty for nil.
func encode[Value any](value *Value) string {
	if value == nil {
		return ""
	}
	data, _ := json.Marshal(value) // Validation has excluded the numbers and times that JSON cannot hold.
	return string(data)
}

// StoredEntry is an entry of the audit log. A newer one has a higher version.
type StoredEntry struct {
	Version int64
	JSON    string
}

// newestOf makes one page from those of the audit log's two parts.
func newestOf(entries []StoredEntry) []StoredEntry {
	slices.SortFunc(entries, func(a, b StoredEntry) int { return cmp.Compare(b.Version, a.Version) })
	return entries[:min(len(entries), BatchSize)]
}
