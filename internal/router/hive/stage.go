package hive

import (
	"bytes"
	"slices"
)

// Stage is a point at which the router calls a coprocessor.
type Stage uint8

// The stages that the sidecar acts on. OtherStage stands for all the rest.
const (
	GraphQLRequest Stage = iota
	GraphQLAnalysis
	GraphQLResponse
	RouterRequest
	OtherStage
)

var stageNames = [...]string{"graphql.request", "graphql.analysis", "graphql.response", "router.request", "other"}

// IsStage reports whether a stage's name is of Hive Router's form. Apollo Router's names have no dot.
func IsStage(name []byte) bool { return bytes.IndexByte(name, '.') >= 0 }

// String is the router's name for the stage.
func (s Stage) String() string { return stageNames[s] }

// Path is where the router's configuration wires the stage.
func (s Stage) Path() string { return "coprocessor.stages." + s.String() }

func (s Stage) setting(field string) string { return s.Path() + ".include." + field }

func stageNamed(name []byte) Stage {
	for stage := range OtherStage {
		if stage.String() == string(name) {
			return stage
		}
	}
	return OtherStage
}

// Stages lists the names that a Monitor may be given for a stage, except "other", which all routers share.
func Stages() []string { return slices.Clone(stageNames[:OtherStage]) }

// Settings lists the settings of the router that a Monitor may be told are missing.
func Settings() (settings []string) {
	for stage := range RouterRequest {
		for _, field := range []string{"context", "body", "headers"} {
			settings = append(settings, stage.setting(field))
		}
	}
	return append(settings, RouterRequest.setting("headers"), RouterRequest.setting("method"), RouterRequest.Path(), GraphQLResponse.Path())
}
