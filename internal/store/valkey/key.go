package valkey

import (
	"net/url"
	"strings"

	"graphquota/internal/store/counter"
	"graphquota/internal/store/valkey/transport"
)

// keyVersion changes with any change to the keys or their values, so that two releases that cannot
// share a count never read each other's.
const keyVersion = "v1"

// countID names a count.
type countID struct{ rule, subject string }

// keyID names one of the keys of a count.
type keyID struct {
	countID
	member string
	part   countPart
}

// countPart tells the keys of a fair rule's count apart. Every other count has only a total.
type countPart uint8

const (
	totalPart countPart = iota
	memberPart
	markPart
)

// idOf names the key of a charge, which for a fair rule is that of its member.
func idOf(c *counter.Charge) keyID {
	id := keyID{countID: countID{c.Rule.ID, c.Subject}}
	if c.Rule.Fair() {
		id.member, id.part = c.Member, memberPart
	}
	return id
}

func (id keyID) total() keyID { return keyID{countID: id.countID} }

func (id keyID) mark() keyID { return keyID{countID: id.countID, part: markPart} }

// keyPrefix is what comes before the hash tag. A brace in it would take the tag's place.
func keyPrefix(prefix, version string) string {
	prefix = strings.NewReplacer("{", "%7B", "}", "%7D").Replace(strings.TrimSuffix(prefix, ":"))
	return prefix + ":" + version + ":"
}

// appendKey spells PREFIX:v1:{SUBJECT}:RULE. The braces put all of a subject's counts in one slot.
func appendKey(dst []byte, prefix string, id countID) []byte {
	dst = append(append(dst, prefix...), '{')
	dst = append(appendTag(dst, id.subject), '}', ':')
	return append(dst, id.rule...)
}

// appendPartKey adds :{MEMBER} or :mark for those parts. Cluster heeds only the first braces.
func appendPartKey(dst []byte, prefix string, id keyID) []byte {
	dst = appendKey(dst, prefix, id.countID)
	switch id.part {
	case memberPart:
		dst = append(appendEscaped(append(dst, ':', '{'), id.member), '}')
	case markPart:
		dst = append(dst, ":mark"...)
	}
	return dst
}

// appendMarker spells the key that says a refund was made.
func appendMarker(dst []byte, prefix string, id keyID, token string) []byte {
	return appendEscaped(append(appendPartKey(dst, prefix, id), ":refund:"...), token)
}

// appendTag spells a subject. Cluster ignores an empty tag, so the empty subject is spelled %.
func appendTag(dst []byte, subject string) []byte {
	if subject == "" {
		return append(dst, '%')
	}
	return appendEscaped(dst, subject)
}

// appendEscaped percent-encodes braces, and whatever is not visible ASCII.
func appendEscaped(dst []byte, text string) []byte {
	const hex = "0123456789ABCDEF"
	for i := range len(text) {
		if b := text[i]; b <= ' ' || b > '~' || b == '%' || b == '{' || b == '}' {
			dst = append(dst, '%', hex[b>>4], hex[b&15])
		} else {
			dst = append(dst, b)
		}
	}
	return dst
}

// unescapeTag is the reverse of appendTag.
func unescapeTag(tag string) string {
	subject, _ := url.PathUnescape(tag) // Only the tag of the empty subject fails.
	return subject
}

// slotOf is the cluster slot of a subject's counts.
func slotOf(subject string) uint16 { return transport.Slot(appendTag(make([]byte, 0, 128), subject)) }
