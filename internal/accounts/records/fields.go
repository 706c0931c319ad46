package records

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"graphquota/internal/accounts/input"
	"graphquota/internal/policy"
	"graphquota/internal/policy/yamltree"
)

// Form reads records from a request or a file. A Manager finds the faults that are not of form.
var Form = &input.Form[Record]{
	List: "accounts", Most: MaxRecords, Nested: []string{"claims", "keys"},
	Fields: map[string]input.Field[Record]{
		"account":          input.Name(func(r *Record) *string { return &r.Account }),
		"tier":             input.Text(func(r *Record) *string { return &r.Tier }),
		"reason":           input.Text(func(r *Record) *string { return &r.Reason }),
		"claims":           readClaims,
		"keys":             readKeys,
		"updated":          input.Ignored[Record],
		"calendar_changed": input.Ignored[Record],
	},
}

var keyForm = &input.Form[Key]{Fields: map[string]input.Field[Key]{
	"name":   input.Text(func(k *Key) *string { return &k.Name }),
	"sha256": input.Text(func(k *Key) *string { return &k.SHA256 }),
}}

// readKeys takes a list of keys. For the columns of a CSV file it also takes one key (keys.name and
// keys.sha256), numbered keys (keys.0.name), and hashes under their names (keys.ci).
func readKeys(r *Record, name string, value *yamltree.Node, fault input.Report) {
	read := func(path string, key *yamltree.Node) {
		if key.Kind != yamltree.Map {
			fault(path, `must be an object, such as {"name": "ci", "sha256": "9f86..."}`)
			return
		}
		r.Keys = append(r.Keys, keyForm.Read(key, func(field, format string, args ...any) { fault(path+"."+field, format, args...) }))
	}
	switch {
	case value.Kind == yamltree.Scalar:
		fault(name, `must be a list, such as [{"name": "ci", "sha256": "9f86..."}]; in a CSV file, name the column keys.ci`)
	case value.Get("name") != nil || value.Get("sha256") != nil:
		read(name, value)
	default:
		for i, key := range value.Items {
			read(input.ItemField(name, i), key)
		}
		for _, entry := range value.Entries {
			if entry.Value.Kind == yamltree.Scalar {
				r.Keys = append(r.Keys, Key{entry.Key.Text, entry.Value.Text})
			} else {
				read(fmt.Sprintf("%s.%.64s", name, entry.Key.Text), entry.Value)
			}
		}
	}
}

func readClaims(r *Record, name string, value *yamltree.Node, fault input.Report) {
	if value.Kind != yamltree.Map {
		fault(name, `must be an object, such as {"billing_day": 15}; in a CSV file, name the column claims.billing_day`)
		return
	}
	r.Claims = claimJSON(name, value, fault)
}

var (
	plainDecimal = regexp.MustCompile(`^-?(0|[1-9][0-9]*)\.[0-9]*[1-9][0-9]*$`)
	// rounded is how a spreadsheet writes a long number, of which it has dropped the last digits.
	rounded = regexp.MustCompile(`^[0-9]\.[0-9]{2,}E\+[0-9]+$`)
)

// claimJSON gives a value one spelling. It returns nil for null, which stands for a claim that is left out.
func claimJSON(path string, value *yamltree.Node, fault input.Report) json.RawMessage {
	switch {
	case value.Blank:
		fault(path, "has no value; give it one, or remove it")
		return nil
	case value.Kind == yamltree.Null:
		return nil
	case value.Kind == yamltree.List:
		items := []json.RawMessage{}
		for _, item := range value.Items {
			items = append(items, claimJSON(path, item, fault))
		}
		return marshal(items)
	case value.Kind == yamltree.Map:
		members := map[string]json.RawMessage{}
		for _, entry := range value.Entries {
			if member := claimJSON(fmt.Sprintf("%s.%.64s", path, entry.Key.Text), entry.Value, fault); member != nil {
				members[entry.Key.Text] = member
			}
		}
		return marshal(members)
	case value.Bool:
		return marshal(strings.EqualFold(value.Text, "true"))
	case value.Number && rounded.MatchString(value.Text):
		fault(path, "%.64s may be a number that a spreadsheet has rounded; write all its digits", value.Text)
		return nil
	case !value.Number:
		return marshal(value.Text)
	}
	// A number with a plus sign is as likely a telephone's, and one with a leading zero a code.
	if whole := policy.WholeNumber(value.Text); whole != nil && value.Text[0] != '+' {
		return json.RawMessage(whole.String())
	}
	// 250.000 stays text, which no limit takes, since it may mean 250 or 250000.
	if plainDecimal.MatchString(value.Text) {
		return json.RawMessage(value.Text)
	}
	return marshal(value.Text)
}

func marshal[Value string | bool | []json.RawMessage | map[string]json.RawMessage](value Value) json.RawMessage {
	data, _ := json.Marshal(value) // Its parts are valid JSON.
	return data
}

// PatchForm reads a Patch from a request.
var PatchForm = &input.Form[Patch]{Fields: patchFields()}

func patchFields() map[string]input.Field[Patch] {
	fields := map[string]input.Field[Patch]{"remove": readRemovals}
	for name, read := range Form.Fields {
		fields[name] = func(p *Patch, name string, value *yamltree.Node, fault input.Report) {
			read(&p.Record, name, value, fault)
		}
	}
	return fields
}

func readRemovals(p *Patch, name string, value *yamltree.Node, fault input.Report) {
	if value.Kind != yamltree.List {
		fault(name, `must be a list, such as ["keys.ci"]`)
	}
	for _, item := range value.Items {
		p.Remove = append(p.Remove, item.Text)
	}
}

// ParseClaims reads claims that are written as NAME=VALUE. Each value is read as a cell of a CSV file is.
func ParseClaims(pairs []string) (json.RawMessage, error) {
	var problems input.InvalidError
	claims := map[string]json.RawMessage{}
	for _, pair := range pairs {
		name, text, _ := strings.Cut(pair, "=")
		switch value, err := input.ParseValue(text); {
		case name == "" || text == "" || claims[name] != nil:
			return nil, fmt.Errorf("%.64q must be NAME=VALUE, and each name must come once", pair)
		case err != nil:
			problems.Add(name, "%v", err)
		default:
			claims[name] = claimJSON(name, value, problems.Add)
		}
	}
	return marshal(claims), problems.OrNil()
}
