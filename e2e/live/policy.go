package live

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"graphquota/internal/offline/devtoken"
	"graphquota/internal/policy"
	"graphquota/internal/router/model"
	"graphquota/internal/testbed"
)

// Mapping is a YAML mapping as the library reads it.
type Mapping = map[string]any

// ReadYAML reads a policy or a scenario, so that a test can change it.
func ReadYAML(t testing.TB, file string) (content Mapping) {
	data, err := os.ReadFile(file)
	testbed.Must(t, err)
	testbed.Must(t, yaml.Load(data, &content))
	return content
}

// TokenSettings is the value of callers.jwt that accepts a signer's tokens.
func TokenSettings(signer *devtoken.Signer) Mapping {
	return Mapping{"jwks": signer.KeySet, "issuer": devtoken.Issuer, "audience": devtoken.Audience}
}

// adapt returns the text of a policy with this run's store and keys, and with absolute paths.
func (d *Deployment) adapt(t testing.TB, p *policy.Policy, verify bool) string {
	document := ReadYAML(t, p.File)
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
		set("callers", "jwt", Mapping{"jwks": d.Signer.KeySet, "issuer": devtoken.Issuer, "audience": jwt[0].Audiences, "audience_claim": jwt[0].AudienceClaim})
	} else if jwt != nil || verify {
		set("callers", "jwt", TokenSettings(d.Signer))
	}
	if d.Valkey != nil {
		set("store", "url", d.Valkey.URL())
		set("store", "timeout", "900ms")
	}
	for _, scope := range []string{"for_instance", "for_environment"} {
		if quotas, found := document[scope].(Mapping); found {
			document[scope] = inPolicyOrder(quotas, p)
		}
	}
	return string(model.Encode(document))
}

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
