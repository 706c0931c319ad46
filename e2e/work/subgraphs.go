package work

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"net/http"
	"slices"
	"sync"

	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/validator"
)

// entitySchema is what a router asks of a subgraph beyond the supergraph's own fields.
const entitySchema = `
scalar _Any
union _Entity = Item | Brand | Draft
extend type Query { _entities(representations: [_Any!]!): [_Entity]! }
`

const (
	// usualSize is the length of a list that nothing slices, and the policy's list_size.
	usualSize = 2
	// mutationWork is the work of a mutation's root field, besides its objects.
	mutationWork = 10
)

// jsonObject is an object of a request or a response, whose members can be any JSON.
type jsonObject = map[string]any

// subgraphs answers the fetches of every subgraph, and counts the objects that it builds for each operation.
type subgraphs struct {
	schema *ast.Schema
	mu     sync.Mutex
	// done is keyed by the value of OperationHeader.
	done map[string]done
}

// done is what the subgraphs did for one operation.
type done struct {
	work    int
	fetches []string
}

func (s *subgraphs) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var fetch request
	e := execution{schema: s.schema}
	var data jsonObject
	err := json.NewDecoder(r.Body).Decode(&fetch)
	if err == nil {
		data, err = e.run(fetch)
	}
	response := jsonObject{"data": data}
	if err != nil || e.failed {
		response["errors"] = []jsonObject{{"message": fmt.Sprint("the fetch failed: ", err)}}
	}
	s.mu.Lock()
	operation := r.Header.Get(OperationHeader)
	before := s.done[operation]
	s.done[operation] = done{before.work + e.work, append(before.fetches, fmt.Sprintf("%d for %s", e.work, fetch.Query))}
	s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(response) // The router reports a response that is cut short.
}

func (s *subgraphs) doneFor(operation string) done {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.done[operation]
}

// execution runs one fetch. It leaves the propagation of nulls to the router.
type execution struct {
	schema    *ast.Schema
	variables jsonObject
	work      int
	failed    bool
}

// object is a value of an object type. All that it holds follows from its id.
type object struct {
	*ast.Definition
	id uint32
	// pageSize is the size that the field which returned it was given.
	pageSize int
}

func (e *execution) run(fetch request) (jsonObject, error) {
	document, problems := gqlparser.LoadQueryWithRules(e.schema, fetch.Query, nil)
	if problems != nil {
		return nil, problems
	}
	operation, root := document.Operations[0], e.schema.Query
	var err error
	if e.variables, err = validator.VariableValues(e.schema, operation, fetch.Variables); err != nil {
		return nil, err
	}
	if operation.Operation == ast.Mutation {
		root = e.schema.Mutation
	}
	return e.object(object{Definition: root}, operation.SelectionSet), nil
}

func (e *execution) object(o object, selections ast.SelectionSet) jsonObject {
	fields, result := map[string][]*ast.Field{}, jsonObject{}
	e.collect(o, selections, fields)
	for key, same := range fields {
		var inner ast.SelectionSet
		for _, field := range same {
			inner = append(inner, field.SelectionSet...)
		}
		result[key] = e.field(o, same[0], inner)
	}
	return result
}

// collect groups the fields that apply to an object by their response keys.
func (e *execution) collect(o object, selections ast.SelectionSet, fields map[string][]*ast.Field) {
	applies := func(condition string) bool {
		return condition == "" || condition == o.Name || slices.Contains(e.schema.PossibleTypes[condition], o.Definition)
	}
	for _, selection := range selections {
		switch s := selection.(type) {
		case *ast.Field:
			if e.runs(s.Directives) {
				fields[s.Alias] = append(fields[s.Alias], s)
			}
		case *ast.InlineFragment:
			if e.runs(s.Directives) && applies(s.TypeCondition) {
				e.collect(o, s.SelectionSet, fields)
			}
		case *ast.FragmentSpread:
			if e.runs(s.Directives) && applies(s.Definition.TypeCondition) {
				e.collect(o, s.Definition.SelectionSet, fields)
			}
		}
	}
}

func (e *execution) runs(directives ast.DirectiveList) bool {
	return !slices.ContainsFunc(directives, func(d *ast.Directive) bool {
		return (d.Name == "skip" || d.Name == "include") && d.ArgumentMap(e.variables)["if"] == (d.Name == "skip")
	})
}

func (e *execution) field(parent object, field *ast.Field, selections ast.SelectionSet) any {
	arguments := field.ArgumentMap(e.variables)
	id := hash(parent.id, field.Name, arguments["id"])
	switch field.Name {
	case "__typename":
		return parent.Name
	case "_entities":
		return e.entities(arguments["representations"].([]any), selections)
	case "id":
		return fmt.Sprint(parent.id)
	case "stars", "rank":
		return 1
	case "failing":
		e.failed = true
		return nil
	case "name", "sku":
		// A null sku breaks the schema's promise, and comes without an error.
		if id%4 == 0 {
			return nil
		}
		return field.Name
	}
	if parent.Definition == e.schema.Mutation {
		e.work += mutationWork
	}

	size := usualSize
	if field.Name == "edges" || field.Name == "nodes" {
		size = parent.pageSize
	}
	_, _ = fmt.Sscan(fmt.Sprint(arguments["first"]), &size) // Without a number, the size stays.
	inputs, hasInputs := arguments["ids"].([]any)
	if hasInputs {
		size = len(inputs)
	}
	if field.Name == "rejected" {
		size = 0
	}
	result := field.Definition.Type
	if result.Elem == nil {
		// Each input is an object to look up, of which the result is one.
		e.work += max(len(inputs)-1, 0)
		return e.build(result, id, size, selections)
	}
	length := size
	if id%3 == 0 {
		length /= 2
	}
	if hasInputs {
		e.work += size - length
	}
	items := make([]any, length)
	for i := range items {
		items[i] = e.build(result.Elem, hash(id, i), 0, selections)
	}
	return items
}

// build makes one object of a type, or now and then finds none.
func (e *execution) build(t *ast.Type, id uint32, pageSize int, selections ast.SelectionSet) jsonObject {
	if !t.NonNull && id%11 == 0 {
		return nil
	}
	e.work++
	possible := e.schema.PossibleTypes[t.Name()]
	return e.object(object{possible[int(id>>8)%len(possible)], id, pageSize}, selections)
}

// entities counts no work for an entity itself, which another subgraph has built. It finds some missing.
func (e *execution) entities(representations []any, selections ast.SelectionSet) []jsonObject {
	entities := make([]jsonObject, len(representations))
	for i, representation := range representations {
		var id uint32
		key, _ := representation.(jsonObject) // Odd aliases make Hive Router send other values.
		if _, err := fmt.Sscan(fmt.Sprint(key["id"]), &id); err == nil && id%7 != 0 {
			t := cmp.Or(e.schema.Types[fmt.Sprint(key["__typename"])], e.schema.Types["Item"])
			entities[i] = e.object(object{Definition: t, id: id}, selections)
		}
	}
	return entities
}

func hash(parts ...any) uint32 { return crc32.ChecksumIEEE(fmt.Append(nil, parts...)) }
