package operation

import (
	"fmt"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
)

// List is a @listSize that the policy gives.
type List struct {
	// Size is assumedSize, and may be nil.
	Size *int64
	// Arguments is slicingArguments, and Fields is sizedFields. Each item of Fields must pass CheckSizedFields.
	Arguments, Fields []string
}

func (l List) directive() *listSize {
	size := &listSize{assumed: unset, slicing: l.Arguments, sizedText: strings.Join(l.Fields, ",")}
	if l.Size != nil {
		size.assumed = max(*l.Size, 0)
	}
	size.sized, _ = parseSizedFields(l.Fields)
	return size
}

// CheckList reports the first argument or field of a List that does not fit the field at Type.field. It
// says nothing of a coordinate that the schema lacks.
func (s *Schema) CheckList(coordinate string, l List) error {
	definition := s.field(coordinate)
	if definition == nil {
		return nil
	}
	for _, path := range l.Arguments {
		if !s.HasArgument(coordinate, path) {
			return fmt.Errorf("%s has no argument %q", coordinate, path)
		}
	}
	for _, item := range l.Fields {
		selections, err := parseFieldPath(item)
		if err == nil {
			err = checkSizedFields(definition.result, selections, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkSizedFields wants a list somewhere on each path. inList says that the path has had one.
func checkSizedFields(owner *namedType, selections ast.SelectionSet, inList bool) error {
	for _, selection := range selections {
		field, ok := selection.(*ast.Field)
		if !ok {
			return fmt.Errorf("a fragment cannot take a size; name the fields of %s", owner.name)
		}
		definition := owner.fields[field.Name]
		for _, t := range owner.possible {
			if definition == nil {
				definition = t.fields[field.Name]
			}
		}
		switch {
		case definition == nil:
			return fmt.Errorf("%s has no field %q", owner.name, field.Name)
		case len(field.SelectionSet) == 0 && !definition.list && !inList:
			return fmt.Errorf("%s.%s is not a list; name the list inside it, as in \"%[2]s { items }\"", owner.name, field.Name)
		}
		if err := checkSizedFields(definition.result, field.SelectionSet, inList || definition.list); err != nil {
			return err
		}
	}
	return nil
}
