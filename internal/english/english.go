// Package english writes numbers and lists for people, in reports and pages.
package english

import (
	"fmt"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

var printer = message.NewPrinter(language.English)

// Number writes a count with separators: 1,000.
func Number(n int64) string { return printer.Sprint(n) }

// Plural writes a count and its noun.
func Plural(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Strings writes each item of a list. The result is never nil, so that it is a list in JSON too.
func Strings[Item fmt.Stringer](items []Item) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.String()
	}
	return texts
}
