package jsonscan

import (
	"bytes"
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
	rest := v[1 : len(v)-1]
	for {
		i := bytes.IndexByte(rest, '\\')
		if i < 0 || i == len(rest)-1 {
			return append(dst, rest...)
		}
		dst, rest = append(dst, rest[:i]...), rest[i:]
		if c := unescaped[rest[1]]; c != 0 {
			dst, rest = append(dst, c), rest[2:]
			continue
		}
		r, size := unicodeEscape(rest)
		dst, rest = utf8.AppendRune(dst, r), rest[size:]
	}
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

// AppendString appends text to dst as a JSON string. Bytes that are not UTF-8 become U+FFFD.
func AppendString[Text string | []byte](dst []byte, text Text) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	start := 0
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c >= ' ' && c < utf8.RuneSelf && c != '"' && c != '\\' {
			continue
		}
		if r, size := utf8.DecodeRuneInString(string(text[i:min(i+utf8.UTFMax, len(text))])); r >= utf8.RuneSelf && size > 1 {
			i += size - 1
			continue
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
