package wiring

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"graphquota/internal/policy"
	"graphquota/internal/reply"
	"graphquota/internal/router"
	"graphquota/internal/router/routerfile"
)

// DefaultURL is where `serve` listens unless it is told otherwise.
const DefaultURL = routerfile.DefaultURL

// Options says how the sidecar is run.
type Options struct {
	// URL is where the router finds the sidecar; DefaultURL if empty.
	URL string
	// Secrets is nil unless --stage-secret was given. URL has the first of them already.
	Secrets router.Secrets
	// Record adds what `serve --record` needs in order to see fetches.
	Record bool
	// All wires every stage, so that the policy can change without the router's knowing.
	All bool
}

// Generate returns the smallest fragment of router.yaml that serves the policy.
func Generate(p *policy.Policy, o Options) string {
	var preface string
	if p.Chain != nil {
		preface = "# The chained coprocessor is sent every field but sdl. To send what it had before, use --merge router.yaml.\n"
	}
	return preface + generate(p, o, assumeStages(p.Chain), setting{})
}

// wanted returns what a generated wiring serves, and the styles of the headers that it exposes.
func wanted(p *policy.Policy, o Options) (demand, []policy.HeaderStyle) {
	if o.All {
		d := everything
		d.ExtensionReports = p.Needs().ExtensionReports
		return d, []policy.HeaderStyle{policy.HeadersIETF, policy.HeadersXRateLimit}
	}
	return demandOf(p, o.Record), []policy.HeaderStyle{p.Headers}
}

// generate takes the chained stages by path, and the router.yaml that is being merged, if there is one.
func generate(p *policy.Policy, o Options, theirs map[string]theirStage, existing setting) string {
	d, styles := wanted(p, o)
	var out fragment
	if existing.Present() {
		out.line(0, "# Replace the coprocessor block of router.yaml with this one, and merge the rest.")
		out.line(0, "# Then run: coprocessor check POLICY --router-config router.yaml")
	} else {
		out.line(0, "# Merge this into router.yaml, then run: coprocessor check POLICY --router-config router.yaml")
	}
	sidecarURL := cmp.Or(o.URL, DefaultURL)
	out.line(0, "coprocessor:")
	out.line(1, "url: "+quote(sidecarURL))
	out.line(1, "timeout: "+policy.FormatDuration(Timeout(p)))
	out.transport(existing.Get("coprocessor"))
	out.stages(d, sidecarURL, theirs)
	switch {
	case !o.All && len(hooksFor(p)) == 0:
	case existing.Get("rhai").Node != nil:
		out.line(0, "\n# Keep your rhai block, and call graphquota's module from your script, as graphquota's main.rhai does.")
	default:
		out.line(0, "\n# The scripts in graphquota's rhai folder name the caller and add the quota headers.")
		out.line(0, "rhai:")
		out.line(1, "scripts: rhai")
		out.line(1, "main: main.rhai")
	}
	if o.All || len(failingClosed(p)) > 0 {
		out.line(0, "\n# The router counts the 503s of on_failure: closed, and by default reports itself unready after 100.")
		out.line(0, "health_check:")
		out.line(1, "readiness:")
		out.line(2, "allowed: "+strconv.Itoa(allowedRejections))
	}
	out.line(0, "\n# A browser hides response headers from scripts unless they are listed here.")
	out.line(0, "cors:")
	out.list(1, "expose_headers", reply.HeaderNames(d.CostHeader, styles...))
	return out.String()
}

// Timeout is how long the generated wiring has the router wait for a reply.
func Timeout(p *policy.Policy) time.Duration {
	if p.Chain != nil {
		return p.Chain.Timeout + routerfile.TimeoutFor(p)
	}
	return routerfile.TimeoutFor(p)
}

// CheckURL says whether the router could call the sidecar at a URL. One that the router fills in from
// its environment passes unread.
func CheckURL(text string) error {
	if strings.Contains(text, "${") {
		return nil
	}
	return routerfile.CheckURL(text, "http", "https")
}

// fragment is YAML that is being written.
type fragment struct {
	strings.Builder
	// open is the path of the last stage, whose keys the next one may share.
	open []string
}

func (f *fragment) line(depth int, text string) {
	f.WriteString(strings.Repeat("  ", depth) + text + "\n")
}

func (f *fragment) list(depth int, key string, items []string) {
	f.line(depth, key+":")
	for _, item := range items {
		f.line(depth+1, "- "+item)
	}
}

// transport writes the client block, and keeps the settings of an existing coprocessor block that
// concern no one stage.
func (f *fragment) transport(existing setting) {
	if validation := existing.Get("response_validation"); validation.Present() {
		f.line(1, "response_validation: "+flow(validation.Node))
	}
	f.line(1, "client:")
	f.line(2, "pool_idle_timeout: 15s")
	for key, value := range existing.Get("client").Entries {
		if key != "pool_idle_timeout" {
			f.line(2, key+": "+flow(value.Node))
		}
	}
}

func (f *fragment) stages(d demand, sidecarURL string, theirs map[string]theirStage) {
	needed := map[string]stage{}
	for _, s := range d.stages() {
		if d.anyPolicy {
			s.context = nil
			if skip, found := skipTriggers[s.path]; found {
				s.triggers = []trigger{skip}
			}
		}
		needed[s.path] = s
	}
	for _, name := range policy.ChainStages {
		path := stagePaths[name]
		if their, chained := theirs[path]; chained {
			f.chainedStage(path, sidecarURL, needed[path], their)
		} else if ours, found := needed[path]; found {
			f.stage(ours)
		}
	}
}

// openStage writes the keys that lead to a stage, and returns the depth of its settings.
func (f *fragment) openStage(stagePath string) int {
	path := strings.Split(stagePath, ".")
	shared := 0
	for shared < len(f.open) && f.open[shared] == path[shared] {
		shared++
	}
	for i := shared; i < len(path); i++ {
		f.line(i+1, path[i]+":")
	}
	f.open = path
	return len(path) + 1
}

func (f *fragment) stage(s stage) {
	depth := f.openStage(s.path)
	if len(s.triggers) > 0 {
		f.line(depth, "condition: "+formatTriggers(s.triggers))
	}
	for _, field := range s.fields {
		f.line(depth, field.setting())
	}
	if s.context == nil {
		f.line(depth, "context: all")
		return
	}
	f.selectiveContext(depth, s.context)
}

func (f *fragment) selectiveContext(depth int, context []string) {
	keys := make([]string, len(context))
	for i, key := range context {
		keys[i] = quote(key)
	}
	f.line(depth, "context:")
	f.list(depth+1, "selective", keys)
}

// quote relies on YAML's double quotes taking every escape that Go writes.
func quote(text string) string { return strconv.Quote(text) }
