// Package jsonscan reads JSON in place, the way Apollo Router does: keys are case-sensitive, the
// last of a repeated key wins, and numbers keep their digits. It allocates nothing, and decodes only
// what is asked for. It checks the structure of what it passes over, but not the inside of strings.
package jsonscan

import (
	"fmt"
	"iter"
)

// maxDepth is far beyond what the router accepts or sends.
const maxDepth = 4096

// Scanner is a cursor in JSON text. After its first error it reads nothing more.
type Scanner struct {
	data  []byte
	at    int
	depth int
	err   error
}

// Scan returns a cursor at the start of data.
func Scan(data []byte) Scanner { return Scanner{data: data} }

// Err is the first error met.
func (s *Scanner) Err() error { return s.err }

// End returns the first error met, or an error if anything but white space is left.
func (s *Scanner) End() error {
	if s.peek(); s.at < len(s.data) {
		s.fail("the end of the text")
	}
	return s.err
}

// Kind is the kind of the next value, judged by its first byte.
func (s *Scanner) Kind() Kind { return kindOf(s.peek()) }

// Value passes over the next value and returns its text, or nil after an error.
func (s *Scanner) Value() Value {
	s.peek()
	start := s.at
	if s.skip(); s.err != nil {
		return nil
	}
	return s.data[start:s.at]
}

// Members yields the decoded keys of the next value, which must be an object. The loop's body may
// read the member's value from the scanner; if it does not, the value is passed over.
func (s *Scanner) Members() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for more := s.open('{', '}'); more; more = s.next('}') {
			key := s.key()
			start := s.at
			if s.err != nil || !yield(key.Bytes()) {
				return
			}
			if s.at == start {
				s.skip()
			}
		}
	}
}

// Elements yields the indexes of the next value, which must be an array. The loop's body may read
// the element from the scanner; if it does not, the element is passed over.
func (s *Scanner) Elements() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, more := 0, s.open('[', ']'); more; i, more = i+1, s.next(']') {
			s.peek()
			start := s.at
			if !yield(i) {
				return
			}
			if s.at == start {
				s.skip()
			}
		}
	}
}

func (s *Scanner) fail(want string) {
	if s.err == nil {
		s.err = fmt.Errorf("invalid JSON at byte %d: expected %s", s.at, want)
	}
	s.at = len(s.data)
}

// peek passes over white space and returns the next byte, or 0 at the end.
func (s *Scanner) peek() byte {
	for ; s.at < len(s.data); s.at++ {
		if c := s.data[s.at]; c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

// open enters an object or array, and reports whether it has anything in it.
func (s *Scanner) open(opener, closer byte) bool {
	if s.peek() != opener {
		s.fail(string(opener))
		return false
	}
	if s.depth == maxDepth {
		s.fail("less nesting")
		return false
	}
	s.at++
	if s.peek() == closer {
		s.at++
		return false
	}
	s.depth++
	return true
}

// next passes over a comma and reports true, or leaves the object or array.
func (s *Scanner) next(closer byte) bool {
	switch s.peek() {
	case ',':
		s.at++
		return true
	case closer:
		s.at++
		s.depth--
	default:
		s.fail(", or " + string(closer))
	}
	return false
}

// key reads a member's key, and stops at the first byte of its value.
func (s *Scanner) key() Value {
	if s.peek() != '"' {
		s.fail("a key")
		return nil
	}
	start := s.at
	s.skipString()
	key := s.data[start:s.at]
	if s.peek() != ':' {
		s.fail(":")
		return nil
	}
	s.at++
	s.peek()
	return key
}

func (s *Scanner) skip() {
	switch s.peek() {
	case '"':
		s.skipString()
	case '{':
		for more := s.open('{', '}'); more; more = s.next('}') {
			s.key()
			s.skip()
		}
	case '[':
		for more := s.open('[', ']'); more; more = s.next(']') {
			s.skip()
		}
	case 't':
		s.skipWord("true")
	case 'f':
		s.skipWord("false")
	case 'n':
		s.skipWord("null")
	default:
		s.skipNumber()
	}
}

func (s *Scanner) skipString() {
	data := s.data
	for at := s.at + 1; ; {
		quote := indexByte(data[at:], '"')
		if quote < 0 {
			s.fail("a string that ends")
			return
		}
		at += quote + 1
		backslashes := 0
		for data[at-2-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			s.at = at
			return
		}
	}
}

func (s *Scanner) skipWord(word string) {
	if end := s.at + len(word); end > len(s.data) || string(s.data[s.at:end]) != word {
		s.fail(word)
		return
	}
	s.at += len(word)
}

func (s *Scanner) skipNumber() {
	s.accept('-', '-')
	if !s.accept('0', '0') {
		s.skipDigits("a value")
	}
	if s.accept('.', '.') {
		s.skipDigits("a digit")
	}
	if s.accept('e', 'E') {
		s.accept('+', '-')
		s.skipDigits("a digit")
	}
}

func (s *Scanner) accept(a, b byte) bool {
	if s.at < len(s.data) && (s.data[s.at] == a || s.data[s.at] == b) {
		s.at++
		return true
	}
	return false
}

func (s *Scanner) skipDigits(want string) {
	start := s.at
	for s.at < len(s.data) && s.data[s.at]-'0' <= 9 {
		s.at++
	}
	if s.at == start {
		s.fail(want)
	}
}
