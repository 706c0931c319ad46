package intake

import (
	"bytes"
	"strings"
	"unicode"

	"graphquota/internal/graphql"
	"graphquota/internal/graphql/jsonscan"
)

// Operation is one operation of a request. Its ID is the persisted id or hash that it came with, if any.
type Operation struct {
	graphql.Request
	// Object is the JSON object that it was read from, or nil.
	Object jsonscan.Value
	// hasOwnID is true if an id stands outside the extensions.
	hasOwnID bool
}

// HasText reports whether the document came with the operation.
func (o *Operation) HasText() bool { return o.Text != nil || o.Quoted != nil }

func (o *Operation) exists() bool { return o.HasText() || o.ID != nil }

// members holds the members of a request object, or the parameters of a URL, that servers read.
type members struct {
	query, name, variables, extensions jsonscan.Value
	// id is whichever of the names for a persisted document was used.
	id jsonscan.Value
}

func (m *members) any() bool {
	return m.query != nil || m.name != nil || m.variables != nil || m.extensions != nil || m.id != nil
}

// set refuses a member that comes twice, and any other spelling of one that some server takes for it.
func (m *members) set(key []byte, value jsonscan.Value) error {
	var member *jsonscan.Value
	switch string(key) {
	case "query":
		member = &m.query
	case "operationName":
		member = &m.name
	case "variables":
		member = &m.variables
	case "extensions":
		member = &m.extensions
	case "id", "documentId", "doc_id", "queryId", "operationId":
		member = &m.id
	default:
		if like := memberLike(key); like != "" {
			return badRequest("Some GraphQL servers take %.40q for a member of the request, and others do not. Leave it out, or spell it as the standard does.", key)
		}
		return nil
	}
	if *member != nil {
		return badRequest("The request has %.40q twice, or two persisted ids. Send one.", key)
	}
	if *member = value; value == nil {
		*member = jsonscan.Value{} // An empty parameter has been given too.
	}
	return nil
}

// memberLike returns the member that a key may be taken for, in lower case, or "". Go's decoder folds letter
// case, Rails reads variables[n] and _json, and frameworks rename operation_name.
func memberLike(key []byte) string {
	if string(key) == "_json" {
		return "operations"
	}
	key, _, _ = bytes.Cut(bytes.TrimLeft(key, "[] "), []byte("["))
	plain := strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, string(key))
	switch plain {
	case "query", "operationname", "variables", "extensions", "operations", "documentid", "docid", "queryid", "operationid":
		return plain
	}
	if strings.EqualFold(string(key), "id") {
		return "id"
	}
	return ""
}

// carries reports whether a key may bring an operation. A bare id is too common in other APIs to count.
func carries(key []byte) bool {
	like := memberLike(key)
	return like != "" && like != "id" && like != "operationname" && like != "variables"
}

// ReadOperation reads one request object, which is valid JSON.
func ReadOperation(meter graphql.Meter, object jsonscan.Value) (Operation, error) {
	if object.Kind() != jsonscan.Object {
		return Operation{}, badRequest("A GraphQL request must be a JSON object.")
	}
	var m members
	s := jsonscan.Scan(object)
	for key := range s.Members() {
		value := s.Value()
		if err := m.set(key, value); err != nil {
			return Operation{}, err
		}
		// Older versions of gqlgen add these to the request's own, so they could name another caller.
		if bytes.EqualFold(key, []byte("headers")) && value.Kind() == jsonscan.Object && len(value) > len("{}") {
			return Operation{}, badRequest("A request cannot bring headers in its body. Send them as headers.")
		}
	}
	if s.Err() != nil {
		return Operation{}, badRequest("The request is nested too deeply.")
	}
	operation, err := m.operation(meter)
	operation.Object = object
	return operation, err
}

func (m *members) operation(meter graphql.Meter) (o Operation, err error) {
	// PHP writes an empty object as a list. Whatever a server makes of these, they hold no variable.
	if string(m.variables) == "[]" || string(m.variables) == `""` {
		m.variables = nil
	}
	is := func(value jsonscan.Value, kind jsonscan.Kind) bool { return !value.Present() || value.Kind() == kind }
	if !is(m.query, jsonscan.String) || !is(m.name, jsonscan.String) || !is(m.variables, jsonscan.Object) || !is(m.extensions, jsonscan.Object) {
		return o, badRequest("query and operationName must be strings, and variables and extensions must be objects.")
	}
	for _, value := range []jsonscan.Value{m.variables, m.extensions} {
		if err := checkKeys(meter, value); err != nil {
			return o, err
		}
	}
	o.Request = graphql.Request{Name: m.name.Bytes(), Variables: m.variables, Extensions: m.extensions}
	// Servers take an empty text for none, and go by the id.
	if len(m.query) > len(`""`) && m.query.Present() {
		o.Quoted = m.query
	}
	if err := checkQuotedDocument(meter, o.Quoted); err != nil {
		return o, err
	}
	o.hasOwnID = m.id.Present()
	o.ID, err = m.persistedID()
	return o, err
}

// persistedID returns the one id that the request names, or nil.
func (m *members) persistedID() ([]byte, error) {
	ids := []jsonscan.Value{m.id}
	for key, value := range m.extensions.Members() {
		switch like := memberLike(key); {
		case bytes.EqualFold(key, []byte("persistedQuery")):
			for key, value := range value.Members() {
				if !bytes.EqualFold(key, []byte("version")) {
					ids = append(ids, value)
				}
			}
		case like == "operationid" || like == "documentid":
			ids = append(ids, value)
		}
	}
	var id []byte
	for _, value := range ids {
		text := []byte(value)
		if value.Kind() == jsonscan.String {
			text = value.Bytes()
		}
		switch {
		case !value.Present() || len(text) == 0:
		case id != nil && !bytes.Equal(id, text):
			return nil, badRequest("The request names two persisted documents. Send one.")
		default:
			id = text
		}
	}
	return id, nil
}

// DisownOperationID is for an operation that joins a stream of graphql-sse, whose client names it in
// extensions.operationId. That is no persisted id if it comes with a text and no other id, and lacks the slash
// that graphql-ruby's ids have.
func (o *Operation) DisownOperationID() {
	if !o.HasText() || bytes.IndexByte(o.ID, '/') >= 0 || o.hasOwnID {
		return
	}
	for key := range o.Extensions.Members() {
		if like := memberLike(key); bytes.EqualFold(key, []byte("persistedQuery")) || like == "documentid" || like == "operationid" && string(key) != "operationId" {
			return
		}
	}
	o.ID = nil
}

// checkKeys refuses an object, at any depth, that has a key twice. Some readers keep the first value, and
// others the last.
func checkKeys(meter graphql.Meter, value jsonscan.Value) error {
	if len(value) <= len("{}") || !value.Present() {
		return nil
	}
	if err := meter.Spend(4 * jsonscan.ScanSteps(value)); err != nil {
		return err
	}
	s := jsonscan.Scan(value)
	if key, found := repeatedKey(&s); found {
		return badRequest("An object in the request has the key %.40q twice.", key)
	} else if s.Err() != nil {
		return badRequest("The request is nested too deeply.")
	}
	return nil
}

func repeatedKey(s *jsonscan.Scanner) (string, bool) {
	switch s.Kind() {
	case jsonscan.Object:
		seen := map[string]bool{}
		for key := range s.Members() {
			if seen[string(key)] {
				return string(key), true
			}
			seen[string(key)] = true
			if key, found := repeatedKey(s); found {
				return key, true
			}
		}
	case jsonscan.Array:
		for range s.Elements() {
			if key, found := repeatedKey(s); found {
				return key, true
			}
		}
	default:
	}
	return "", false
}
