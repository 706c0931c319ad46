package scenario

import (
	"math"
	"net/http"

	"graphquota/internal/limiter"
	"graphquota/internal/policy/yamltree"
	"graphquota/internal/reply"
)

// readExpectation reads `expect`, which may be nil, for a step that sends repeat requests.
func (p *parser) readExpectation(node *yamltree.Node, repeat int) expectation {
	e := expectation{statuses: map[int]int{http.StatusOK: repeat}}
	if node == nil {
		return e
	}
	p.mapping(node, keys{
		"status":      func(v *yamltree.Node) { e.statuses = p.readStatuses(v, repeat) },
		"code":        func(v *yamltree.Node) { e.code = p.name(v) },
		"quota":       func(v *yamltree.Node) { e.quota = p.name(v) },
		"shortage":    func(v *yamltree.Node) { e.body = p.readShortage(v) },
		"retry_after": func(v *yamltree.Node) { e.retryAfter = p.readSpan(v) },
		"headers":     func(v *yamltree.Node) { e.headers = p.readHeaderPatterns(v) },
		"calls":       func(v *yamltree.Node) { e.calls = p.readCalls(v) },
		"events":      func(v *yamltree.Node) { e.events = new(p.number(v, 0, maxEvents)) },
		"extensions":  func(v *yamltree.Node) { e.extensions = p.readExtensions(v) },
		"body":        p.routerOnly("body", func(v *yamltree.Node) { e.body = new(p.text(v)) }),
	})
	return e
}

// readShortage returns a pattern for the body, since a client learns the kind of a shortage only from the message.
func (p *parser) readShortage(node *yamltree.Node) *string {
	words, known := reply.ShortageWords[limiter.Shortage(p.text(node))]
	if !known {
		p.fail(node, "expected share, yielded or lowered")
	}
	return new("*" + words + "*")
}

func (p *parser) readStatuses(node *yamltree.Node, repeat int) map[int]int {
	status := func(node *yamltree.Node) int { return p.number(node, 100, 599) }
	if node.Kind != yamltree.Map {
		return map[int]int{status(node): repeat}
	}
	statuses, total := map[int]int{}, 0
	for _, e := range node.Entries {
		code, count := status(e.Key), p.number(e.Value, 0, maxRepeat)
		if total += count; count > 0 {
			statuses[code] += count
		}
	}
	if total != repeat {
		p.fail(node, "the counts add up to %d, but repeat is %d", total, repeat)
	}
	return statuses
}

func (p *parser) readSpan(node *yamltree.Node) *span {
	seconds := func(node *yamltree.Node) int { return p.number(node, 1, math.MaxInt32) }
	if node.Kind != yamltree.List {
		return &span{seconds(node), seconds(node)}
	}
	if len(node.Items) == 2 {
		if s := (span{p.number(node.Items[0], 0, math.MaxInt32), seconds(node.Items[1])}); s.least <= s.most {
			return &s
		}
	}
	p.fail(node, "expected seconds, or [least, most]")
	return nil
}

func (p *parser) readHeaderPatterns(node *yamltree.Node) []headerPattern {
	var patterns []headerPattern
	for _, e := range p.entries(node) {
		pattern := headerPattern{name: e.Key.Text, absent: e.Value.Kind == yamltree.Null}
		if !pattern.absent {
			pattern.text = p.text(e.Value)
		}
		patterns = append(patterns, pattern)
	}
	return patterns
}

func (p *parser) readCalls(node *yamltree.Node) map[string]int {
	calls := map[string]int{}
	for _, e := range p.entries(node) {
		if count := p.number(e.Value, 0, math.MaxInt32); count > 0 {
			calls[e.Key.Text] = count
		}
	}
	return calls
}
