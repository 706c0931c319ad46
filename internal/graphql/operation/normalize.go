package operation

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

var spaces = strings.Repeat(" ", 256)

// normalize respells a document so that gqlparser finds the router's tokens in it. The result is one line,
// and each token keeps its byte offset. If it parses it is ASCII, so gqlparser's positions are offsets in
// the original text. The content of strings is not kept; document.stringToken finds it in the text.
func normalize(text []byte) string {
	var out strings.Builder
	out.Grow(len(text))
	for at, token := range tokens(text) {
		for out.Len() < at {
			out.WriteString(spaces[:min(len(spaces), at-out.Len())])
		}
		switch {
		case token[0] != '"':
			out.Write(token)
		case !stringIsClosed(token):
			out.WriteByte('?')
		case startsWith(token, blockQuote):
			// The space keeps a string that follows from making three quotes.
			out.WriteString(`"" `)
		default:
			// gqlparser checks the escapes.
			for _, c := range token {
				out.WriteByte(printable(c))
			}
		}
	}
	return out.String()
}

func stringIsClosed(token []byte) bool {
	if inside, ok := bytes.CutPrefix(token, []byte(blockQuote)); ok {
		inside, closed := bytes.CutSuffix(inside, []byte(blockQuote))
		return closed && !bytes.HasSuffix(inside, []byte(`\`))
	}
	inside, closed := bytes.CutSuffix(token[1:], []byte(`"`))
	return closed && (len(inside)-len(bytes.TrimRight(inside, `\`)))%2 == 0
}

func printable(c byte) byte {
	if c < ' ' || c > '~' {
		return ' '
	}
	return c
}

// appendQuotedString appends a string token as JSON, which has all of GraphQL's escapes but \u{...}.
func appendQuotedString(b *budget, dst, token []byte) []byte {
	if !bytes.Contains(token, []byte(`\u{`)) {
		return append(dst, token...)
	}
	for {
		at := bytes.IndexByte(token, '\\')
		if at < 0 || !b.spend(stepsToLookUp) {
			return append(dst, token...)
		}
		braced, isBraced := bytes.CutPrefix(token[at:], []byte(`\u{`))
		if !isBraced {
			dst, token = append(dst, token[:at+2]...), token[at+2:]
			continue
		}
		// The parser has checked the escape.
		digits, rest, _ := bytes.Cut(braced, []byte("}"))
		code, _ := strconv.ParseInt(string(digits), 16, 32)
		if dst, token = append(dst, token[:at]...), rest; code < utf8.RuneSelf || utf16.IsSurrogate(rune(code)) {
			dst = fmt.Appendf(dst, `\u%04x`, code)
		} else {
			dst = utf8.AppendRune(dst, rune(code))
		}
	}
}

// blockStringValue is the text that a block string stands for: without its common indentation, and without
// blank lines at its start and end. gqlparser's own decoder refuses characters that the router accepts.
func blockStringValue(b *budget, token []byte) []byte {
	inside := token[len(blockQuote) : len(token)-len(blockQuote)]
	inside = bytes.ReplaceAll(bytes.ReplaceAll(inside, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	first, rest, _ := bytes.Cut(bytes.ReplaceAll(inside, []byte(`\`+blockQuote), []byte(blockQuote)), []byte("\n"))
	indent := len(rest)
	for line := range bytes.SplitSeq(rest, []byte("\n")) {
		if !b.spend(stepsToLook) {
			return nil
		}
		if content := bytes.TrimLeft(line, " \t"); len(content) > 0 {
			indent = min(indent, len(line)-len(content))
		}
	}
	value := append(make([]byte, 0, len(inside)+1), first...)
	for line := range bytes.SplitSeq(rest, []byte("\n")) {
		value = append(append(value, '\n'), line[min(indent, len(line)):]...)
	}
	start := len(value) - len(bytes.TrimLeft(value, " \t\n"))
	if start == len(value) {
		return nil
	}
	end := len(bytes.TrimRight(value, " \t\n"))
	restOfLine, _, _ := bytes.Cut(value[end:], []byte("\n"))
	return value[bytes.LastIndexByte(value[:start], '\n')+1 : end+len(restOfLine)]
}
