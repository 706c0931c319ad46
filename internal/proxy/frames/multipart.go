package frames

import (
	"bytes"

	"graphquota/internal/graphql/jsonscan"
)

// multipart is a stream of parts. Some servers write a part's closing delimiter only with the next part, so an
// event is told by its beginning, and the rest of it passes as it comes.
type multipart struct {
	delimiter string
	// wraps is true in Apollo's protocol, where a result stands under "payload".
	wraps bool

	// atPart is true after the line of a delimiter. Otherwise matched is how much of a delimiter the current line
	// has begun with, or -1 if it is none.
	atPart  bool
	matched int
}

func (m *multipart) Next(text []byte) (size int, beginsEvent bool) {
	if m.atPart {
		var known bool
		if size = headLength(text); size > 0 {
			beginsEvent, known = isEvent(text[size:])
		}
		if !known {
			return 0, false
		}
		m.atPart = false
	}
	for size < len(text) && !m.atPart {
		switch rest := text[size:]; {
		case m.matched < 0 || m.matched == len(m.delimiter):
			end := bytes.IndexByte(rest, '\n')
			if end < 0 {
				return len(text), beginsEvent
			}
			size, m.atPart, m.matched = size+end+1, m.matched > 0, 0
		case rest[0] == m.delimiter[m.matched]:
			size, m.matched = size+1, m.matched+1
		default:
			m.matched = -1
		}
	}
	return size, beginsEvent
}

// headLength is that of a part's headers with the empty line after them, or 0 if they are not complete.
func headLength(text []byte) (length int) {
	for line := range bytes.Lines(text) {
		if length += len(line); string(line) == "\r\n" || string(line) == "\n" {
			return length
		}
	}
	return 0
}

func (m *multipart) Ending(response jsonscan.Value, withheld bool) []byte {
	var w jsonscan.Writer
	switch {
	case m.atPart || withheld:
	case m.matched < 0:
		w.Literal("\r\n" + m.delimiter + "\r\n")
	default:
		w.Literal(m.delimiter[m.matched:] + "\r\n")
	}
	if w.Literal("content-type: application/json\r\n\r\n{"); m.wraps {
		w.Key("payload").Literal("null")
	} else {
		w.Key("hasNext").Literal("false")
	}
	return w.Key("errors").Raw(response.Get("errors")).Literal("}\r\n" + m.delimiter + "--\r\n").Text
}
