package graphql

// maxKeptDepth is within what package jsonscan reads, and beyond what any operation can select.
const maxKeptDepth = 4000

// Shortener passes on a stream of JSON objects, and leaves out the end of each member that is too long or deep. What it
// gives is still JSON, and has the members that follow a long one, such as the extensions after a response's data.
// Text between the objects is kept. The zero value is ready.
type Shortener struct {
	// closers would end the objects and lists that are open, from the last.
	closers []byte
	// length is that of the outermost object's current member so far.
	length int
	// escape is how much of an escape sequence is still to come. It is negative right after the backslash.
	escape   int
	inString bool
	// mutes is true for the rest of a string that is left out, and skips for the rest of a member.
	mutes, skips bool
}

// Append takes the next bytes of the stream, and adds to dst those that are kept. A member is cut soon after it has
// passed limit bytes.
func (s *Shortener) Append(dst, text []byte, limit int) []byte {
	for used := 0; len(text) > 0; text = text[used:] {
		dst, used = s.AppendPart(dst, text, limit)
	}
	return dst
}

// AppendPart is Append, but stops at the end of an outermost object. It also returns how many bytes it has taken.
func (s *Shortener) AppendPart(dst, text []byte, limit int) (_ []byte, used int) {
	for i, c := range text {
		s.length++
		switch {
		case s.escape < 0:
			if s.escape = 0; c == 'u' {
				s.escape = 4
			}
		case s.escape > 0:
			s.escape--
		case s.inString:
			// A string is cut only between its characters.
			s.inString = c != '"'
			if s.mutes = s.inString && (s.mutes || s.length > limit && c&0xC0 != 0x80); c == '\\' {
				s.escape = -1
			}
		case len(s.closers) == 0 && c != '{':
			s.length = 0
		case c == '"':
			s.inString = true
		case c == '{' || c == '[':
			if len(s.closers) == maxKeptDepth && !s.skips {
				dst = s.skipMember(append(dst, "null"...))
			}
			s.closers = append(s.closers, c+2) // Each closer is two after its opener in ASCII.
		case c == '}' || c == ']':
			if s.closers = s.closers[:len(s.closers)-1]; len(s.closers) == 0 {
				s.length, s.skips = 0, false
				return append(dst, c), i + 1
			}
		case c != ',':
		case len(s.closers) == 1:
			s.length, s.skips = 0, false
		case s.length > limit && !s.skips:
			dst = s.skipMember(dst)
		}
		if !s.mutes && !s.skips {
			dst = append(dst, c)
		}
	}
	return dst, len(text)
}

// skipMember closes what is open of the current member, and leaves the rest of that out.
func (s *Shortener) skipMember(dst []byte) []byte {
	for i := len(s.closers) - 1; i > 0; i-- {
		dst = append(dst, s.closers[i])
	}
	s.skips = true
	return dst
}
