package wiring

import (
	"cmp"
	"slices"
	"strings"

	"graphquota/internal/policy"
	"graphquota/internal/router"
)

// stagePaths says where router.yaml sets each of [policy.ChainStages].
var stagePaths = map[string]string{
	"RouterRequest": "router.request", "RouterResponse": "router.response",
	"SupergraphRequest": "supergraph.request", "SupergraphResponse": "supergraph.response",
	"ExecutionRequest": "execution.request", "ExecutionResponse": "execution.response",
	"SubgraphRequest": "subgraph.all.request", "SubgraphResponse": "subgraph.all.response",
	"ConnectorRequest": "connector.all.request", "ConnectorResponse": "connector.all.response",
}

// theirStage is what the chained coprocessor must be sent at one stage.
type theirStage struct {
	// fields has the YAML of each setting that is not off, such as "true" for "body".
	fields map[string]string
	// context is "all", another word of the router's, or empty. contextKeys is for a selective context.
	context     string
	contextKeys []string
}

// fieldsOf lists the settings of a stage that add a member to its calls, apart from the context.
func fieldsOf(path string) []string {
	return slices.DeleteFunc(strings.Fields(routerKeys[path]), func(key string) bool {
		return key == "condition" || key == "context" || key == "url"
	})
}

// assumeStages is for a chain whose former wiring is not known. Its coprocessor is sent everything but
// the schema, which would make every call large.
func assumeStages(chain *policy.Chain) map[string]theirStage {
	if chain == nil {
		return nil
	}
	theirs := map[string]theirStage{}
	for _, name := range chain.Stages {
		s := theirStage{fields: map[string]string{}, context: "all"}
		for _, key := range fieldsOf(stagePaths[name]) {
			s.fields[key] = "true"
		}
		delete(s.fields, "sdl")
		theirs[stagePaths[name]] = s
	}
	return theirs
}

// chainedStage writes a stage with the fields of both sides, and no condition. ours is the zero stage
// if the policy does not need this one.
func (f *fragment) chainedStage(path, sidecarURL string, ours stage, theirs theirStage) {
	depth := f.openStage(path)
	f.line(depth, "url: "+quote(chainURL(sidecarURL)))
	for _, key := range fieldsOf(path) {
		if ours.needs(key) {
			f.line(depth, key+": true")
		} else if text := theirs.fields[key]; text != "" {
			f.line(depth, key+": "+text)
		}
	}
	switch keys := slices.Concat(ours.context, theirs.contextKeys); {
	case theirs.context != "" || ours.path != "" && ours.context == nil:
		f.line(depth, "context: "+cmp.Or(theirs.context, "all"))
	case len(keys) > 0:
		slices.Sort(keys)
		f.selectiveContext(depth, slices.Compact(keys))
	}
}

func (s stage) needs(name string) bool {
	return slices.ContainsFunc(s.fields, func(f field) bool { return f.name == name || f.name == extensionsOnly && name == "body" })
}

// chainURL is the URL of the chained stages, given that of the sidecar.
func chainURL(sidecarURL string) string { return router.AppendPath(sidecarURL, router.ChainPath) }

// withoutChainPath returns the sidecar's own URL without its secret, and whether the given one led to
// its chained stages.
func withoutChainPath(text string) (string, bool) {
	text, _ = router.CutSecret(text)
	address, path := router.CutPath(text)
	// A variable of the router's may stand for the secret.
	if secret, found := strings.CutSuffix(path, router.ChainPath); found && (secret == "" || strings.HasPrefix(secret, "/${")) {
		return address + secret, true
	}
	return text, false
}

// sameURL overlooks a final slash.
func sameURL(a, b string) bool { return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") }

// stageURL is where the router sends a stage's calls.
func stageURL(coprocessor, block setting) setting {
	if own := block.Get("url"); own.Present() {
		return own
	}
	return coprocessor.Get("url")
}
