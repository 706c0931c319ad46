package console

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"graphquota/internal/graphql"
	"graphquota/internal/graphql/operation"
)

// excerptWidth is how many characters are shown on each side of a mistake.
const excerptWidth = 60

// mistake is why an operation has no price. Line is zero if it has no one place.
type mistake struct {
	In, Message   string
	Line, Column  int
	Before, After string
}

// startsAsJSON matches the body of an HTTP request. No GraphQL document begins so.
var startsAsJSON = regexp.MustCompile(`^\s*(\[|\{\s*")`)

// request reads the form. A pasted JSON request is first taken apart into the form's fields.
func (p *pricePage) request() (request graphql.Request, m *mistake) {
	p.Query = strings.TrimPrefix(p.Query, "\ufeff")
	if strings.TrimSpace(p.Query) == "" {
		return request, &mistake{Message: "Paste a GraphQL operation first."}
	}
	if startsAsJSON.MatchString(p.Query) {
		if request.ID, m = p.unpack(); m != nil {
			return request, m
		}
	}
	if request.ID == nil {
		request.Text = []byte(p.Query)
	}
	if p.Name != "" {
		request.Name = []byte(p.Name)
	}
	if variables := strings.TrimSpace(p.Variables); variables != "" {
		request.Variables = []byte(variables)
		m = readJSON(p.Variables, "variables", new(map[string]json.RawMessage), `The variables must be a JSON object, such as {"first": 10}.`)
	}
	return request, m
}

// unpack moves the members of a JSON request into the form. It returns the hash of one that has no text.
func (p *pricePage) unpack() (hash []byte, m *mistake) {
	text := p.Query
	if strings.HasPrefix(strings.TrimSpace(text), "[") {
		var batch []json.RawMessage
		if m := readJSON(text, "request", &batch, ""); m != nil {
			return nil, m
		} else if len(batch) != 1 {
			return nil, &mistake{Message: fmt.Sprintf("This is a batch of %d requests. Paste one at a time: a batch costs their sum.", len(batch))}
		}
		text = string(batch[0])
	}
	var body struct {
		Query, OperationName string
		Variables            json.RawMessage
		Extensions           struct{ PersistedQuery struct{ SHA256Hash string } }
	}
	const wrongShape = `A JSON request is an object with the text of the operation in "query".`
	if m := readJSON(text, "request", &body, wrongShape); m != nil {
		return nil, m
	}
	if body.Query != "" {
		p.Query = body.Query
	} else if hash = []byte(body.Extensions.PersistedQuery.SHA256Hash); len(hash) == 0 {
		return nil, &mistake{Message: wrongShape}
	}
	p.Name = cmp.Or(body.OperationName, p.Name)
	// Some clients send the variables as a string that holds JSON.
	if variables := string(body.Variables); variables != "" && json.Unmarshal(body.Variables, &p.Variables) != nil {
		p.Variables = variables
	}
	return hash, nil
}

// readJSON says where the text is not JSON, or gives wrongShape if it is JSON of another kind.
func readJSON[Value any](text, in string, into *Value, wrongShape string) *mistake {
	err := json.Unmarshal([]byte(text), into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		before := text[:max(syntax.Offset-1, 0)]
		m := &mistake{In: in, Message: sentence(syntax.Error())}
		return m.at(text, 1+strings.Count(before, "\n"), 1+len([]rune(before[strings.LastIndexByte(before, '\n')+1:])))
	} else if err != nil {
		return &mistake{Message: wrongShape}
	}
	return nil
}

func mistakeIn(query string, problem error) *mistake {
	m := &mistake{In: "operation", Message: "The operation cannot be priced."}
	if syntax, ok := errors.AsType[*operation.SyntaxError](problem); ok {
		m.Message = sentence(syntax.Problem)
	} else if problem != nil {
		m.Message = sentence(fmt.Sprintf("%.300s", problem))
	}
	if line, column, ok := operation.Position(problem); ok {
		return m.at(query, line, column)
	}
	return m
}

// at gives a mistake its place, and the text on both sides of that.
func (m *mistake) at(text string, line, column int) *mistake {
	m.Line, m.Column = line, column
	for content := range strings.Lines(text) {
		if line--; line == 0 {
			characters := []rune(strings.TrimRight(content, "\r\n"))
			split := min(max(column-1, 0), len(characters))
			m.Before, m.After = string(characters[max(split-excerptWidth, 0):split]), string(characters[split:min(split+excerptWidth, len(characters))])
		}
	}
	return m
}
