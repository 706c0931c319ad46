package graphql

import (
	"bytes"
	"encoding/hex"
	"unicode/utf8"

	"graphquota/internal/graphql/jsonscan"
)

// readQueryString reads a GET request. It differs from net/url as the router does: the last of a
// repeated parameter wins, and ';' and a bad escape are plain text.
func readQueryString(path []byte) Request {
	var request Request
	var variables, extensions []byte
	_, query, _ := bytes.Cut(path, []byte("?"))
	for pair := range bytes.SplitSeq(query, []byte("&")) {
		name, value, _ := bytes.Cut(pair, []byte("="))
		switch string(FormDecode(name)) {
		case "query":
			request.Text = FormDecode(value)
		case "operationName":
			request.Name = FormDecode(value)
		case "variables":
			variables = FormDecode(value)
		case "extensions":
			extensions = FormDecode(value)
		}
	}
	if variables != nil {
		var err error
		if request.Variables, err = jsonscan.Parse(variables); err != nil || !nullOr(request.Variables, jsonscan.Object) {
			return Request{}
		}
	}
	if parsed, err := jsonscan.Parse(extensions); err == nil {
		request.ID, request.Extensions = persistedID(parsed), parsed
	}
	if !utf8.Valid(request.Text) || !utf8.Valid(variables) || bytes.ContainsRune(path, '#') {
		return Request{}
	}
	return request
}

// FormDecode decodes the escapes of a query string that are well-formed, and leaves the others.
func FormDecode(text []byte) []byte {
	decoded := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '+' {
			c = ' '
		} else if c == '%' && i+2 < len(text) {
			if longer, err := hex.AppendDecode(decoded, text[i+1:i+3]); err == nil {
				decoded, i = longer, i+2
				continue
			}
		}
		decoded = append(decoded, c)
	}
	return decoded
}
