package live

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"graphquota/internal/offline/devtoken"
	"graphquota/internal/policy"
	"graphquota/internal/router/model"
	"graphquota/internal/testbed"
)

// Mapping is a YAML mapping as the library reads it.
type Mapping = map[string]any

// readYAML reads a policy or a scenario, so that it can be changed.
func readYAML(t testbed.T, file string) (content Mapping) {
	data, err := os.ReadFile(file)
	testbed.Must(t, err)
	testbed.Must(t, yaml.Load(data, &content))
	return content
}

// TokenSettings is the value of callers.jwt that accepts a signer's tokens.
func TokenSettings(signer *devtoken.Signer) Mapping {
	return Mapping{"jwks": signer.KeySet, "issuer": devtoken.Issuer, "audience": devtoken.Audience}
}

// Adapt returns a policy with this run's store and keys, and with absolute paths. It verifies tokens if
// the policy says so, or if verify is true.
func Adapt(t testbed.T, p *policy.Policy, signer *devtoken.Signer, storeURL string, verify bool) json.RawMessage {
	document := readYAML(t, p.File)
	if inScenario, found := document["policy"].(Mapping); found {
		document = inScenario
	}
	set := func(section, key string, value any) {
		if document[section] == nil {
			document[section] = Mapping{}
		}
		document[section].(Mapping)[key] = value
	}
	if path := p.Graph.Schema; path != "" {
		set("graph", "schema", path)
	}
	if paths := p.Graph.Manifests; len(paths) > 0 {
		set("graph", "persisted_queries", paths)
	}
	if jwt := p.Callers.JWT; jwt != nil && jwt[0].AudienceClaim != "" {
		set("callers", "jwt", Mapping{"jwks": signer.KeySet, "issuer": devtoken.Issuer, "audience": jwt[0].Audiences, "audience_claim": jwt[0].AudienceClaim})
	} else if jwt != nil || verify {
		set("callers", "jwt", TokenSettings(signer))
	}
	if p.HasSharedStore() {
		settings, _ := document["store"].(Mapping)
		maps.DeleteFunc(settings, func(key string, _ any) bool { return !slices.Contains(storeBehaviour, key) })
		set("store", "url", storeURL)
		set("store", "timeout", "900ms") // A busy machine is no outage.
	}
	for _, scope := range []string{"for_instance", "for_environment"} {
		if quotas, found := document[scope].(Mapping); found {
			document[scope] = inPolicyOrder(quotas, p)
		}
	}
	return model.Encode(document)
}

// storeBehaviour lists the keys of `store` that say nothing of how to connect.
var storeBehaviour = []string{"prefix", "on_failure", "circuit_breaker", "activation_gate"}

// inPolicyOrder writes a scope's quotas in the order of the policy file, which the quota headers follow.
func inPolicyOrder(quotas Mapping, p *policy.Policy) json.RawMessage {
	var members []string
	for _, quota := range p.Quotas {
		if value, found := quotas[quota.Name]; found {
			members = append(members, fmt.Sprintf("%q: %s", quota.Name, model.Encode(value)))
		}
	}
	return json.RawMessage("{" + strings.Join(members, ", ") + "}")
}
