// Resolve reads scenarios for the tests of Apollo Router, which are in Rust.
//
//	resolve list FOLDER    prints each scenario's path, a tab, and why it does not apply, if it does not
//	resolve FILE KEYS      prints a scenario as JSON, and leaves a key set for its tokens in the folder KEYS
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"

	"graphquota/e2e/live"
	"graphquota/internal/offline/devtoken"
	"graphquota/internal/offline/scenario"
	"graphquota/internal/testbed"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: resolve list FOLDER, or resolve FILE KEYS")
	}
	err := testbed.Run(func(t testbed.T) {
		if os.Args[1] == "list" {
			list(t, os.Args[2])
		} else {
			testbed.Must(t, json.NewEncoder(os.Stdout).Encode(resolve(t, os.Args[1], os.Args[2])))
		}
	})
	if err != nil {
		log.Fatal(err)
	}
}

func list(t testbed.T, folder string) {
	files, err := scenario.Find([]string{folder})
	testbed.Must(t, err)
	for _, file := range files {
		var why string
		if s, err := scenario.Load(file); err == nil { // A file that does not load fails as a test.
			why = live.WhySkipped(s)
		}
		fmt.Printf("%s\t%s\n", file, why)
	}
}

// resolved is a scenario that needs no other file but those whose paths it gives.
type resolved struct {
	scenario.Setup
	Description   string `json:"description"`
	Replicas      int    `json:"replicas"`
	SharedSidecar bool   `json:"shared_sidecar"`
	// Policy lacks the URL of its store if NeedsStore is true.
	Policy     json.RawMessage   `json:"policy"`
	NeedsStore bool              `json:"needs_store"`
	Manifests  []string          `json:"manifests,omitempty"`
	KeySet     string            `json:"key_set"`
	Tokens     map[string]string `json:"tokens"`
	Steps      json.RawMessage   `json:"steps"`
}

func resolve(t testbed.T, file, keys string) resolved {
	s, err := scenario.Load(file)
	testbed.Must(t, err)
	c, err := s.Config()
	testbed.Must(t, err)
	signer, err := devtoken.Open(keys)
	testbed.Must(t, err)
	tokens := map[string]string{}
	for name, claims := range s.Callers {
		tokens[name], err = live.Sign(signer, claims)
		testbed.Must(t, err)
	}
	return resolved{
		Setup: s.Setup, Description: s.Description, Replicas: s.Replicas, SharedSidecar: s.SharedSidecar,
		Policy: live.Adapt(t, c.Policy, signer, "", false), NeedsStore: c.Policy.HasSharedStore(),
		Manifests: c.Policy.Graph.Manifests, KeySet: signer.KeySet, Tokens: tokens, Steps: s.ExportSteps(),
	}
}
