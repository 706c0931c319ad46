package scenario

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"graphquota/internal/policy"
	"graphquota/internal/policy/yamltree"
	"graphquota/internal/router/model"
	"graphquota/internal/store/counter"
)

// readReports reads the amount of each unit. It refuses one that the sidecar would ignore, since the step would
// then be charged its hold without a word.
func (p *parser) readReports(node *yamltree.Node) map[string]json.RawMessage {
	reports := map[string]json.RawMessage{}
	for _, e := range p.entries(node) {
		reports[e.Key.Text] = json.RawMessage(strconv.Itoa(p.number(e.Value, 0, counter.MaxLimit)))
	}
	return reports
}

// withReports returns entries whose first fetches answer with their reports, where the policy looks for them.
func withReports(entries []entry, p *policy.Policy) ([]entry, error) {
	entries = slices.Clone(entries)
	for i, e := range entries {
		if len(e.reports) == 0 {
			continue
		}
		first := &model.Fetch{Subgraph: e.fetches[0].Subgraph, Header: http.Header{}, Extensions: map[string]json.RawMessage{}}
		for name, amount := range e.reports {
			switch at := slices.IndexFunc(p.Units, func(u *policy.ReportedUnit) bool { return u.Name == name }); {
			case at < 0:
				return nil, fmt.Errorf("reports names %q, which is not in the policy's units", name)
			case p.Units[at].Header != "":
				first.Header.Set(p.Units[at].Header, string(amount))
			default:
				setAt(first.Extensions, p.Units[at].Extension, amount)
			}
		}
		entries[i].fetches = []*model.Fetch{first}
		for _, later := range e.fetches[1:] {
			fetch := *later
			if fetch.After != nil {
				fetch.After = entries[i].fetches[len(entries[i].fetches)-1]
			}
			entries[i].fetches = append(entries[i].fetches, &fetch)
		}
	}
	return entries, nil
}

// setAt puts a value at a dotted path of an object.
func setAt(object map[string]json.RawMessage, path string, value json.RawMessage) {
	first, rest, leadsOn := strings.Cut(path, ".")
	if leadsOn {
		inner := map[string]json.RawMessage{}
		_ = json.Unmarshal(object[first], &inner) // What is absent, or no object, is replaced.
		setAt(inner, rest, value)
		value = model.Encode(inner)
	}
	object[first] = value
}
