package operation

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/formatter"
)

// Client makes, from a document in a client's source files, the one that Relay or Apollo Client sends.
// It is only for pricing those files. A request is priced as it is, since the router runs all of it.
type Client struct {
	// Schema may be nil.
	Schema *Schema
	// Extensions holds, as Type.field, the fields that the client's files define. Relay does not send
	// those that the schema lacks.
	Extensions map[string]bool
}

// Sent applies the arguments of fragments, removes what is resolved in the client, and adds the
// pageInfo of a connection. A document with none of those is returned as it is.
func (c Client) Sent(text []byte) ([]byte, error) {
	b := unmetered()
	source, err := parseDocument(b, text)
	if err != nil {
		return nil, err
	}
	if c.Schema == nil {
		c.Schema, c.Extensions = emptySchema(), nil
	}
	s := &sender{Client: c, source: source, names: map[string]string{}}
	sent := &ast.QueryDocument{}
	for _, operation := range source.operations {
		operation.SelectionSet = s.selections(operation.SelectionSet, s.Schema.roots[Kind(operation.Operation)], nil)
		sent.Operations = append(sent.Operations, operation)
	}
	for i := 0; i < len(s.copies) && s.err == nil; i++ {
		wanted := s.copies[i]
		sent.Fragments = append(sent.Fragments, &ast.FragmentDefinition{
			Name: wanted.name, TypeCondition: wanted.of.TypeCondition,
			SelectionSet: s.selections(wanted.of.SelectionSet, s.Schema.types[wanted.of.TypeCondition], wanted.arguments),
		})
	}
	if s.err != nil || !s.changed {
		return text, s.err
	}
	var out bytes.Buffer
	formatter.NewFormatter(&out, formatter.WithIndent("")).FormatQueryDocument(sent)
	return out.Bytes(), nil
}

type sender struct {
	Client
	source *document
	// copies lists the fragments to send: one for each set of arguments that a fragment is spread with.
	// names finds them by the fragment's name and those arguments.
	copies []fragmentCopy
	names  map[string]string
	// size counts what has been made, since arguments can multiply fragments without end.
	size    int
	changed bool
	err     error
}

type fragmentCopy struct {
	name      string
	of        *ast.FragmentDefinition
	arguments fragmentArguments
}

// fragmentArguments holds the values of a fragment's arguments. Any other variable is the operation's.
type fragmentArguments map[string]*ast.Value

var (
	notGiven           = &ast.Value{Kind: ast.NullValue, Raw: "null"}
	errTooManyVariants = errors.New("the arguments of its fragments make the document too large")
)

func (s *sender) grow(size int) {
	if s.size += size; s.size > MaxBytes {
		s.err = cmp.Or(s.err, errTooManyVariants)
	}
}

// selections copies a selection set of a type, which is nil if it is not known.
func (s *sender) selections(set ast.SelectionSet, owner *namedType, in fragmentArguments) (sent ast.SelectionSet) {
	s.grow(len(set))
	for _, selection := range set {
		switch selection := selection.(type) {
		case *ast.Field:
			if directives, kept := s.directives(selection.Directives, in); kept && !s.isExtension(owner, selection.Name) {
				sent = append(sent, s.field(selection, directives, owner, in))
			}
		case *ast.InlineFragment:
			if directives, kept := s.directives(selection.Directives, in); kept {
				inner := s.selections(selection.SelectionSet, cmp.Or(s.Schema.types[selection.TypeCondition], owner), in)
				sent = append(sent, &ast.InlineFragment{TypeCondition: selection.TypeCondition, Directives: directives, SelectionSet: inner})
			}
		case *ast.FragmentSpread:
			fragment := s.source.fragments[selection.Name]
			if fragment == nil {
				s.err = cmp.Or(s.err, fmt.Errorf("the fragment %q is not defined", selection.Name))
			} else if directives, kept := s.directives(slices.Concat(selection.Directives, fragment.Directives.ForNames("client")), in); kept {
				sent = append(sent, &ast.FragmentSpread{Name: s.copyOf(fragment, selection, in), Directives: directives})
			}
		}
	}
	if sent == nil && len(set) > 0 {
		return ast.SelectionSet{&ast.Field{Name: "__typename"}}
	}
	return sent
}

func (s *sender) isExtension(owner *namedType, name string) bool {
	local := owner != nil && owner.fields[name] == nil && s.Extensions[owner.name+"."+name]
	s.changed = s.changed || local
	return local
}

func (s *sender) field(field *ast.Field, directives ast.DirectiveList, owner *namedType, in fragmentArguments) *ast.Field {
	var result *namedType
	if owner != nil && owner.fields[field.Name] != nil {
		result = owner.fields[field.Name].result
	}
	sent := &ast.Field{
		Alias: field.Alias, Name: field.Name, Arguments: s.arguments(field.Arguments, in), Directives: directives,
		SelectionSet: s.selections(field.SelectionSet, result, in),
	}
	if directives.ForName("connection") != nil && selects(field.SelectionSet, "edges") && !selects(field.SelectionSet, "pageInfo") {
		pageInfo := &ast.Field{Name: "pageInfo", SelectionSet: ast.SelectionSet{&ast.Field{Name: "endCursor"}, &ast.Field{Name: "hasNextPage"}}}
		sent.SelectionSet, s.changed = append(sent.SelectionSet, pageInfo), true
	}
	return sent
}

func selects(set ast.SelectionSet, name string) bool {
	return slices.ContainsFunc(set, func(selection ast.Selection) bool {
		field, ok := selection.(*ast.Field)
		return ok && field.Name == name
	})
}

// directives copies those of a selection, and says whether the selection is sent at all. A condition
// that a fragment's argument decides is settled here, as Relay's compiler settles it.
func (s *sender) directives(list ast.DirectiveList, in fragmentArguments) (sent ast.DirectiveList, kept bool) {
	for _, directive := range list {
		condition := argumentOf(directive, "if")
		settled := (directive.Name == "skip" || directive.Name == "include") && condition != nil &&
			condition.Kind == ast.Variable && in[condition.Raw] != nil && in[condition.Raw].Kind == ast.BooleanValue
		switch {
		case directive.Name == "client", settled && (in[condition.Raw].Raw == "true") == (directive.Name == "skip"):
			s.changed = true
			return nil, false
		case !settled && directive.Name != "arguments":
			sent = append(sent, &ast.Directive{Name: directive.Name, Arguments: s.arguments(directive.Arguments, in)})
		}
	}
	return sent, true
}

// arguments leaves out one whose value is a fragment's argument that was not given.
func (s *sender) arguments(list ast.ArgumentList, in fragmentArguments) (sent ast.ArgumentList) {
	for _, argument := range list {
		if value := s.value(argument.Value, in); value != notGiven {
			sent = append(sent, &ast.Argument{Name: argument.Name, Value: value})
		}
	}
	return sent
}

// value copies a value, with the fragment's arguments in place of their names.
func (s *sender) value(value *ast.Value, in fragmentArguments) *ast.Value {
	if value.Kind == ast.Variable && in[value.Raw] != nil {
		value, in = in[value.Raw], nil
	}
	if s.grow(1 + len(value.Raw)); s.err != nil || value == notGiven {
		return notGiven
	}
	sent := &ast.Value{Kind: value.Kind, Raw: value.Raw}
	for _, child := range value.Children {
		sent.Children = append(sent.Children, &ast.ChildValue{Name: child.Name, Value: s.value(child.Value, in)})
	}
	return sent
}

// copyOf returns the name of the fragment's copy for the arguments of a spread.
func (s *sender) copyOf(fragment *ast.FragmentDefinition, spread *ast.FragmentSpread, in fragmentArguments) string {
	arguments, key := fragmentArguments{}, []string{fragment.Name}
	given := spread.Directives.ForName("arguments")
	for _, declared := range fragment.Directives.ForNames("argumentDefinitions") {
		for _, argument := range declared.Arguments {
			if argument.Value.Children.ForName("provider") != nil {
				continue // The client sends a provided value as a variable.
			}
			value := cmp.Or(argumentOf(given, argument.Name), argument.Value.Children.ForName("defaultValue"), notGiven)
			arguments[argument.Name] = s.value(value, in)
			key, s.changed = append(key, arguments[argument.Name].String()), true
		}
	}
	if given != nil {
		for _, argument := range given.Arguments {
			if arguments[argument.Name] == nil {
				s.err = cmp.Or(s.err, fmt.Errorf("the fragment %q has no argument %q in its @argumentDefinitions", fragment.Name, argument.Name))
			}
		}
	}
	variant := strings.Join(key, " ")
	if s.names[variant] == "" {
		s.names[variant] = fmt.Sprintf("%s_%d", fragment.Name, len(s.copies))
		s.copies = append(s.copies, fragmentCopy{s.names[variant], fragment, arguments})
	}
	return s.names[variant]
}
