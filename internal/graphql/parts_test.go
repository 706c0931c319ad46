package graphql

import (
	"encoding/json"
	"slices"
	"testing"

	"graphquota/internal/graphql/jsonscan"
)

const twoParts = "--b\r\ncontent-type: application/json\r\n\r\n" + `{"data":{"a":"}\"{"}}` + "\r\n--b\r\nevent: next\ndata: " + `{"data":{"l":[1,{"b":2},"cut`

// split writes a stream in pieces of a size.
func split(text string, size int) (parts []string) {
	var s Splitter
	found := func(part jsonscan.Value) { parts = append(parts, string(part)) }
	for piece := range slices.Chunk([]byte(text), size) {
		s.Write(piece, found)
	}
	s.Cut(found)
	return parts
}

func TestAPartThatIsCutKeepsItsWholeValues(t *testing.T) {
	if got, want := split(twoParts, 3), []string{`{"data":{"a":"}\"{"}}`, `{"data":{"l":[1,{"b":2}]}}`}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzParts(f *testing.F) {
	f.Add(twoParts)
	f.Add(`{"pending":[{"id":"0","path":["a",0]}],"incremental":[{"id":"0","subPath":["b"],"data":{"c":1}},{"path":[],"data":{}},{"path":["l",2],"items":[1]}]}]}{`)
	f.Fuzz(func(t *testing.T, text string) {
		parts := split(text, 1)
		if whole := split(text, len(text)+1); !slices.Equal(parts, whole) {
			t.Errorf("byte by byte it has %q, and at once %q", parts, whole)
		}
		var increments Increments
		for _, part := range parts {
			if data, frame, _ := increments.Read(jsonscan.Value(part)); json.Valid([]byte(part)) && (!json.Valid(data) || !json.Valid(frame)) {
				t.Errorf("%s adds %s in %s", part, data, frame)
			}
		}
	})
}
