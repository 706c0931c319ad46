package grants

import (
	"cmp"
	"fmt"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"graphquota/internal/policy/yamltree"
)

// Decode reads one grant from JSON. It finds the faults of form, and a Manager finds the others.
func Decode(body []byte) (Grant, error) {
	root, err := File{Data: body}.parse(func(*yamltree.Node) {})
	if err != nil {
		return Grant{}, err
	}
	var problems InvalidError
	g := readGrant(root, problems.add)
	for i := range problems.Problems {
		problems.Problems[i].locate(root, problems.Problems[i].Field)
	}
	return g, problems.orNil()
}

// File is a list of grants, or an object that has the list under "grants". JSON and YAML are parsed
// into the same tree, so a value means the same in both.
type File struct {
	Data []byte
	YAML bool
}

// Grants reads the file. It finds the faults of form, and a Manager finds the others.
func (f File) Grants() ([]Grant, error) {
	var problems InvalidError
	list := []Grant{}
	err := f.each(func(entry *yamltree.Node) {
		if len(list) <= MaxGrants {
			list = append(list, readGrant(entry, problems.in(len(list))))
		}
	})
	switch {
	case err != nil:
		return nil, err
	case len(list) > MaxGrants:
		return nil, Invalid("grants", "has more than %d entries", MaxGrants)
	}
	f.Locate(problems.Problems)
	return list, problems.orNil()
}

// Locate gives its line in the file to each problem with one of the file's grants.
func (f File) Locate(problems []Problem) {
	if len(problems) == 0 {
		return
	}
	position := 0
	_ = f.each(func(entry *yamltree.Node) { // A file that cannot be parsed has no such problems.
		prefix := entryField(position)
		for i := range problems {
			if field, own := strings.CutPrefix(problems[i].Field, prefix); own {
				problems[i].locate(entry, field)
			}
		}
		position++
	})
}

// locate takes the line of a field of a grant, or that of the grant if it lacks the field.
func (p *Problem) locate(grant *yamltree.Node, field string) {
	name, rule, _ := strings.Cut(field, ".")
	p.Line = cmp.Or(grant.Entry(name, rule).Key, grant.Entry(name).Key, grant).Line
}

func (f File) each(visit func(entry *yamltree.Node)) error {
	list, err := f.parse(visit)
	if err != nil {
		return err
	}
	for _, entry := range list.Entries {
		if entry.Key.Text != "grants" {
			return invalidAt(entry.Key, fmt.Sprintf("%.64s", entry.Key.Text), `is not a known field; give a list of grants, or {"grants": [...]}`)
		}
	}
	if list = cmp.Or(list.Get("grants"), list); list.Kind != yamltree.List {
		return invalidAt(list, "grants", "must be a list; write [] for no grants")
	}
	for _, entry := range list.Items {
		visit(entry)
	}
	return nil
}

// parse gives the entries of a JSON list to visit, and leaves those of a YAML list in the tree.
func (f File) parse(visit func(entry *yamltree.Node)) (*yamltree.Node, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), f.Data)
	if err != nil {
		return nil, Invalid("body", "%v", err)
	}
	var root *yamltree.Node
	var faults []yamltree.Fault
	if f.YAML {
		root, faults = yamltree.ParseUpTo(data, 32*MaxGrants)
	} else {
		root, faults = yamltree.ParseJSON(data, visit)
	}
	var problems InvalidError
	for _, fault := range faults {
		problems.append(Problem{Field: "body", Message: fault.Message + "; " + fault.Remedy, Line: fault.Line})
	}
	if faults == nil && root.Kind == yamltree.Null {
		return nil, invalidAt(root, "body", "is empty")
	}
	return root, problems.orNil()
}

// readGrant takes null for a field that is left out, as databases export it.
func readGrant(object *yamltree.Node, fault report) (g Grant) {
	if object.Kind != yamltree.Map {
		fault("body", "must be an object")
	}
	for _, entry := range object.Entries {
		name, value := entry.Key.Text, entry.Value
		read, known := fields[name]
		switch {
		case !known:
			fault(fmt.Sprintf("%.64s", name), "%s", unknownField(name))
		case value.Blank:
			fault(name, "has no value; give it one, or remove it")
		case value.Kind != yamltree.Null:
			read(&g, name, value, fault)
		}
	}
	return g
}
