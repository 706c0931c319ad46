package operation

import "graphquota/internal/graphql/jsonscan"

// MissingVariables names the variables of an operation that have neither a value nor a default. A server
// refuses a request that lacks a required one. It reads the text again without a meter, so it is for tools.
func MissingVariables(text, operationName []byte, variables jsonscan.Value) (required, optional []string) {
	d, err := parseDocument(unmetered(), text)
	if err != nil {
		return nil, nil
	}
	chosen, err := d.choose(string(operationName))
	if err != nil {
		return nil, nil
	}
	given := map[string]bool{}
	if s := jsonscan.Scan(variables); s.Kind() == jsonscan.Object {
		for name := range s.Members() {
			given[string(name)] = s.Value().Present()
		}
	}
	for _, v := range chosen.VariableDefinitions {
		switch hasValue, named := given[v.Variable]; {
		case hasValue, !named && v.DefaultValue != nil:
		case v.Type.NonNull:
			required = append(required, v.Variable)
		default:
			optional = append(optional, v.Variable)
		}
	}
	return required, optional
}
