package main

import (
	"os"
	"path/filepath"

	"go.yaml.in/yaml/v4"

	"graphquota/e2e/live"
	"graphquota/internal/offline/devtoken"
	"graphquota/internal/testbed"
)

// withTokens writes a copy of a policy that accepts the signer's tokens, and returns its path.
func withTokens(t testbed.T, file string, signer *devtoken.Signer) string {
	var document live.Mapping
	data, err := os.ReadFile(file)
	testbed.Must(t, err)
	testbed.Must(t, yaml.Load(data, &document))

	graph := document["graph"].(live.Mapping)
	graph["schema"] = filepath.Join(filepath.Dir(file), graph["schema"].(string))
	document["callers"].(live.Mapping)["jwt"] = live.TokenSettings(signer)
	data, err = yaml.Dump(document)
	testbed.Must(t, err)
	return testbed.WriteFile(t, "policy.yaml", string(data))
}
