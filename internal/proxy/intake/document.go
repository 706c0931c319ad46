package intake

import (
	"bytes"

	"graphquota/internal/graphql"
	"graphquota/internal/graphql/jsonscan"
)

// checkDocument refuses a document in which servers end a comment or a block string in different places, and so
// find different fields.
func checkDocument(text []byte) error {
	// gqlgen and graphql-ruby may end a block string at the last three of these, and others at the first three.
	if bytes.Contains(text, []byte(`""""`)) {
		return badRequest("The document has four quotation marks in a row, which GraphQL servers read differently. Use an ordinary string, or a variable.")
	}
	// graphql-ruby ends a comment only at a line feed.
	for line := range bytes.Lines(text) {
		if _, comment, _ := bytes.Cut(bytes.TrimRight(line, "\r\n"), []byte("#")); bytes.IndexByte(comment, '\r') >= 0 {
			return badRequest("The document has a comment that ends in a carriage return alone, which GraphQL servers read differently. End it with a line feed.")
		}
	}
	return nil
}

// checkQuotedDocument is checkDocument for a JSON string. Most need not be decoded.
func checkQuotedDocument(meter graphql.Meter, quoted jsonscan.Value) error {
	if !bytes.Contains(quoted, []byte(`\"\"\"`)) && !bytes.Contains(quoted, []byte(`\r`)) && !bytes.Contains(quoted, []byte(`\u`)) {
		return nil
	}
	if err := meter.Spend(2 * jsonscan.ScanSteps(quoted)); err != nil {
		return err
	}
	return checkDocument(quoted.Bytes())
}
