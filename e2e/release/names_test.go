package release

import (
	"regexp"
	"strings"
	"testing"

	"graphquota/internal/testbed"
)

// schemaWords collects every key and every listed value that a JSON Schema allows, wherever it stands.
func schemaWords(schema any, words object) object {
	switch schema := schema.(type) {
	case object:
		for key := range member[object](schema, "properties") {
			words["key "+key] = true
		}
		for _, value := range member[[]any](schema, "enum") {
			words["value "+strings.Trim(encode(value), `"`)] = true
		}
		for _, part := range schema {
			schemaWords(part, words)
		}
	case []any:
		for _, part := range schema {
			schemaWords(part, words)
		}
	}
	return words
}

func TestThePolicyKeepsItsWords(t *testing.T) {
	pin(t, "names/policy", schemaWords(parse(t, output(t, "schema")), object{}))
}

func TestTheChartKeepsItsValues(t *testing.T) {
	source := testbed.Root(t)
	pin(t, "names/chart", object{
		// The resources that a pod asks for follow what the version needs.
		"defaults": mask(parseYAML(t, readFile(t, source, "charts/graphquota/values.yaml")), "cpu", "memory"),
		"schema":   schemaWords(parse(t, readFile(t, source, "charts/graphquota/values.schema.json")), object{}),
	})
}

var publicFunction = regexp.MustCompile(`(?m)^fn (\w+)\(([^)]*)\)`)

func TestTheRhaiModuleKeepsItsFunctions(t *testing.T) {
	parameters := object{}
	for _, match := range publicFunction.FindAllStringSubmatch(readFile(t, testbed.Root(t), "rhai/graphquota.rhai"), -1) {
		parameters[match[1]] = len(strings.Fields(match[2]))
	}
	pin(t, "names/rhai", parameters)
}
