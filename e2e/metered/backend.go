// Package metered has a backend that reports what it has used, and the tests of charging by outcome that every
// router and the proxy must pass. e2e/router runs the same cases through Apollo Router.
package metered

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"
)

// The places of a report, as a policy's `from` names them.
const (
	InHeader     = "{header: x-tokens-used}"
	InExtensions = "{extension: usage.tokens}"
)

//go:embed testdata/supergraph.graphql
var supergraph string

var schema = gqlparser.MustLoadSchema(&ast.Source{Input: supergraph})

// Supergraph returns the schema of a graph whose subgraphs are /chat and /users at a URL.
func Supergraph(url string) string {
	return strings.ReplaceAll(supergraph, "http://127.0.0.1:4200", url)
}

// Backend answers for either subgraph, or for the whole graph, and reports in one of the places.
func Backend(place string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // A body that is cut short is no JSON.
		isBatch := bytes.HasPrefix(body, []byte("["))
		if !isBatch {
			body = fmt.Appendf(nil, "[%s]", body)
		}
		var runs []*run
		if err := json.Unmarshal(body, &runs); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		var whole usage
		var results []string
		status := http.StatusOK
		for _, one := range runs {
			one.whole = &whole
			results, status = append(results, one.respond(place)), max(status, one.status)
		}
		if w.Header().Set("Content-Type", "application/json"); place == InHeader {
			w.Header()["X-Tokens-Used"] = whole.lines()
		}
		if w.WriteHeader(status); isBatch {
			fmt.Fprintf(w, "[%s]", strings.Join(results, ","))
		} else {
			fmt.Fprint(w, results[0])
		}
	})
}

// usage is what one response is to report.
type usage struct {
	tokens   *int64
	verbatim []string
}

func (u *usage) add(a act) {
	if a.Use != nil && u.tokens == nil {
		u.tokens = new(*a.Use)
	} else if a.Use != nil {
		*u.tokens += *a.Use
	}
	u.verbatim = append(u.verbatim, a.Report...)
}

func (u *usage) lines() []string {
	if u.tokens != nil {
		return []string{strconv.FormatInt(*u.tokens, 10)}
	}
	return u.verbatim
}

// act is the input Act of the schema.
type act struct {
	Use    *int64
	Report []string
	Wait   int
	Fail   bool
}

// arguments are those of any field.
type arguments struct {
	Act   act
	Size  int
	Input struct{ Password string }
}

// object is a part of a response's data.
type object = map[string]any

// run is one operation.
type run struct {
	Query     string
	Variables map[string]any

	own    usage
	whole  *usage
	status int
}

func (r *run) respond(place string) string {
	document, problems := gqlparser.LoadQueryWithRules(schema, r.Query, nil)
	if problems != nil {
		r.status = http.StatusBadRequest
		return `{"errors":[{"message":"The operation is invalid."}]}`
	}
	data, _ := json.Marshal(r.selectFrom(object{}, document.Operations[0].SelectionSet, false)) // Strings always encode.
	text := `{"data":` + string(data)
	if r.status != 0 {
		text = `{"data":null,"errors":[{"message":"The model has failed."}]`
	}
	if lines := r.own.lines(); place == InExtensions && lines != nil {
		text += `,"extensions":{"usage":{"tokens":` + strings.Join(lines, `,"tokens":`) + "}}"
	}
	return text + "}"
}

func (r *run) selectFrom(result object, selections ast.SelectionSet, loggedIn bool) object {
	for _, selection := range selections {
		switch node := selection.(type) {
		case *ast.InlineFragment:
			r.selectFrom(result, node.SelectionSet, loggedIn)
		case *ast.FragmentSpread:
			r.selectFrom(result, node.Definition.SelectionSet, loggedIn)
		case *ast.Field:
			if _, done := result[node.Alias]; !done && node.Directives.ForName("skip") == nil {
				result[node.Alias] = r.resolve(node, loggedIn)
			}
		}
	}
	return result
}

func (r *run) resolve(field *ast.Field, loggedIn bool) any {
	var given arguments
	text, _ := json.Marshal(field.ArgumentMap(r.Variables)) // The values have come from JSON or from the document.
	_ = json.Unmarshal(text, &given)                        // They have been validated.
	time.Sleep(time.Duration(given.Act.Wait) * time.Millisecond)
	r.own.add(given.Act)
	if r.whole.add(given.Act); given.Act.Fail {
		r.status = http.StatusInternalServerError
	}
	switch field.Name {
	case "__typename":
		return field.ObjectDefinition.Name
	case "login", "guest":
		return r.selectFrom(object{}, field.SelectionSet, field.Name == "guest" || given.Input.Password == "right")
	case "notes":
		notes := make([]object, given.Size)
		for i := range notes {
			notes[i] = r.selectFrom(object{}, field.SelectionSet, false)
		}
		return notes
	case "token":
		if !loggedIn {
			return nil
		}
	}
	return "text"
}
