package admission

// siblings are the overrides of one node. Each is filed under one of its conditions, so that
// finding the first match takes no longer among ten thousand than among ten.
type siblings struct {
	nodes []*node
	// The lists hold indexes of nodes, in rising order.
	byCaller, byOperation, bySubgraph, byTier index
	byClaim                                   map[string]index
	unfiled                                   []int
}

type index map[string][]int

func (x index) with(values []string, position int) index {
	if x == nil {
		x = index{}
	}
	for _, value := range values {
		x[value] = append(x[value], position)
	}
	return x
}

func (s *siblings) add(n *node) {
	position, when := len(s.nodes), &n.spec.When
	s.nodes = append(s.nodes, n)
	switch {
	case when.Caller != nil:
		s.byCaller = s.byCaller.with(when.Caller, position)
	case len(when.Claims) > 0:
		if s.byClaim == nil {
			s.byClaim = map[string]index{}
		}
		claim := when.Claims[0]
		s.byClaim[claim.Name] = s.byClaim[claim.Name].with(claim.Values, position)
	case when.Operation != nil:
		s.byOperation = s.byOperation.with(when.Operation, position)
	case when.Subgraph != nil:
		s.bySubgraph = s.bySubgraph.with(when.Subgraph, position)
	case when.Tier != nil:
		s.byTier = s.byTier.with(when.Tier, position)
	default:
		s.unfiled = append(s.unfiled, position)
	}
}

// first returns the first override that the subject is known to meet, or nil.
func (s *siblings) first(subject *subject) *node {
	if len(s.nodes) == 0 {
		return nil
	}
	best := s.earlier(len(s.nodes), s.byCaller[subject.caller.ID], subject)
	best = s.earlier(best, s.byTier[subject.caller.Tier], subject)
	best = s.earlier(best, s.byOperation[subject.operation.Name], subject)
	best = s.earlier(best, s.bySubgraph[subject.fetch.Subgraph], subject)
	best = s.earlier(best, s.unfiled, subject)
	for _, claim := range subject.caller.Claims {
		for _, value := range claim.Values {
			best = s.earlier(best, s.byClaim[claim.Name][value], subject)
		}
	}
	if best == len(s.nodes) {
		return nil
	}
	return s.nodes[best]
}

// earlier returns the first of the candidates before best that the subject meets, or else best.
func (s *siblings) earlier(best int, candidates []int, subject *subject) int {
	for _, position := range candidates {
		if position >= best {
			break
		}
		if subject.meets(&s.nodes[position].spec.When, false) {
			return position
		}
	}
	return best
}
