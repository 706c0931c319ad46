package graphql

import (
	"iter"

	"graphquota/internal/graphql/jsonscan"
)

// Response is a GraphQL response, or one part of a response that comes in parts.
type Response struct {
	Data, Extensions jsonscan.Value
	// HasErrors also covers the errors that Apollo Router lists in extensions.valueCompletion: the values
	// that it has replaced by null.
	HasErrors bool
	// errors holds the lists of errors: the response's own, and those under "incremental".
	errors []jsonscan.Value
}

// ReadResponse reads a response's body.
func ReadResponse(meter Meter, body jsonscan.Value) (Response, error) {
	var r Response
	// Whatever is under "incremental" is passed over three times.
	if err := meter.Spend(3 * jsonscan.ScanSteps(body)); err != nil {
		return r, err
	}
	for key, value := range body.Members() {
		switch string(key) {
		case "data":
			r.Data = value
		case "errors":
			r.addErrors(value)
		case "extensions":
			r.Extensions, r.HasErrors = value, r.HasErrors || value.Get("valueCompletion").Present()
		case "incremental":
			for part := range value.Elements() {
				r.addErrors(part.Get("errors"))
			}
		}
	}
	return r, nil
}

func (r *Response) addErrors(list jsonscan.Value) {
	for range list.Elements() {
		r.HasErrors, r.errors = true, append(r.errors, list)
		return
	}
}

// Errors yields each error.
func (r *Response) Errors() iter.Seq[jsonscan.Value] {
	return func(yield func(jsonscan.Value) bool) {
		for _, list := range r.errors {
			for item := range list.Elements() {
				if !yield(item) {
					return
				}
			}
		}
	}
}

// BlamesDocument reports whether the response is that to an invalid operation, whatever its status: it has no
// data, and each error has a place in the document and none in the data.
func (r *Response) BlamesDocument() bool {
	for item := range r.Errors() {
		if !item.Get("locations").Present() || item.Get("path").Present() {
			return false
		}
	}
	return r.Data == nil && len(r.errors) > 0
}

// HasValues reports whether a subgraph can have contributed to the response's data.
func (r *Response) HasValues() bool {
	for key, value := range r.Data.Members() {
		if value.Present() && string(key) != "__typename" {
			return true
		}
	}
	return false
}

// OpenExtensions copies a response's body without the extensions that are to be replaced. It leaves two
// objects open: the extensions, for the new members, and the response.
func OpenExtensions(w *jsonscan.Writer, body jsonscan.Value, replaced func(key string) bool) {
	var extensions jsonscan.Value
	w.Literal("{")
	for key, value := range body.Members() {
		if string(key) == "extensions" {
			extensions = value
		} else {
			w.Key(string(key)).Raw(value)
		}
	}
	w.Key("extensions").Literal("{")
	for key, value := range extensions.Members() {
		if !replaced(string(key)) {
			w.Key(string(key)).Raw(value)
		}
	}
}

// RewriteErrors copies a response's body, and has rewrite write each of its errors.
func RewriteErrors(w *jsonscan.Writer, body jsonscan.Value, rewrite func(item jsonscan.Value)) {
	rewriteErrors(w, body, rewrite, true)
}

func rewriteErrors(w *jsonscan.Writer, object jsonscan.Value, rewrite func(jsonscan.Value), outermost bool) {
	w.Literal("{")
	for key, value := range object.Members() {
		w.Key(string(key))
		isErrors, isParts := string(key) == "errors", outermost && string(key) == "incremental"
		if !isErrors && !isParts {
			w.Raw(value)
			continue
		}
		w.Literal("[")
		for item := range value.Elements() {
			if w.Next(); isErrors {
				rewrite(item)
			} else {
				rewriteErrors(w, item, rewrite, false)
			}
		}
		w.Literal("]")
	}
	w.Literal("}")
}
