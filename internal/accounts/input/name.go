package input

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"graphquota/internal/caller"
)

const (
	// MaxReason is the longest reason, in bytes.
	MaxReason = 500
	maxName   = 8192
)

// A name that is pasted often brings a character that nobody sees, and a grant for it would never apply. So
// such a name is refused. A caller may really have one, and must not escape a block by it: the name is
// then written in double quotes, with the escapes of a Go string.

// ReadName returns the account or the caller that an operator has written in a field.
func ReadName(field, written string) (string, error) {
	var problems InvalidError
	CheckName(field, written, problems.Add)
	if field == "account" {
		return AccountNamed(written), problems.OrNil()
	}
	return NameOf(written), problems.OrNil()
}

// WriteName spells a name so that ReadName gives it back.
func WriteName(name string) string {
	if LooksMistyped(name) || NameOf(name) != name {
		return strconv.QuoteToASCII(name)
	}
	return name
}

// CheckName reports a name of an account or a caller that cannot be meant.
func CheckName(field, written string, fault Report) {
	CheckText(field, written, maxName, fault)
	if LooksMistyped(written) {
		fault(field, "%+.64q has a stray space, an invisible character, or an accent apart from its letter; type it again. If the name really has it, write the name as here, with the quotes", written)
	}
}

// LooksMistyped reports whether a name has a character that nobody sees.
func LooksMistyped(name string) bool {
	return strings.TrimSpace(name) != name || !norm.NFC.IsNormalString(name) || strings.ContainsFunc(name, func(r rune) bool {
		return r != ' ' && unicode.Is(unicode.Zs, r) || r == '\u200b' || r == '\u2060' || r == '\ufeff'
	})
}

// NameOf removes the quotes from a name that needs them.
func NameOf(written string) string {
	if strings.HasPrefix(written, `"`) {
		if name, err := strconv.Unquote(written); err == nil && (LooksMistyped(name) || NameOf(name) != name) {
			return name
		}
	}
	return written
}

// AccountNamed returns an account as requests name it.
func AccountNamed(written string) string { return caller.AccountName(NameOf(written)) }

// CheckReason returns an error if the reason for a change cannot be kept in the audit log.
func CheckReason(reason string) error {
	var problems InvalidError
	CheckText("reason", reason, MaxReason, problems.Add)
	return problems.OrNil()
}

// CheckText reports text that is longer than so many bytes, or is not UTF-8.
func CheckText(field, text string, longest int, fault Report) {
	if len(text) > longest {
		fault(field, "is longer than %d bytes", longest)
	} else if !utf8.ValidString(text) {
		fault(field, "is not UTF-8 text")
	}
}
