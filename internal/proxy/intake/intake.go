// Package intake reads a client's HTTP request for the proxy. We do not know how the upstream reads a
// request, so one that two GraphQL servers could read differently is refused.
package intake

import (
	"bytes"
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"graphquota/internal/graphql"
	"graphquota/internal/graphql/jsonscan"
)

// Error says why a request is not passed on.
type Error struct {
	Status  int
	Message string
}

func (e *Error) Error() string { return e.Message }

func badRequest(format string, args ...any) error {
	return &Error{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

func unsupported(format string, args ...any) error {
	return &Error{http.StatusUnsupportedMediaType, fmt.Sprintf(format, args...)}
}

// Request is what a client asks the upstream to run.
type Request struct {
	// Operations is empty if the request has none.
	Operations []Operation
	// IsBatch is true if the body is a list, even of one operation.
	IsBatch bool
}

// Format is the kind of a request's body.
type Format uint8

// The formats. Other is any that does not hold operations as we read them.
const (
	Other Format = iota
	JSON
	Document
	Multipart
)

// Head is what stands before a request's body.
type Head struct {
	Format Format
	// Boundary is that of a Multipart body.
	Boundary string
	Gzip     bool

	method, contentType string
	// inURL holds the GraphQL parameters of the URL. carriesInURL is true if they may be an operation.
	inURL        members
	carriesInURL bool
	// problem is why the head is ambiguous. That matters only if the request is read for its operations.
	problem error
}

// ReadHead fails only for what is refused on every path.
func ReadHead(r *http.Request) (Head, error) {
	h := Head{method: r.Method, contentType: r.Header.Get("Content-Type")}
	if hasDotSegment(r.URL.Path) || !strings.HasPrefix(r.URL.Path, "/") || strings.Contains(r.RequestURI, "#") {
		return h, badRequest("The path must begin with a slash, and have no dot segment or fragment.")
	}
	// Yoga takes the whole URL for the query string if it has no question mark.
	if strings.Contains(r.Host, "=") || strings.Contains(r.URL.Path, "=") && formCarries(r.URL.Path) {
		return h, badRequest("The host or the path has a GraphQL parameter. Put it after a question mark.")
	}
	if len(r.Header["Authorization"]) > 1 {
		return h, badRequest("The request has two Authorization headers. Send one.")
	}
	switch encoding := strings.ToLower(strings.Join(r.Header["Content-Encoding"], ",")); encoding {
	case "", "identity":
	case "gzip":
		h.Gzip = true
	default:
		return h, unsupported("The content encoding %.40q is not supported. Use gzip, or none.", encoding)
	}
	if len(r.Header["Content-Type"]) > 1 {
		return h, unsupported("The request has two Content-Type headers. Send one.")
	}
	h.readContentType()
	h.readQueryString(r.URL.RawQuery)
	return h, nil
}

// hasDotSegment takes a decoded path. Some servers decode it again, end a segment at a semicolon, or take a
// backslash for a slash.
func hasDotSegment(path string) bool {
	if !strings.ContainsAny(path, ".%") {
		return false
	}
	for segment := range strings.FieldsFuncSeq(string(graphql.FormDecode([]byte(path))), func(r rune) bool { return r == '/' || r == '\\' }) {
		if name, _, _ := strings.Cut(segment, ";"); name == "." || name == ".." {
			return true
		}
	}
	return false
}

func (h *Head) readContentType() {
	if h.contentType == "application/json" {
		h.Format = JSON
		return
	}
	name, parameters, err := mime.ParseMediaType(h.contentType)
	switch {
	case err != nil:
	case name == "application/json", name == "application/graphql+json", name == "application/graphql-response+json":
		h.Format = JSON
	case name == "application/graphql":
		h.Format = Document
	case name == "multipart/form-data" && parameters["boundary"] != "":
		h.Format, h.Boundary = Multipart, parameters["boundary"]
		delete(parameters, "boundary")
	}
	// The library lets "charset*" take the place of "charset", and drops one that is malformed. Servers do neither.
	isPlain := h.Format == Multipart || !strings.Contains(h.contentType, "*")
	for key, value := range parameters {
		isPlain = isPlain && key == "charset" && (strings.EqualFold(value, "utf-8") || strings.EqualFold(value, "utf8"))
	}
	if !isPlain {
		h.problem = unsupported("The content type %.80q is not supported. The only parameter that it may have is charset=utf-8.", h.contentType)
	}
}

func (h *Head) readQueryString(text string) {
	if text == "" {
		return
	}
	// Servers differ on semicolons and bad escapes, so both ways of reading them are looked at.
	h.carriesInURL = formCarries(text)
	parameters, err := url.ParseQuery(text)
	if err != nil {
		h.problem = badRequest("The URL's query string is malformed (%v). Percent-encode its values.", err)
	}
	for name, values := range parameters {
		for _, value := range values {
			asJSON := jsonscan.Value(value)
			if name != "variables" && name != "extensions" {
				asJSON = jsonscan.AppendString(nil, value)
			}
			if err := h.inURL.set([]byte(name), bytes.TrimSpace(asJSON)); err != nil {
				h.problem = err
			} else if !utf8.ValidString(value) && memberLike([]byte(name)) != "" {
				h.problem = badRequest("The URL's parameter %.40q is not UTF-8.", name)
			}
		}
	}
}

// formCarries reports whether a query string or a form has a parameter that may be an operation.
func formCarries(text string) bool {
	for pair := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '&' || r == ';' }) {
		if name, _, _ := strings.Cut(pair, "="); carries(graphql.FormDecode([]byte(name))) {
			return true
		}
	}
	return false
}

// MayCarry reports whether any server could find an operation in a request, whose body is not Multipart.
// It is for the paths that are passed on.
func (h *Head) MayCarry(meter graphql.Meter, body []byte) bool {
	if h.carriesInURL || len(body) == 0 {
		return h.carriesInURL
	}
	// Servers forgive faults in a content type too, so it need only mention a format.
	contentType := strings.ToLower(h.contentType)
	if strings.Contains(contentType, "graphql") || strings.Contains(contentType, "multipart") || hidesASCII(contentType) {
		return true
	}
	if meter.Spend(checkSteps(body)) != nil || formCarries(string(body)) && !json.Valid(body) {
		return true
	}
	// Many servers read JSON whatever the content type, and some forgive its faults or guess its encoding.
	value, err := jsonscan.Parse(body)
	isForm := strings.Contains(contentType, "form")
	if err != nil || !json.Valid(body) {
		// gqlgen takes a form that is not encoded for a document.
		if isForm && bytes.IndexByte(body, '{') >= 0 {
			return true
		}
		if !beginsAsJSON(body) {
			return false
		}
		text := bytes.ToLower(bytes.ReplaceAll(body, []byte{0}, nil))
		marks := []string{`query"`, `extensions"`, `documentid"`, `doc_id"`, `queryid"`, `operationid"`, `\u`}
		return slices.ContainsFunc(marks, func(mark string) bool { return bytes.Contains(text, []byte(mark)) })
	}
	if isForm && formCarries(string(body)) {
		return true
	}
	objectCarries := func(object jsonscan.Value) bool {
		for key := range object.Members() {
			if carries(key) {
				return true
			}
		}
		return false
	}
	for element := range value.Elements() {
		if objectCarries(element) {
			return true
		}
	}
	return objectCarries(value)
}

// plainCharset matches the charsets in which ASCII is itself, and nothing else is.
var plainCharset = regexp.MustCompile(`charset="?(utf-?8|us-ascii|iso-8859-1|windows-1252)"?\s*(;|$)`)

// hidesASCII reports whether a content type, in lower case, names a charset in which a body may have members
// that we do not see. Express reads JSON in UTF-7, for one.
func hidesASCII(contentType string) bool {
	named := strings.Count(contentType, "charset")
	return named > 1 || named == 1 && !plainCharset.MatchString(contentType)
}

// beginsAsJSON reports whether a forgiving reader could take a body for an object or a list, in any form of
// Unicode. Ruby's allows a comment first.
func beginsAsJSON(body []byte) bool {
	const orderMarks = "\xef\xbb\xbf\xfe\xff"
	i := slices.IndexFunc(body, func(c byte) bool { return c > ' ' && strings.IndexByte(orderMarks, c) < 0 })
	return i >= 0 && strings.IndexByte("{[/", body[i]) >= 0
}

// checkSteps is the work of checking that text is JSON in UTF-8, and of reading its members.
func checkSteps(text []byte) int { return 3*jsonscan.ScanSteps(text) + jsonscan.CopySteps(text) }

// Read returns the operations of a request. The body of a Multipart request is its part "operations". The
// error is an [*Error], or the meter's.
func (h *Head) Read(meter graphql.Meter, body []byte) (request Request, err error) {
	switch {
	case h.problem != nil && (len(body) > 0 || h.inURL.any() || h.carriesInURL):
		return request, h.problem
	case len(body) == 0 && h.Format != Multipart:
		return h.readURL(meter)
	case h.method == http.MethodGet || h.method == http.MethodHead:
		return request, badRequest("A %s request must not have a body. Use POST.", h.method)
	case h.Format == Other:
		return request, unsupported("The content type %.80q is not supported. Use application/json.", h.contentType)
	}
	if err := meter.Spend(checkSteps(body)); err != nil {
		return request, err
	}
	if !utf8.Valid(body) {
		return request, badRequest("The body is not UTF-8.")
	}
	// A server that reads JSON whatever the content type would run a batch, where we had counted one operation.
	if h.Format == Document && beginsAsJSON(body) && !bytes.HasPrefix(bytes.TrimLeft(body, "\ufeff \t\r\n"), []byte("{")) {
		return request, badRequest("The body is not a GraphQL document. Send a batch as application/json.")
	}
	if h.Format == Document {
		request.Operations, err = []Operation{{Request: graphql.Request{Text: body}}}, checkDocument(body)
	} else {
		request, err = readJSON(meter, body)
	}
	if err != nil {
		return request, err
	}
	return request, h.checkURLBeside(request)
}

func (h *Head) readURL(meter graphql.Meter) (request Request, err error) {
	for _, value := range []jsonscan.Value{h.inURL.variables, h.inURL.extensions} {
		if err := meter.Spend(checkSteps(value)); err != nil {
			return request, err
		} else if len(value) > 0 && !json.Valid(value) {
			return request, badRequest("The URL's variables and extensions must be JSON.")
		}
	}
	operation, err := h.inURL.operation(meter)
	if err == nil && operation.exists() {
		request.Operations = []Operation{operation}
	}
	return request, err
}

// checkURLBeside refuses GraphQL parameters in the URL of a request that has a body. Some servers take them
// in place of the body's members. Only the name that the body has too is harmless.
func (h *Head) checkURLBeside(request Request) error {
	rest := h.inURL
	if rest.name != nil && len(request.Operations) == 1 && bytes.Equal(rest.name.Bytes(), request.Operations[0].Name) {
		rest.name = nil
	}
	if rest.any() {
		return badRequest("The request has GraphQL parameters both in its URL and in its body. Send them in the body alone.")
	}
	return nil
}

func readJSON(meter graphql.Meter, body []byte) (request Request, err error) {
	if !json.Valid(body) {
		return request, badRequest("The body is not valid JSON.")
	}
	value := jsonscan.Value(bytes.TrimSpace(body))
	if value.Kind() != jsonscan.Array {
		operation, err := ReadOperation(meter, value)
		if err == nil && operation.exists() {
			request.Operations = []Operation{operation}
		}
		return request, err
	}
	request.IsBatch = true
	s := jsonscan.Scan(value)
	for i := range s.Elements() {
		if i > graphql.MaxBatchSize {
			break // One more than the most is enough to have it refused.
		}
		operation, err := ReadOperation(meter, s.Value())
		if err != nil {
			return request, err
		}
		request.Operations = append(request.Operations, operation)
	}
	if len(request.Operations) == 0 {
		return request, badRequest("The batch is empty.")
	}
	return request, nil
}
