package policy

// Applies reports whether the quota's own conditions let a subject in. A condition about an operation
// that is not priced counts as met, so what is unknown never switches a quota off.
func (q *Quota) Applies(s Subject) bool { return q.When.test(s) != fails }

// Match returns the deepest override that a subject is known to meet, or else the quota's own node.
// It is nil if the quota does not apply. It does not allocate.
func (q *Quota) Match(s Subject) *Node {
	if !q.Applies(s) {
		return nil
	}
	deepest := &q.Node
	for next := deepest; next != nil; next = deepest.FirstOverride(s) {
		deepest = next
	}
	return deepest
}

// FirstOverride returns the first of the node's own overrides that a subject is known to meet, or nil.
func (n *Node) FirstOverride(s Subject) *Node {
	if position, found := n.index.first(s); found {
		return n.Overrides[position]
	}
	return nil
}

// prepareMatching numbers the quota's nodes and indexes their overrides.
func (q *Quota) prepareMatching() {
	number := 0
	q.Walk(func(n *Node) {
		n.Number = number
		number++
		for _, override := range n.Overrides {
			n.index.Add(&override.When)
		}
	})
}
