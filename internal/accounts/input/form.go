// Package input reads what operators write about accounts: grants and records in a request or a file, names,
// and searches. Its errors name each faulty field.
package input

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"graphquota/internal/policy"
	"graphquota/internal/policy/yamltree"
)

// Form says how items of type T are written. JSON, YAML and CSV are parsed into the same tree, so a value
// means the same in all three.
type Form[T any] struct {
	// List is the name of a list of items, as in {"grants": [...]}, and Most bounds its length.
	List   string
	Most   int
	Fields map[string]Field[T]
	// Nested lists the fields that have members.
	Nested []string
}

// Field reads one member of an item, which is not null.
type Field[T any] func(item *T, name string, value *yamltree.Node, fault Report)

// Scalar is a field with a single value. What YAML or JSON would make of the text does not matter.
func Scalar[T, V any](parse func(string) (V, error), into func(*T) *V) Field[T] {
	return func(item *T, name string, value *yamltree.Node, fault Report) {
		var err error
		if value.Kind != yamltree.Scalar {
			fault(name, "takes a single value, not %s", value.Kind)
		} else if *into(item), err = parse(value.Text); err != nil {
			fault(name, "%v", err)
		}
	}
}

// Text is a field that is kept as it was written.
func Text[T any](into func(*T) *string) Field[T] {
	return Scalar(func(text string) (string, error) { return text, nil }, into)
}

// Name is a field that names an account or a caller.
func Name[T any](into func(*T) *string) Field[T] {
	read := Text(into)
	return func(item *T, name string, value *yamltree.Node, fault Report) {
		// Spreadsheets and data frames turn the name 123456789012 into 1.23457E+11 or 123456789012.0.
		if value.Number && strings.ContainsAny(value.Text, ".+") {
			fault(name, "%.64s may be a name that was changed into a number; if it is right, put it in quotes", value.Text)
		} else {
			read(item, name, value, fault)
		}
	}
}

// Ignored is a field that an export has, and that means nothing in input.
func Ignored[T any](*T, string, *yamltree.Node, Report) {}

// Decode reads one item from JSON. It finds the faults of form, and the item's manager finds the others.
func (f *Form[T]) Decode(body []byte) (item T, err error) {
	root, err := File{Data: body}.parse(nil, 0)
	if err != nil {
		return item, err
	}
	var problems InvalidError
	item = f.Read(root, problems.Add)
	for i := range problems.Problems {
		problems.Problems[i].locate(root, problems.Problems[i].Field)
	}
	return item, problems.OrNil()
}

// Read takes null for a field that is left out, as databases export it.
func (f *Form[T]) Read(object *yamltree.Node, fault Report) (item T) {
	if object.Kind != yamltree.Map {
		fault("body", "must be an object")
	}
	for _, entry := range object.Entries {
		name, value := entry.Key.Text, entry.Value
		read, known := f.Fields[name]
		switch {
		case !known:
			fault(fmt.Sprintf("%.64s", name), "%s", f.unknownField(name))
		case value.Blank:
			fault(name, "has no value; give it one, or remove it")
		case value.Kind != yamltree.Null:
			read(&item, name, value, fault)
		}
	}
	return item
}

func (f *Form[T]) unknownField(name string) string {
	return "is not a known field; " + policy.Suggest(name, slices.Sorted(maps.Keys(f.Fields)))
}

// List gives each well-formed item to visit, which may report further faults in it. Its error lists
// them all. It need not hold more than one item at a time.
type List[T any] func(visit func(item *T, position int, fault Report)) error

// Of returns a list of items that are in memory already.
func (f *Form[T]) Of(items []T) List[T] {
	return func(visit func(*T, int, Report)) error {
		var problems InvalidError
		for position, item := range items {
			visit(&item, position, problems.in(f.List, position))
		}
		return problems.OrNil()
	}
}

// Stream returns the list in a stream of JSON. It can be visited once.
func (f *Form[T]) Stream(r io.Reader) List[T] {
	return f.listOf(func(visit func(*yamltree.Node)) error {
		root, err := readJSON(r, visit)
		return eachItem(root, err, f.List, visit)
	})
}

// File returns the list in a file.
func (f *Form[T]) File(file File) List[T] {
	return f.listOf(func(visit func(*yamltree.Node)) error { return f.each(file, visit) })
}

func (f *Form[T]) listOf(each func(visit func(*yamltree.Node)) error) List[T] {
	return func(visit func(*T, int, Report)) error {
		var problems InvalidError
		count := 0
		err := each(func(entry *yamltree.Node) {
			if count++; count > f.Most {
				return
			}
			position, listed, before := count-1, len(problems.Problems), problems.count()
			fault := problems.in(f.List, position)
			if item := f.Read(entry, fault); problems.count() == before {
				visit(&item, position, fault)
			}
			if len(problems.Problems) > listed {
				locateIn(entry, ItemField(f.List, position), problems.Problems[listed:])
			}
		})
		switch {
		case err != nil:
			return err
		case count > f.Most:
			return Invalid(f.List, "has more than %d entries", f.Most)
		default:
			return problems.OrNil()
		}
	}
}

// All returns the list's items.
func (list List[T]) All() ([]T, error) {
	items := []T{}
	err := list(func(item *T, _ int, _ Report) { items = append(items, *item) })
	return items, err
}
