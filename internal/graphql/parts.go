package graphql

import (
	"slices"

	"graphquota/internal/graphql/jsonscan"
)

// Splitter finds the JSON objects of a response that comes in parts, as multipart or as events. It passes
// over the text between them. The zero value is ready.
type Splitter struct {
	// text is the part that has begun. closers would end it, from the last, and whole is how much of it
	// they can follow.
	text, closers      []byte
	whole              int
	inString, inEscape bool
}

// Write takes the next bytes of the stream, and calls found with each part that they complete. The part is
// valid only during that call.
func (s *Splitter) Write(text []byte, found func(part jsonscan.Value)) {
	for _, c := range text {
		if len(s.closers) == 0 && c != '{' {
			continue
		}
		switch s.text = append(s.text, c); {
		case s.inEscape:
			s.inEscape = false
		case s.inString:
			s.inString, s.inEscape = c != '"', c == '\\'
		case c == '"':
			s.inString = true
		case c == ',':
			s.whole = len(s.text) - 1
		case c == '{':
			s.closers, s.whole = append(s.closers, '}'), len(s.text)
		case c == '[':
			s.closers, s.whole = append(s.closers, ']'), len(s.text)
		case c == '}' || c == ']':
			if s.closers, s.whole = s.closers[:len(s.closers)-1], len(s.text); len(s.closers) == 0 {
				s.Cut(found)
			}
		}
	}
}

// Held returns the bytes that wait for the end of their part. They are valid until the next call.
func (s *Splitter) Held() []byte { return s.text }

// Cut ends the part that has begun after its last whole value, and calls found with what it has so far.
func (s *Splitter) Cut(found func(part jsonscan.Value)) {
	slices.Reverse(s.closers)
	if part, err := jsonscan.Parse(append(s.text[:s.whole], s.closers...)); err == nil {
		found(part)
	}
	*s = Splitter{text: s.text[:0], closers: s.closers[:0]}
}

// maxPending bounds the deferred fragments and streamed lists of one response whose places are kept.
const maxPending = 100_000

// Increments reads the later parts of a response. The zero value is ready.
type Increments struct {
	// pending has the path of each id that a part has announced.
	pending map[string][]string
}

// Read returns what a part adds to the response's data, as data that has nothing else. frame is the same
// without what is added: only the objects that lead there. Both may repeat a key, and leave lists out.
// placed is false if the part does not say where all of its data belongs.
func (n *Increments) Read(part jsonscan.Value) (data, frame jsonscan.Value, placed bool) {
	var added, around jsonscan.Writer
	added.Literal("{")
	around.Literal("{")
	members := part.Index()
	for item := range members.Get("pending").Elements() {
		if n.pending == nil {
			n.pending = map[string][]string{}
		}
		if len(n.pending) < maxPending {
			n.pending[string(item.Get("id"))] = keysOf(item.Get("path"))
		}
	}
	add := func(entry jsonscan.Index) (placed bool) {
		announced, placed := n.pending[string(entry.Get("id"))]
		keys := slices.Concat(announced, keysOf(entry.Get("path")), keysOf(entry.Get("subPath")))
		if items := entry.Get("items"); items.Kind() == jsonscan.Array && len(keys) > 0 {
			writeAt(&added, keys, items)
			writeAt(&around, keys, jsonscan.Value("[]"))
		} else if object := entry.Get("data"); object.Kind() == jsonscan.Object {
			writeAt(&added, keys, object)
			writeAt(&around, keys, jsonscan.Value("{}"))
		} else {
			return items == nil
		}
		return placed || entry.Get("path").Present()
	}
	// Some servers send each increment as a part of its own.
	if placed = true; members.Get("path").Present() {
		add(members)
	}
	for item := range members.Get("incremental").Elements() {
		placed = add(item.Index()) && placed
	}
	return added.Literal("}").Text, around.Literal("}").Text, placed
}

// keysOf returns the response keys of a path, without the positions in lists.
func keysOf(path jsonscan.Value) (keys []string) {
	for step := range path.Elements() {
		if step.Kind() == jsonscan.String {
			keys = append(keys, step.Text())
		}
	}
	return keys
}

// writeAt adds to an open object the members that lead to a value. Without keys, it adds the value's own.
func writeAt(w *jsonscan.Writer, keys []string, value jsonscan.Value) {
	switch len(keys) {
	case 0:
		for key, member := range value.Members() {
			w.Key(string(key)).Raw(member)
		}
	case 1:
		w.Key(keys[0]).Raw(value)
	default:
		writeAt(w.Key(keys[0]).Literal("{"), keys[1:], value)
		w.Literal("}")
	}
}
