// Package testgraph serves the subgraphs of e2e/graph, for a real router to fetch. Their data is made up, as
// docs/reference/scenarios.md describes.
package testgraph

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/validator"

	"graphquota/internal/router/model"
	"graphquota/internal/testbed"
)

// Names lists the subgraphs.
var Names = []string{"catalog", "legacy_pricing", "orders", "shipping"}

// URL is where the supergraph says that the subgraphs are, each under its name.
const URL = "http://127.0.0.1:4100"

const (
	unslicedList = 2
	longestList  = 10
	// maxValues bounds a made-up response.
	maxValues = 200_000
)

// entitySchema is what a router asks of a subgraph beyond the supergraph's own fields.
const entitySchema = `
scalar _Any
union _Entity = Product
extend type Query { _entities(representations: [_Any!]!): [_Entity]! }
`

// Supergraph returns the text of the supergraph.
func Supergraph(t testbed.T) string {
	text, err := os.ReadFile(filepath.Join(testbed.Root(t), "e2e", "graph", "supergraph.graphql"))
	testbed.Must(t, err)
	return string(text)
}

// Subgraphs answers the fetches of each subgraph at /NAME.
func Subgraphs(t testbed.T) http.Handler {
	schema, err := gqlparser.LoadSchema(&ast.Source{Input: Supergraph(t) + entitySchema})
	testbed.Must(t, err)
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{subgraph}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		data, err := resolve(schema, r.Body)
		if err != nil {
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprintf(w, `{"errors":[{"message":%s}]}`, model.Encode(err.Error()))
			return
		}
		fmt.Fprintf(w, `{"data":%s}`, data)
	})
	mux.HandleFunc("GET /shipping/carriers", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `[{"id":"0","name":"name"},{"id":"1","name":"name"}]`)
	})
	return mux
}

// resolve returns the data for a fetch, as JSON.
func resolve(schema *ast.Schema, body io.Reader) (data string, err error) {
	var fetch struct {
		Query     string
		Variables map[string]any
	}
	if err := json.NewDecoder(body).Decode(&fetch); err != nil {
		return "", err
	}
	document, problems := gqlparser.LoadQueryWithRules(schema, fetch.Query, nil)
	if len(problems) > 0 {
		return "", problems
	} else if len(document.Operations) != 1 {
		return "", fmt.Errorf("the fetch has %d operations", len(document.Operations))
	}
	operation, r := document.Operations[0], &resolver{schema: schema}
	if r.variables, err = validator.VariableValues(schema, operation, fetch.Variables); err != nil {
		return "", err
	}
	root := map[ast.Operation]*ast.Definition{ast.Query: schema.Query, ast.Mutation: schema.Mutation, ast.Subscription: schema.Subscription}
	return r.object(root[operation.Operation], operation.SelectionSet, 0), nil
}

// resolver makes up the response to one fetch. An object's index is its place in the nearest list, and so its id.
type resolver struct {
	schema    *ast.Schema
	variables map[string]any
	values    int
}

func (r *resolver) object(definition *ast.Definition, set ast.SelectionSet, index int) string {
	var members []string
	for _, s := range r.collect(nil, definition, set, map[string]bool{}) {
		value := strconv.Quote(definition.Name)
		if s.field.Name != "__typename" {
			value = r.value(s.field.Definition.Type, s, index)
		}
		members = append(members, strconv.Quote(s.field.Alias)+":"+value)
	}
	return "{" + strings.Join(members, ",") + "}"
}

func (r *resolver) value(t *ast.Type, s selected, index int) string {
	if r.values++; r.values > maxValues {
		return "null"
	}
	if t.Elem != nil {
		items := make([]string, r.length(s.field))
		for i := range items {
			items[i] = r.value(t.Elem, s, i)
		}
		return "[" + strings.Join(items, ",") + "]"
	}
	switch definition := r.schema.Types[t.NamedType]; {
	case definition.IsCompositeType():
		// An abstract type gets the first of its types in the schema.
		first := slices.MinFunc(r.schema.GetPossibleTypes(definition), func(a, b *ast.Definition) int { return a.Position.Start - b.Position.Start })
		return r.object(first, s.selections, index)
	case t.NamedType == "ID":
		return strconv.Quote(strconv.Itoa(index))
	case t.NamedType == "Int" || t.NamedType == "Float":
		return "1"
	default:
		return strconv.Quote(s.field.Name)
	}
}

func (r *resolver) length(field *ast.Field) int {
	if representations, ok := field.ArgumentMap(r.variables)["representations"].([]any); ok {
		return len(representations)
	}
	if argument := field.Arguments.ForName("first"); argument != nil {
		given, _ := argument.Value.Value(r.variables) // The document is valid.
		if asked, err := strconv.ParseFloat(fmt.Sprint(given), 64); err == nil {
			return int(min(max(asked, 0), longestList))
		}
	}
	return unslicedList
}

// selected is a field of a response, with the selections of every place that asks for it.
type selected struct {
	field      *ast.Field
	selections ast.SelectionSet
}

// collect appends the fields that a selection set asks of an object, in order, as the GraphQL
// specification's CollectFields does.
func (r *resolver) collect(fields []selected, object *ast.Definition, set ast.SelectionSet, spread map[string]bool) []selected {
	for _, selection := range set {
		switch s := selection.(type) {
		case *ast.Field:
			if !r.included(s.Directives) {
				continue
			}
			i := slices.IndexFunc(fields, func(known selected) bool { return known.field.Alias == s.Alias })
			if i < 0 {
				i, fields = len(fields), append(fields, selected{field: s})
			}
			fields[i].selections = append(fields[i].selections, s.SelectionSet...)
		case *ast.InlineFragment:
			if r.included(s.Directives) && r.applies(s.TypeCondition, object) {
				fields = r.collect(fields, object, s.SelectionSet, spread)
			}
		case *ast.FragmentSpread:
			if r.included(s.Directives) && !spread[s.Name] && r.applies(s.Definition.TypeCondition, object) {
				spread[s.Name] = true
				fields = r.collect(fields, object, s.Definition.SelectionSet, spread)
			}
		}
	}
	return fields
}

func (r *resolver) included(directives ast.DirectiveList) bool {
	for name, excludes := range map[string]bool{"skip": true, "include": false} {
		if directive := directives.ForName(name); directive != nil && directive.ArgumentMap(r.variables)["if"] == excludes {
			return false
		}
	}
	return true
}

func (r *resolver) applies(condition string, object *ast.Definition) bool {
	return condition == "" || slices.Contains(r.schema.GetPossibleTypes(r.schema.Types[condition]), object)
}
