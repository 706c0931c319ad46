package grants

import (
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"graphquota/internal/caller"
)

// A name that is pasted often brings a character that nobody sees, and a grant for it would never apply. So
// such a name is refused. A caller may really have one, and must not escape a block by it: the name is
// then written in double quotes, with the escapes of a Go string.

// ReadName returns the account or the caller that an operator has written in a field.
func ReadName(field, written string) (string, error) {
	var problems InvalidError
	checkName(field, written, problems.add)
	if field == "account" {
		return accountNamed(written), problems.orNil()
	}
	return nameOf(written), problems.orNil()
}

// WriteName spells a name so that ReadName gives it back.
func WriteName(name string) string {
	if looksMistyped(name) || nameOf(name) != name {
		return strconv.QuoteToASCII(name)
	}
	return name
}

func checkName(field, written string, fault report) {
	checkText(field, written, maxSubject, fault)
	if looksMistyped(written) {
		fault(field, "%+.64q has a stray space, an invisible character, or an accent apart from its letter; type it again. If the name really has it, write the name as here, with the quotes", written)
	}
}

func looksMistyped(name string) bool {
	return strings.TrimSpace(name) != name || !norm.NFC.IsNormalString(name) || strings.ContainsFunc(name, func(r rune) bool {
		return r != ' ' && unicode.Is(unicode.Zs, r) || r == '\u200b' || r == '\u2060' || r == '\ufeff'
	})
}

// nameOf removes the quotes from a name that needs them.
func nameOf(written string) string {
	if strings.HasPrefix(written, `"`) {
		if name, err := strconv.Unquote(written); err == nil && (looksMistyped(name) || nameOf(name) != name) {
			return name
		}
	}
	return written
}

func accountNamed(written string) string { return caller.AccountName(nameOf(written)) }

// Whom returns the subject as requests name it. The grant itself keeps the name as it was written.
func (g *Grant) Whom() Subject {
	return Subject{Account: accountNamed(g.Account), Caller: nameOf(g.Caller), Address: g.IP}
}

// isNamed reports whether the subject has this account and this caller. An empty one stands for any.
func (s Subject) isNamed(account, caller string) bool {
	return (account == "" || accountNamed(account) == s.Account) && (caller == "" || nameOf(caller) == s.Caller)
}
