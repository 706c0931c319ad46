package wiring

import (
	"errors"
	"slices"
	"strings"

	"graphquota/internal/policy"
	"graphquota/internal/policy/yamltree"
	"graphquota/internal/router/routerfile"
)

// Stages is the coprocessor block of a router.yaml, by the path of each stage that it switches on,
// such as "router.request". It is what the model of the router follows.
type Stages map[string]*Stage

// Stage says when the router makes one call, and what it sends.
type Stage struct {
	// fields has the settings that are true, such as "body".
	fields      []string
	allContext  bool
	contextKeys []string
	// triggers is nil for a stage without a condition.
	triggers []trigger
}

// Read returns the stages of a router.yaml. It fails on a condition of a form that Generate does not write.
func Read(routerYAML []byte) (Stages, error) {
	file := routerfile.Read(nil, "router.yaml", routerYAML)
	if file.Problems.Count(policy.Error) > 0 {
		return nil, file.Problems
	}
	root := file.Root
	if !root.Get("coprocessor").Is(yamltree.Map) {
		return nil, errors.New("the router's configuration has no coprocessor block")
	}
	stages := Stages{}
	for path := range routerKeys {
		block := root.Get("coprocessor." + path)
		if isStage := strings.HasSuffix(path, ".request") || strings.HasSuffix(path, ".response"); !isStage || !block.Filled() {
			continue
		}
		var err error
		if stages[path], err = readStage(block); err != nil {
			return nil, err
		}
	}
	return stages, nil
}

func readStage(block setting) (*Stage, error) {
	s := &Stage{allContext: block.Get("context").Text() == "all", contextKeys: block.Get("context.selective").Texts()}
	for name, value := range block.Entries {
		if value.On() || value.Get("extensions").On() {
			s.fields = append(s.fields, name)
		}
	}
	if condition := block.Get("condition"); condition.Present() {
		if s.triggers = readTriggers(condition); slices.Contains(s.triggers, trigger{}) {
			return nil, errors.New(condition.Path + " has a form that graphquota's wiring does not use")
		}
	}
	return s, nil
}

// Sends reports whether a setting of the stage, such as "status_code", is true.
func (s *Stage) Sends(field string) bool { return slices.Contains(s.fields, field) }

// SendsContext reports whether the call has a context at all.
func (s *Stage) SendsContext() bool { return s.allContext || s.contextKeys != nil }

// SendsKey reports whether a key of the context is sent.
func (s *Stage) SendsKey(key string) bool { return s.allContext || slices.Contains(s.contextKeys, key) }

// Called reports whether the router makes the call. A nil Stage is not wired, and is never called.
func (s *Stage) Called(facts Facts) bool {
	return s != nil && (s.triggers == nil || slices.ContainsFunc(s.triggers, func(t trigger) bool { return t.holds(facts) }))
}
