package policy

import "graphquota/internal/policy/yamltree"

// brought is a value that a caller may bring. With a source, value is the default.
type brought[V any] struct {
	value V
	from  Source
}

// valueOrSource reads a value, or a mapping that names its source and its default. If the mapping may
// leave the default out, usual is not nil.
func valueOrSource[V any](noun string, plain form[V], usual *V) form[brought[V]] {
	var blank brought[V]
	fallback := setting("default", plain, func(b *brought[V]) *V { return &b.value },
		"The value for a caller whose own is missing or cannot be used.")
	if usual == nil {
		fallback = fallback.required("say what applies to a caller who has no value, as in default: 1000")
	} else {
		blank.value = *usual
	}
	sourced := mapping(noun, blank,
		setting("claim", matching(claimName), func(b *brought[V]) *string { return &b.from.Claim },
			"The claim that holds the value. A number may be a string of its digits."),
		setting("context", word, func(b *brought[V]) *string { return &b.from.Context },
			"The key of the router's context that holds the value. A number may be a string of its digits."),
		fallback,
	)
	return either(
		then(plain, func(_ value, read V) (brought[V], bool) { return brought[V]{value: read}, true }),
		yamltree.Map,
		form[brought[V]]{sourced.schema, func(v value) (brought[V], bool) {
			problems := len(v.in.problems)
			b, _ := sourced.read(v)
			known := []string{"claim", "context", "default"}
			if v.attempts("claim", known) == v.attempts("context", known) {
				v.fail(noun+" needs either claim or context", "write {claim: NAME, default: VALUE} or {context: KEY, default: VALUE}")
			}
			return b, len(v.in.problems) == problems
		}},
	)
}

// orAs follows a default in a description, if it has a source.
func orAs(s Source) string {
	if s.IsZero() {
		return ""
	}
	return " (or as " + DescribeSource(s) + " says)"
}
