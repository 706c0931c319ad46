package recommend

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v4"

	"graphquota/internal/observe/record"
	"graphquota/internal/policy"
)

// Existing is the policy that the proposed quotas are put into.
type Existing struct {
	Policy *policy.Policy
	Text   []byte
}

// merge returns the existing policy, comments included, with the quotas of a proposed one. Each replaces
// the quota of its name, and is in shadow mode. The notes say what that changes.
func (e *Existing) merge(proposed string) (text string, notes []string, err error) {
	var document, proposal yaml.Node
	// The parser would find a blank line after each comment that ends in CRLF.
	if err := yaml.Load(bytes.ReplaceAll(e.Text, []byte("\r\n"), []byte("\n")), &document); err != nil {
		return "", nil, err
	}
	if err := yaml.Load([]byte(proposed), &proposal); err != nil {
		return "", nil, err
	}
	root, additions := document.Content[0], proposal.Content[0]
	if e.Policy.Store == nil {
		root.Content = append(root.Content, word("store"), member(additions, "store"))
	}
	if member(root, "for_environment") == nil {
		root.Content = append(root.Content, word("for_environment"), &yaml.Node{Kind: yaml.MappingNode})
	}
	shared := member(root, "for_environment")
	root.Style, shared.Style = 0, 0
	for quota := range slices.Chunk(member(additions, "for_environment").Content, 2) {
		name := quota[0].Value
		if remove(shared, name) || remove(member(root, "for_instance"), name) {
			notes = append(notes, fmt.Sprintf("the quota %s of %s is replaced by one in shadow mode; rename the new one to keep both", name, e.Policy.File))
		}
		if e.Policy.Mode != policy.Shadow {
			quota[1].Content = slices.Insert(quota[1].Content, 0, word("mode"), word("shadow"))
		}
		shared.Content = append(shared.Content, quota...)
	}
	if own := member(root, "for_instance"); own != nil && len(own.Content) == 0 {
		remove(root, "for_instance")
	}
	repairAliases(root, map[*yaml.Node]bool{})
	merged, err := yaml.Dump(&document, yaml.WithIndent(2), yaml.WithCompactSeqIndent(false), yaml.WithLineWidth(-1))
	if err != nil {
		return "", nil, err
	}
	if _, err := policy.Parse("proposal", merged, policy.Options{Offline: true, Proxied: e.Policy.Proxied}); err != nil {
		return "", nil, fmt.Errorf("the proposed quotas do not fit into %s: %w", e.Policy.File, err)
	}
	return string(merged), notes, nil
}

// differsFrom reports whether the policy finds callers or prices operations in another way than a recording did.
func (e *Existing) differsFrom(recorded record.Settings) bool {
	measures := func(s record.Settings) record.Settings {
		return record.Settings{
			CallerID: s.CallerID, CallerTier: s.CallerTier, CallerAccount: s.CallerAccount, TrustedProxies: s.TrustedProxies, Schema: s.Schema,
			ListSize: s.ListSize, ListArguments: s.ListArguments, Weights: s.Weights, Lists: s.Lists, Requires: s.Requires,
		}
	}
	own, _ := json.Marshal(measures(record.SettingsOf(e.Policy))) // Settings hold only text and whole numbers.
	other, _ := json.Marshal(measures(recorded))
	return string(own) != string(other)
}

func word(text string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: text} }

// indexOf returns the place of a key in a mapping, which may be nil, or -1.
func indexOf(mapping *yaml.Node, key string) int {
	for i := 0; mapping != nil && i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

func member(mapping *yaml.Node, key string) *yaml.Node {
	if i := indexOf(mapping, key); i >= 0 {
		return mapping.Content[i+1]
	}
	return nil
}

func remove(mapping *yaml.Node, key string) (found bool) {
	i := indexOf(mapping, key)
	if i >= 0 {
		mapping.Content = slices.Delete(mapping.Content, i, i+2)
	}
	return i >= 0
}

// repairAliases moves each anchor that was in a replaced quota to the first of its aliases.
func repairAliases(node *yaml.Node, defined map[*yaml.Node]bool) {
	defined[node] = true
	for i, child := range node.Content {
		if child.Kind == yaml.AliasNode && !defined[child.Alias] {
			node.Content[i] = child.Alias
		} else if defined[child] {
			node.Content[i] = &yaml.Node{Kind: yaml.AliasNode, Alias: child, Value: child.Anchor}
		}
		repairAliases(node.Content[i], defined)
	}
}
