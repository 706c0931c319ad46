package admission

import (
	"crypto/sha256"
	"encoding/base64"
	"strings"

	"graphquota/internal/policy"
)

// maxKeySize is the longest key that is stored as it is. A longer one is stored as its hash.
const maxKeySize = 200

// The marks that give a key its structure are escaped in values, so no two subjects share a key.
const keyMarks = "%|,~#"

var keyEscapes = strings.NewReplacer("%", "%25", "|", "%7C", ",", "%2C", "~", "%7E", "#", "%23")

// key tells a quota's counts apart: the subject's values for `by`, joined by '|'. It is part of the
// stored format.
func (q *quota) key(s *subject) string {
	var key string
	for i, by := range q.spec.By {
		if i == 0 {
			key = s.value(by)
		} else {
			key += "|" + s.value(by)
		}
	}
	if len(key) > maxKeySize {
		digest := sha256.Sum256([]byte(key))
		return "#" + base64.RawURLEncoding.EncodeToString(digest[:])
	}
	return key
}

// value is the subject's part of a key. Those of anonymous callers begin with '~', which no token
// can produce.
func (s *subject) value(by policy.Dimension) string {
	switch by.Kind {
	case policy.ByCaller:
		if !s.caller.Authenticated() {
			return "~" + s.caller.Address
		}
		return escape(s.caller.ID)
	case policy.ByTier:
		if !s.caller.Authenticated() {
			return "~"
		}
		return escape(s.caller.Tier)
	case policy.ByIP:
		return s.caller.Address
	case policy.ByOperation:
		return escape(s.operation.Name)
	case policy.ByKind:
		return string(s.operation.Kind)
	case policy.BySubgraph:
		return escape(s.fetch.Subgraph)
	default:
		var joined []string
		for _, value := range s.caller.Claim(by.Claim) {
			joined = append(joined, escape(value))
		}
		return strings.Join(joined, ",")
	}
}

func escape(value string) string {
	if !strings.ContainsAny(value, keyMarks) {
		return value
	}
	return keyEscapes.Replace(value)
}
