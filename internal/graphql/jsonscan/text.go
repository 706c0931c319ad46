package jsonscan

import (
	"encoding/binary"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// AppendText appends a string's decoded text to dst. An escape that means nothing becomes U+FFFD.
func (v Value) AppendText(dst []byte) []byte {
	if len(v) < 2 || v[0] != '"' {
		return dst
	}
	for text := v[1 : len(v)-1]; ; {
		out := slices.Grow(dst, len(text))[:len(dst)+len(text)]
		read, written := copyShortEscapes(out[len(dst):], text)
		if dst = out[:len(dst)+written]; read == len(text) {
			return dst
		}
		r, size := unicodeEscape(text[read:])
		dst, text = utf8.AppendRune(dst, r), text[min(read+size, len(text)):]
	}
}

// copyShortEscapes decodes text up to its first escape that does not stand for one byte. dst must be
// as long as text, and what follows the written bytes in it is undefined.
func copyShortEscapes(dst, text []byte) (read, written int) {
	for read < len(text) {
		if len(text)-read >= wordSize {
			word := binary.LittleEndian.Uint64(text[read:])
			binary.LittleEndian.PutUint64(dst[written:], word)
			plain := indexInWord(word, '\\')
			if plain == wordSize {
				read, written = read+wordSize, written+wordSize
				continue
			}
			read, written = read+plain, written+plain
		}
		c := text[read]
		if c == '\\' {
			if read+1 == len(text) || unescaped[text[read+1]] == 0 {
				break
			}
			read++
			c = unescaped[text[read]]
		}
		dst[written] = c
		read, written = read+1, written+1
	}
	return read, written
}

// unicodeEscape reads \uXXXX, or a surrogate pair of them, and says how many bytes that took.
func unicodeEscape(text []byte) (r rune, size int) {
	first, ok := codeUnit(text)
	if !ok {
		return utf8.RuneError, 2
	}
	if second, ok := codeUnit(text[6:]); ok {
		if pair := utf16.DecodeRune(first, second); pair != utf8.RuneError {
			return pair, 12
		}
	}
	return first, 6
}

func codeUnit(text []byte) (rune, bool) {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	unit, err := strconv.ParseUint(string(text[2:6]), 16, 16)
	return rune(unit), err == nil
}

// verbatim marks the bytes that a JSON string holds as they are.
var verbatim = func() (table [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

// AppendString appends text to dst as a JSON string. Bytes that are not UTF-8 become U+FFFD.
func AppendString[Text string | []byte](dst []byte, text Text) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	start := 0
	for i := 0; i < len(text); i++ {
		c := text[i]
		if verbatim[c] {
			continue
		}
		if c >= utf8.RuneSelf {
			if _, size := utf8.DecodeRuneInString(string(text[i:min(i+utf8.UTFMax, len(text))])); size > 1 {
				i += size - 1
				continue
			}
		}
		dst = append(dst, text[start:i]...)
		start = i + 1
		switch {
		case c < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		case c < utf8.RuneSelf:
			dst = append(dst, '\\', c)
		default:
			dst = utf8.AppendRune(dst, utf8.RuneError)
		}
	}
	return append(append(dst, text[start:]...), '"')
}
