package operation

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/lexer"
)

// maxDecodedString bounds the memory that decoding takes. A longer string must be spelled the same.
const maxDecodedString = 4 << 10

// fingerprint is the same for documents that differ only in white space, commas, comments, the spelling
// of strings, or the order of their definitions.
type fingerprint [sha256.Size]byte

// fingerprintOf takes a text that parses.
func fingerprintOf(text []byte) fingerprint {
	var digests [][]byte
	definition := make([]byte, 0, len(text))
	depth := 0
	for _, token := range tokens(text) {
		if token[0] == '{' && string(definition) == "query " {
			definition = definition[:0]
		}
		definition = appendToken(definition, token)
		if depth += nesting(token); depth == 0 && token[0] == '}' {
			digest := sha256.Sum256(definition)
			digests, definition = append(digests, digest[:]), definition[:0]
		}
	}
	slices.SortFunc(digests, bytes.Compare)
	return sha256.Sum256(bytes.Join(digests, nil))
}

// appendToken appends a token so that it cannot be confused with any others.
func appendToken(dst, token []byte) []byte {
	if token[0] != '"' {
		return append(append(dst, token...), ' ')
	}
	if len(token) <= maxDecodedString {
		reader := lexer.New(&ast.Source{Input: string(token)})
		if decoded, err := reader.ReadToken(); err == nil {
			return append(binary.AppendUvarint(append(dst, '"'), uint64(len(decoded.Value))), decoded.Value...)
		}
	}
	return append(binary.AppendUvarint(append(dst, '\''), uint64(len(token))), token...)
}
