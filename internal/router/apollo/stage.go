package apollo

import (
	"slices"
)

// Stage is a point at which the router calls a coprocessor.
type Stage uint8

// The stages that the sidecar acts on. OtherStage stands for all the rest.
const (
	RouterRequest Stage = iota
	SupergraphRequest
	ExecutionRequest
	SubgraphRequest
	ConnectorRequest
	SubgraphResponse
	ConnectorResponse
	SupergraphResponse
	RouterResponse
	OtherStage
)

type stageFacts struct {
	name string
	// setting is where router.yaml wires the stage, and fields what the sidecar may need of it.
	setting string
	fields  []string
}

var stages = [...]stageFacts{
	RouterRequest:      {"RouterRequest", "router.request", []string{"context", "body", "path", "headers"}},
	SupergraphRequest:  {"SupergraphRequest", "supergraph.request", []string{"context", "body", "condition"}},
	ExecutionRequest:   {"ExecutionRequest", "execution.request", []string{"context", "query_plan"}},
	SubgraphRequest:    {"SubgraphRequest", "subgraph.all.request", []string{"context", "service_name", "body"}},
	ConnectorRequest:   {"ConnectorRequest", "connector.all.request", []string{"context", "service_name"}},
	SubgraphResponse:   {"SubgraphResponse", "subgraph.all.response", []string{"context", "service_name", "headers", "body"}},
	ConnectorResponse:  {"ConnectorResponse", "connector.all.response", []string{"context", "service_name"}},
	SupergraphResponse: {"SupergraphResponse", "supergraph.response", []string{"context", "body", "headers"}},
	RouterResponse:     {"RouterResponse", "router.response", []string{"context", "headers"}},
	OtherStage:         {name: "other"},
}

func (s Stage) String() string { return stages[s].name }

func stageNamed(name []byte) Stage {
	return Stage(slices.IndexFunc(stages[:], func(facts stageFacts) bool {
		return facts.name == string(name) || facts.setting == ""
	}))
}

func (s Stage) setting(field string) string { return "coprocessor." + stages[s].setting + "." + field }

// Stages lists the names that a Monitor may be given for a stage.
func Stages() (names []string) {
	for _, facts := range stages {
		names = append(names, facts.name)
	}
	return names
}

// Settings lists the settings of router.yaml that a Monitor may be told are missing.
func Settings() []string {
	var settings []string
	for stage, facts := range stages {
		for _, field := range facts.fields {
			settings = append(settings, Stage(stage).setting(field))
		}
	}
	return settings
}
