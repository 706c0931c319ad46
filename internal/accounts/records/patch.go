package records

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"graphquota/internal/accounts/input"
	"graphquota/internal/graphql/jsonscan"
)

// Patch is a change to part of a record. Its tier, and each of its claims and keys, replaces the one of
// that name. The rest of the record stays.
type Patch struct {
	Record
	// Remove lists what goes: "tier", "claims.NAME" or "keys.NAME".
	Remove []string `json:"remove,omitempty"`
}

// Applied returns the record that the patch makes of another, which may be nil.
func (p *Patch) Applied(old *Record) (Record, error) {
	var problems input.InvalidError
	r := *cmp.Or(old, &Record{Account: p.Account})
	r.Keys, r.Reason = slices.Clone(r.Keys), p.Reason
	claims := membersOf(r.Claims)
	removeKey := func(name string) bool {
		before := len(r.Keys)
		r.Keys = slices.DeleteFunc(r.Keys, func(k Key) bool { return k.Name == name })
		return len(r.Keys) < before
	}
	// A misspelled name must not leave a key in force without a word.
	for _, path := range p.Remove {
		field, name, _ := strings.Cut(path, ".")
		switch {
		case path == "tier":
			r.Tier = ""
		case field == "claims" && claims[name] != nil:
			delete(claims, name)
		case field != "keys" || !removeKey(name):
			problems.Add("remove", "the record has no %.64q; name tier, claims.NAME or keys.NAME", path)
		}
	}
	for name, value := range jsonscan.Value(p.Claims).Members() {
		claims[string(name)] = json.RawMessage(value)
	}
	for _, key := range p.Keys {
		removeKey(key.Name)
	}
	r.Tier, r.Claims, r.Keys = cmp.Or(p.Tier, r.Tier), marshal(claims), append(r.Keys, p.Keys...)
	return r, problems.OrNil()
}

func membersOf(object json.RawMessage) map[string]json.RawMessage {
	members := map[string]json.RawMessage{}
	for name, value := range jsonscan.Value(object).Members() {
		members[string(name)] = json.RawMessage(value)
	}
	return members
}
