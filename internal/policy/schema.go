package policy

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
)

// schema is the part of JSON Schema (draft 7, which editors know best) that the policy needs.
type schema struct {
	Dialect              string            `json:"$schema,omitempty"`
	Title                string            `json:"title,omitempty"`
	Description          string            `json:"description,omitempty"`
	Ref                  string            `json:"$ref,omitempty"`
	Type                 string            `json:"type,omitempty"`
	Enum                 []string          `json:"enum,omitempty"`
	Pattern              string            `json:"pattern,omitempty"`
	MinLength            int               `json:"minLength,omitempty"`
	Minimum              *int64            `json:"minimum,omitempty"`
	Maximum              *int64            `json:"maximum,omitempty"`
	Items                *schema           `json:"items,omitempty"`
	MinItems             int               `json:"minItems,omitempty"`
	Required             []string          `json:"required,omitempty"`
	Properties           map[string]schema `json:"properties,omitempty"`
	PropertyNames        *schema           `json:"propertyNames,omitempty"`
	AdditionalProperties *schema           `json:"additionalProperties,omitempty"`
	AnyOf                []schema          `json:"anyOf,omitempty"`
	If                   *schema           `json:"if,omitempty"`
	Else                 *schema           `json:"else,omitempty"`
	Definitions          map[string]schema `json:"definitions,omitempty"`
	// never makes this the schema that accepts nothing.
	never bool
}

// MarshalJSON spells the schema that accepts nothing as false.
func (s schema) MarshalJSON() ([]byte, error) {
	if s.never {
		return []byte("false"), nil
	}
	type fields schema
	return json.Marshal(fields(s))
}

func ref(definition string) schema { return schema{Ref: "#/definitions/" + definition} }

// defined is a form whose schema stands once, under a name that JSONSchema defines.
func defined[V any](definition string, f form[V]) form[V] { return form[V]{ref(definition), f.read} }

// JSONSchema describes the policy file for editors. Rules that span several keys are beyond it, and
// only Parse checks them.
func JSONSchema() ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(rootSchema())
	return out.Bytes(), err
}

func rootSchema() schema {
	root := policyForm.schema
	root.Dialect = "http://json-schema.org/draft-07/schema#"
	root.Title = "graphquota policy"
	root.Description = "Who may ask how much of a GraphQL graph. `coprocessor check` also checks the rules that span several keys."
	root.Definitions = map[string]schema{
		"variable": {Type: "string", Pattern: variablePattern, Description: "${NAME} is read from the environment."},
		"quotas":   quotasForm.schema,
		"override": overrideForm().schema,
		"when":     whenForm.schema,
		"limit":    limitForm.schema,
		"rules":    rulesForm.schema,
	}
	// Only a file with units may have rules with keys that are not known here.
	quotas := schema{AdditionalProperties: new(ref("builtInUnits"))}
	root.If = &schema{Required: []string{"units"}}
	root.Else = &schema{Properties: map[string]schema{ForInstance.String(): quotas, ForEnvironment.String(): quotas}}
	root.Definitions["builtInUnits"] = schema{Properties: map[string]schema{
		"rules":     {Description: "The limits.", Items: &schema{PropertyNames: &schema{Enum: slices.Sorted(maps.Keys(ruleForm.schema.Properties))}}},
		"overrides": {Description: overridesDescription, Items: new(ref("builtInUnits"))},
	}}
	return root
}
