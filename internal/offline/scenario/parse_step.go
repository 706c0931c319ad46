package scenario

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/accounts/input"
	"graphquota/internal/accounts/records"
	"graphquota/internal/policy"
	"graphquota/internal/policy/yamltree"
	"graphquota/internal/router/model"
)

func (p *parser) readSteps(node *yamltree.Node) {
	sends := false
	for i, item := range p.list(node) {
		step := &step{node: item, number: i + 1, label: fmt.Sprintf("step %d", i+1)}
		p.readStep(item, step)
		p.scenario.steps = append(p.scenario.steps, step)
		sends = sends || step.send != nil
	}
	if !sends && node.Kind == yamltree.List {
		p.fail(node, "no step sends a request, so the scenario checks nothing")
	}
	// The routers usually take the same steps, so one router's problems are enough.
	known := len(p.problems)
	for _, w := range ways {
		if p.checkHolds(p.scenario.stepsOn(w)); len(p.problems) > known {
			return
		}
	}
}

// checkHolds requires that every hold is released, and that every release follows a hold.
func (p *parser) checkHolds(steps []*step) {
	holds := map[string]*yamltree.Node{}
	for _, step := range steps {
		if step.send != nil && step.send.hold != "" {
			holds[step.send.hold] = step.node.Get("hold")
		} else if step.release != "" && holds[step.release] == nil {
			p.fail(step.node.Get("release"), "no earlier step holds %q", step.release)
		}
		delete(holds, step.release)
	}
	for subgraph, at := range holds {
		p.fail(at, "%s is never released; add the step `release: %[1]s`", subgraph)
	}
}

// stepKinds lists the keys that make a step something other than a sending of requests.
var stepKinds = []string{"wait", "release", "store", "grant", "record", "schema"}

func (p *parser) readStep(node *yamltree.Node, step *step) {
	known := keys{
		"name":    func(v *yamltree.Node) { step.label += " (" + p.text(v) + ")" },
		"skip_on": func(v *yamltree.Node) { step.skipOn = p.readReasons(v) },
		"stop_on": func(v *yamltree.Node) { step.stopOn = p.readReasons(v) },
	}
	i := slices.IndexFunc(stepKinds, func(kind string) bool { return node.Get(kind) != nil })
	if i < 0 {
		step.send = p.readSending(node, known)
		return
	}
	maps.Copy(known, p.stepKeys(stepKinds[i], step))
	for _, e := range node.Entries {
		if read, ok := known[e.Key.Text]; ok {
			read(e.Value)
		} else {
			p.fail(e.Key, "%s takes a step of its own; move %s to another", stepKinds[i], yamltree.Quote(e.Key.Text))
		}
	}
}

// stepKeys returns the keys of a step of one of stepKinds.
func (p *parser) stepKeys(kind string, step *step) keys {
	switch kind {
	case "wait":
		return keys{kind: func(v *yamltree.Node) {
			if step.waitAsTold = v.Text == "retry_after"; !step.waitAsTold {
				step.wait = p.readDuration(v)
			}
		}}
	case "release":
		return keys{kind: func(v *yamltree.Node) { step.release = p.name(v) }}
	case "store":
		return keys{kind: func(v *yamltree.Node) {
			if step.stopStore = v.Text == "down"; !step.stopStore {
				p.fail(v, "expected down")
			}
		}}
	case "grant":
		return keys{kind: func(v *yamltree.Node) { step.grant = readItem(p, grants.Form, v) }}
	case "record":
		return keys{kind: func(v *yamltree.Node) {
			if step.record = readItem(p, records.Form, v); v.Get("account") == nil {
				p.fail(v, "account is missing")
			}
		}}
	default:
		step.schema = &schemaChange{}
		return keys{
			kind:      func(v *yamltree.Node) { step.schema.file = p.name(v) },
			"replica": func(v *yamltree.Node) { step.schema.replica = p.number(v, 1, p.scenario.Replicas) },
		}
	}
}

// readItem checks the form of a grant or a record. Whether it suits the policy is known only when it is put.
func readItem[T any](p *parser, form *input.Form[T], node *yamltree.Node) json.RawMessage {
	known := len(p.problems)
	body := model.Encode(p.object(node))
	_, err := form.Decode(body)
	if invalid, ok := errors.AsType[*input.InvalidError](err); ok && len(p.problems) == known {
		for _, problem := range invalid.Problems {
			p.fail(cmp.Or(node.Get(problem.Field), node), "%s: %s", problem.Field, problem.Message)
		}
	}
	return body
}

func (p *parser) readDuration(node *yamltree.Node) time.Duration {
	wait, err := policy.ParseDuration(node.Text)
	switch {
	case err != nil:
		p.fail(node, "expected retry_after, or a number and its unit: 1500ms, 30s, 5m, 1h or 1d")
	case wait > maxWaiting-p.waited:
		p.fail(node, "the waits add up to more than %s", policy.FormatDuration(maxWaiting))
	default:
		p.waited += wait
	}
	return wait
}
