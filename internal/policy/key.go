package policy

import (
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"
)

// maxKeySize is the longest key that is stored as it is. A longer one is stored as its hash.
const maxKeySize = 200

// The marks that give a key its structure are escaped in values, so no two subjects share a key.
const keyMarks = "%|,~#"

// apiKeyMark follows the name of an API key, so that no token's id shares its count.
const apiKeyMark = "#key"

var (
	keyEscapes   = strings.NewReplacer("%", "%25", "|", "%7C", ",", "%2C", "~", "%7E", "#", "%23")
	keyUnescapes = strings.NewReplacer("%25", "%", "%7C", "|", "%2C", ",", "%7E", "~", "%23", "#")
)

// Key tells the quota's counts apart: the subject's values for `by`, joined by '|'. It is part of the
// stored format.
func (q *Quota) Key(s Subject) string { return shorten(joinValues(q.By, s)) }

func joinValues(by []Dimension, s Subject) (key string) {
	for i, d := range by {
		if value := dimensionKinds[d.Kind].value(s, d); i == 0 {
			key = value
		} else {
			key += "|" + value
		}
	}
	return key
}

func shorten(key string) string {
	if len(key) <= maxKeySize {
		return key
	}
	digest := sha256.Sum256([]byte(key))
	return "#" + base64.RawURLEncoding.EncodeToString(digest[:])
}

func escape(value string) string {
	if !strings.ContainsAny(value, keyMarks) {
		return value
	}
	return keyEscapes.Replace(value)
}

// ByValues describes the subject's count to an operator: each value of `by`, under a name such as
// account or claim:org. A value that starts with '~' stands in for one that the caller lacks. A value
// of the context is its digest, and an argument is left out.
func (q *Quota) ByValues(s Subject) map[string]string {
	values := make(map[string]string, len(q.By))
	for _, d := range q.By {
		name := d.Kind.String()
		if parameter := d.parameter(); parameter != "" {
			name += ":" + parameter
		}
		if d.Kind != ByArgument {
			values[name] = keyUnescapes.Replace(strings.TrimSuffix(dimensionKinds[d.Kind].value(s, d), apiKeyMark))
		}
	}
	return values
}

// KeepsBy reports whether the quota keeps separate counts for a kind of dimension.
func (q *Quota) KeepsBy(kind DimensionKind) bool {
	return slices.ContainsFunc(q.By, func(d Dimension) bool { return d.Kind == kind })
}

// Personal reports whether the quota tells clients apart, so that its figures are the client's own.
func (q *Quota) Personal() bool { return personal(q.By) }

func personal(by []Dimension) bool {
	return slices.ContainsFunc(by, func(d Dimension) bool { return dimensionKinds[d.Kind].personal })
}

// Lacks lists the dimensions of `by` for which an operator's look-up gives no value. It never lists
// kind, since a look-up can try all three.
func (q *Quota) Lacks(s Subject) []Dimension { return lacking(q.By, s) }

func lacking(by []Dimension, s Subject) (lacks []Dimension) {
	for _, d := range by {
		if test := dimensionKinds[d.Kind].lacking; test != nil && test(s, d) {
			lacks = append(lacks, d)
		}
	}
	return lacks
}

// dimensions lists the entries of `by` and of `fair.by`.
func (q *Quota) dimensions() []Dimension {
	if q.Fair == nil {
		return q.By
	}
	return slices.Concat(q.By, q.Fair.By)
}

// asks reports whether any of the quota's conditions or dimensions reads a topic.
func (q *Quota) asks(about topic) bool {
	asks := slices.ContainsFunc(q.dimensions(), func(d Dimension) bool { return dimensionKinds[d.Kind].about == about })
	q.WalkConditions(func(w *When) { asks = asks || w.asks(about) })
	return asks
}

// NeedsDocument reports whether the quota's conditions or dimensions ask about the operation. Its
// units may need the document even if they do not.
func (q *Quota) NeedsDocument() bool { return q.asks(aboutOperation) }

// NeedsToken reports whether the quota treats or counts callers by their id, tier, account or claims.
func (q *Quota) NeedsToken() bool { return q.asks(aboutToken) }
