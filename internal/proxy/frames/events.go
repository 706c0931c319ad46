package frames

import (
	"bytes"

	"graphquota/internal/graphql/jsonscan"
)

// Events is a stream of server-sent events. Each piece is a whole one, or a comment.
type Events struct {
	// line is where the unfinished line begins, and searched how far it is known to have no end.
	line, searched int
}

// Next implements Format.
func (e *Events) Next(text []byte) (size int, beginsEvent bool) {
	for {
		end := bytes.IndexByte(text[e.searched:], '\n')
		if end < 0 {
			e.searched = len(text)
			return 0, false
		}
		size = e.searched + end + 1
		if text[0] == ':' || len(bytes.TrimRight(text[e.line:size], "\r\n")) == 0 {
			*e = Events{}
			completes, data := ReadEvent(text[:size])
			beginsEvent, _ = isEvent(data)
			return size, beginsEvent && !completes
		}
		e.line, e.searched = size, size
	}
}

// ReadEvent returns a piece's data, and whether it is the one that completes an operation.
func ReadEvent(piece []byte) (completes bool, data jsonscan.Value) {
	for line := range bytes.Lines(piece) {
		switch field, value, _ := bytes.Cut(line, []byte(":")); {
		case string(field) == "event":
			completes = string(bytes.TrimSpace(value)) == "complete"
		case string(field) != "data":
		case data == nil:
			data = value[:len(value):len(value)]
		default:
			data = append(data, value...)
		}
	}
	return completes, bytes.TrimSpace(data)
}

// Ending implements Format.
func (*Events) Ending(response jsonscan.Value, _ bool) []byte {
	return []byte("event: next\ndata: " + string(response) + "\n\nevent: complete\ndata:\n\n")
}

// OperationEnding ends one of the operations that share a stream, in graphql-sse's single connection mode.
func OperationEnding(id string, response jsonscan.Value) []byte {
	named := `{"id":` + string(jsonscan.AppendString(nil, id))
	return []byte("event: next\ndata: " + named + `,"payload":` + string(response) + "}\n\nevent: complete\ndata: " + named + "}\n\n")
}
