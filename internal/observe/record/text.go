package record

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"graphquota/internal/caller"
	"graphquota/internal/english"
)

var plainText = regexp.MustCompile(`^[\w.:/@|+=-]{1,100}$`)

// Printable makes recorded text safe for a line of a report, a comment or a terminal. Whatever is
// more than a plain word is quoted, with escapes, and cut at 100 characters.
func Printable(text string) string {
	if plainText.MatchString(text) {
		return text
	}
	quoted := fmt.Sprintf("%.100q", text)
	if quoted != strconv.Quote(text) {
		quoted += "..."
	}
	return quoted
}

// Who names the owner of a count: an account, a caller by its id, or an anonymous caller by its address.
// At most one member is set.
type Who struct {
	Account string `json:"account,omitempty"`
	ID      string `json:"caller,omitempty"`
	Address string `json:"ip,omitempty"`
}

// WhoIs tells callers apart as `by: [caller]` does.
func WhoIs(c *caller.Caller) Who {
	if c.Authenticated() {
		return Who{ID: c.ID}
	}
	return Who{Address: c.Address}
}

// Compare orders by account, then id, then address.
func (w Who) Compare(other Who) int {
	return cmp.Or(strings.Compare(w.Account, other.Account), strings.Compare(w.ID, other.ID), strings.Compare(w.Address, other.Address))
}

// String is printable.
func (w Who) String() string {
	switch {
	case w.Account != "":
		return "account " + Printable(w.Account)
	case w.ID != "":
		return Printable(w.ID)
	case w.Address != "":
		return "(anonymous at " + Printable(w.Address) + ")"
	default:
		return "(anonymous)"
	}
}

// String describes the recording in a line.
func (s *Summary) String() string {
	return fmt.Sprintf("%s from %s, %s to %s UTC", english.Plural(s.Records, "record"), english.Plural(int64(s.Replicas), "replica"),
		s.From.UTC().Format(time.DateTime), s.To.UTC().Format(time.DateTime))
}
