package wiring

import (
	"slices"
	"strings"

	"graphquota/internal/policy/yamltree"
)

// noCoprocessor reports a file that has no coprocessor block at its top. Many such files hold a
// router's configuration further down.
func (c *checker) noCoprocessor() {
	nested, keys, found := findNested(c.Root, nil)
	if !found {
		c.Fail(c.Root.Get("coprocessor"), "there is no coprocessor block, so the router never calls the sidecar", regenerate)
		return
	}
	what := "these are a chart's values"
	if kind := c.Root.Get("kind").Text(); kind != "" {
		what = "this is a resource of the kind " + yamltree.Quote(kind)
	}
	for i, key := range keys {
		keys[i] = quote(key)
	}
	c.Fail(nested, what+", not a router.yaml: the router's configuration is nested at "+nested.Path,
		"check that part alone: yq '."+strings.Join(keys, ".")+"' FILE | coprocessor check POLICY --router-config -")
}

// findNested returns the first place below s that holds a router's configuration, and the keys that
// lead to it. Apollo's chart calls it router.configuration, and Apollo's operator routerConfig.
func findNested(s setting, above []string) (nested setting, keys []string, found bool) {
	for key, child := range s.Entries {
		keys = append(slices.Clone(above), key)
		named := key == "routerConfig" || strings.HasSuffix("."+child.Path, ".router.configuration")
		if named && child.Present() || child.Get("coprocessor").Is(yamltree.Map) {
			return child, keys, true
		}
		if nested, keys, found = findNested(child, keys); found {
			return nested, keys, true
		}
	}
	return setting{}, nil, false
}
