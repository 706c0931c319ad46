// Package remote reads the shared store's replies to other packages' scripts and commands.
package remote

import "fmt"

// Strings converts a reply that is a list of strings. A missing value becomes the empty string.
func Strings(reply any, err error) ([]string, error) {
	if err != nil {
		return nil, err
	}
	items, isList := reply.([]any)
	if !isList {
		return nil, fmt.Errorf("the store answered with %T, not a list", reply)
	}
	texts := make([]string, len(items))
	for i, item := range items {
		text, isText := item.(string)
		if !isText && item != nil {
			return nil, fmt.Errorf("the store answered with %T in a list of strings", item)
		}
		texts[i] = text
	}
	return texts, nil
}
