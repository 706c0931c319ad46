package apollo

import (
	"regexp"
	"slices"
)

// These match only the usual spellings of what the router takes and sends.
const jsonType = `application/(graphql-response\+)?json`

// longestUsual bounds the bytes of a header that are matched.
const longestUsual = 1024

var (
	usualContentType = regexp.MustCompile(`^` + jsonType + `(; ?charset=(?i:utf-8))?$`)
	usualAccept      = regexp.MustCompile(`^([\w*/+;=. -]+, ?)*(` + jsonType + `|\*/\*)(; ?q=[\d.]+|; ?charset=utf-8)?(,[\w*/+;=., -]*)?$`)
)

// mayFailNegotiation reports whether the router could answer a request with 415 or 406. It gives
// those responses a new context, so no later stage would hear of the request.
func (p *protocol) mayFailNegotiation() bool {
	if !p.x.Headers.Present() {
		return false
	}
	unusual := func(name string, usual *regexp.Regexp, optional bool) bool {
		header := p.x.Headers.Get(name)
		if optional && !header.Present() || len(header) > longestUsual {
			return header.Present()
		}
		lines := header.Texts()
		return lines == nil || slices.ContainsFunc(lines, func(line string) bool { return !usual.MatchString(line) })
	}
	return unusual("content-type", usualContentType, p.x.MethodIs("GET")) || unusual("accept", usualAccept, true)
}
