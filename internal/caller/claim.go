package caller

import (
	"slices"
	"strings"

	"graphquota/internal/graphql/jsonscan"
)

// claimPath is the way to a claim: one key for a literal name, or the steps of a JSON Pointer.
type claimPath []string

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

func parseClaimPath(name string) claimPath {
	pointer, found := strings.CutPrefix(name, "/")
	if !found {
		return claimPath{name}
	}
	steps := strings.Split(pointer, "/")
	for i, step := range steps {
		steps[i] = pointerEscapes.Replace(step)
	}
	return steps
}

func (p claimPath) find(value jsonscan.Value) jsonscan.Value {
	for _, step := range p {
		value = value.Child(step)
	}
	return value
}

// scalarText is a string's text, or a number or boolean as it is written. The rest have none.
func scalarText(value jsonscan.Value) string {
	switch value.Kind() {
	case jsonscan.String:
		return value.Text()
	case jsonscan.Number, jsonscan.Bool:
		return string(value)
	default:
		return ""
	}
}

// claimValues lists a claim's values in an order of our own, so that the issuer's does not matter.
func claimValues(claim jsonscan.Value) []string {
	if text := scalarText(claim); text != "" {
		return []string{text}
	}
	var values []string
	for value := range claim.Elements() {
		if text := scalarText(value); text != "" {
			values = append(values, text)
		}
	}
	slices.Sort(values)
	return slices.Compact(values)
}
