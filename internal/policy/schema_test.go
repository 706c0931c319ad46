package policy

import (
	"bytes"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"
)

func readFile(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile("../../" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestCommittedSchemaIsCurrent(t *testing.T) {
	current, err := JSONSchema()
	if err != nil || !bytes.Equal(current, []byte(readFile(t, "config/policy.schema.json"))) {
		t.Errorf("run: go run ./cmd/coprocessor schema > config/policy.schema.json (%v)", err)
	}
}

// validator checks a policy as an editor would, with a JSON Schema library that knows nothing of ours.
func validator(t *testing.T) func(text string) error {
	t.Helper()
	compiled, err := jsonschema.NewCompiler().Compile("../../config/policy.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	return func(text string) error {
		var document any
		if err := yaml.Load([]byte(text), &document); err != nil {
			t.Fatalf("%v in:\n%s", err, text)
		}
		return compiled.Validate(document)
	}
}

var yamlBlock = regexp.MustCompile("(?s)```yaml\n(.*?)```")

func TestLoaderAndSchemaAcceptEveryExample(t *testing.T) {
	examples := []string{everyKey, laterKeys, saleKeys, protectKeys, outcomeKeys, builtIn, readFile(t, "config/policy.yaml")}
	for _, block := range yamlBlock.FindAllStringSubmatch(readFile(t, "docs/reference/policy.md"), -1) {
		// A block that shows one part of a policy gets the rest from here.
		text := block[1]
		for key, rest := range map[string]string{"version": "1", "store": "{url: memory}", "caps": "{batch: 1}"} {
			if !strings.Contains("\n"+text, "\n"+key+":") {
				text += key + ": " + rest + "\n"
			}
		}
		examples = append(examples, text)
	}
	if len(examples) < 8 {
		t.Fatalf("found only %d examples", len(examples))
	}
	validate := validator(t)
	for _, text := range examples {
		if err := validate(text); err != nil {
			t.Errorf("the schema refuses:\n%s\n%v", text, err)
		}
		if _, err := Parse("p.yaml", []byte(text), Options{Offline: true, LookupEnv: environment}); err != nil {
			t.Errorf("the loader refuses:\n%s\n%v", text, err)
		}
	}
}

// Between them, these examples spell each key. Misspelling any one of them must trouble both readers.
func TestLoaderAndSchemaAgreeOnKeys(t *testing.T) {
	validate := validator(t)
	keys := describedKeys(t)
	for _, key := range keys {
		found := false
		for _, example := range []string{everyKey, laterKeys, saleKeys, protectKeys, outcomeKeys} {
			for _, at := range regexp.MustCompile(`(?m)(^ *|- |\{|, )`+key+`:`).FindAllStringIndex(example, -1) {
				found = true
				text := example[:at[1]-1] + "x" + example[at[1]-1:]
				mayBeUnit := example == outcomeKeys && isRuleKey(key) // JSON Schema cannot know the names of units.
				if !strings.Contains(problemsOf(t, text).Error(), `unknown key "`+key+`x"`) || validate(text) == nil && !mayBeUnit {
					t.Errorf("%sx at byte %d is not refused by both", key, at[0])
				}
			}
		}
		if !found {
			t.Errorf("no example has %s", key)
		}
	}
}

func TestSchemaRefusesWrongValues(t *testing.T) {
	validate := validator(t)
	for _, text := range []string{
		"caps: {depth: 1}", withSetting("mode: off"), withRule("requests: -1, per: 1s"), withRule("requests: 1, per: 60"),
		withQuota("rules: []"), withWhen("field: login"), withQuota("overrides: [{rules: unlimited}]"),
	} {
		if problems := problemsOf(t, text); validate(text) == nil {
			t.Errorf("the schema accepts what the loader refuses: %v", problems)
		}
	}
}

func TestTheReferenceNamesEveryKey(t *testing.T) {
	reference := readFile(t, "docs/reference/policy.md")
	for _, key := range describedKeys(t) {
		if !regexp.MustCompile("[`.{]" + key + "[`.:]").MatchString(reference) {
			t.Errorf("docs/reference/policy.md does not mention %s", key)
		}
	}
}

// describedKeys lists every key of the schema, and fails for one that has no description.
func describedKeys(t *testing.T) []string {
	t.Helper()
	keys := map[string]bool{}
	var visit func(schema)
	visit = func(s schema) {
		for key, property := range s.Properties {
			if keys[key] = true; property.Description == "" {
				t.Errorf("%s has no description", key)
			}
		}
		for _, inner := range slices.Concat(s.AnyOf, slices.Collect(maps.Values(s.Properties)), slices.Collect(maps.Values(s.Definitions))) {
			visit(inner)
		}
		for _, inner := range []*schema{s.Items, s.AdditionalProperties} {
			if inner != nil {
				visit(*inner)
			}
		}
	}
	visit(rootSchema())
	return slices.Sorted(maps.Keys(keys))
}
