package wiring

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"graphquota/internal/policy"
	"graphquota/internal/policy/yamltree"
	"graphquota/internal/router"
	"graphquota/internal/router/routerfile"
)

// merger reads what a router.yaml sends to the coprocessor that it has already.
type merger struct {
	checker
	// sidecarURL is without its secret, and has the default of each variable.
	sidecarURL string
	chain      policy.Chain
	// theirURL is the setting from which chain.URL was taken.
	theirURL setting
	theirs   map[string]theirStage
	// merged is true for a file that calls its coprocessor through the sidecar already.
	merged bool
}

// Merge returns the fragment of router.yaml that serves both the policy and the coprocessor which the
// file calls, with the policy's chain block in a comment. If one wiring cannot serve both, the error is
// a [policy.Problems].
func Merge(p *policy.Policy, file string, data []byte, o Options) (string, error) {
	m := &merger{checker: checker{Checker: routerfile.Read(p, file, data)}, theirs: map[string]theirStage{}}
	if m.Problems.Count(policy.Error) > 0 {
		return "", m.Problems
	}
	sidecarURL, secret := router.CutSecret(routerfile.WithDefaults(cmp.Or(o.URL, DefaultURL)))
	m.sidecarURL = sidecarURL
	coprocessor := m.Root.Get("coprocessor")
	if old, had := router.CutSecret(coprocessor.Get("url").Text()); had != "" && secret == "" && o.Secrets == nil && sameURL(old, sidecarURL) {
		m.Fail(coprocessor.Get("url"), "coprocessor.url has a secret, which the new wiring would lose", "give --stage-secret, with the secret or with none")
	}
	m.read(coprocessor)
	if len(m.Problems) > 0 {
		return "", m.Problems.Sorted()
	}

	chained := *p
	chained.Chain = &m.chain
	d, _ := wanted(&chained, o)
	notes := m.fit(coprocessor, d)
	if len(m.Problems) > 0 {
		return "", m.Problems.Sorted()
	}
	return m.preface(notes) + generate(&chained, o, m.theirs, m.Root), nil
}

func (m *merger) read(coprocessor setting) {
	if !coprocessor.Is(yamltree.Map) {
		if nested, _, found := findNested(m.Root, nil); found {
			m.Fail(nested, "the router's configuration is nested at "+nested.Path, "give --merge that part alone")
		} else {
			m.Fail(coprocessor, "there is no coprocessor block, so there is nothing to merge", "run router-config without --merge")
		}
		return
	}
	m.unknownKeys(coprocessor, "")
	for _, name := range policy.ChainStages {
		m.readStage(coprocessor, name)
	}
	switch {
	case len(m.Problems) > 0:
	case len(m.theirs) == 0:
		m.Fail(coprocessor, "no stage calls another coprocessor than the sidecar at "+m.sidecarURL+", so there is nothing to merge",
			"run router-config without --merge; or, if that address is your coprocessor's, give the sidecar another with --url")
	case m.merged && m.Policy.Chain == nil:
		m.Fail(m.theirURL, "this wiring is merged already, and only the policy's chain says where your coprocessor is", "give the policy that has chain")
	case m.merged:
		m.chain.URL, m.chain.Timeout = m.Policy.Chain.URL, m.Policy.Chain.Timeout
	default:
		m.readTransport(coprocessor)
	}
}

func (m *merger) readStage(coprocessor setting, name string) {
	block := coprocessor.Get(stagePaths[name])
	theirs, url := readTheirStage(block, stagePaths[name]), stageURL(coprocessor, block)
	// The router calls a stage only if some setting of it is not at its default.
	isOn := len(theirs.fields) > 0 || theirs.context != "" || theirs.contextKeys != nil || block.Get("url").Present() || block.Get("condition").Present()
	base, atChainPath := withoutChainPath(url.Text())
	merged := atChainPath && sameURL(base, m.sidecarURL)
	if !isOn || !atChainPath && sameURL(base, m.sidecarURL) {
		return
	}
	if condition := block.Get("condition"); condition.Present() {
		m.Fail(condition, "cannot merge "+block.Path+": it has a condition, and a chained stage is called for every request",
			"remove the condition, and have your coprocessor answer continue for the calls that it skipped")
	}
	if len(m.theirs) == 0 {
		m.theirURL, m.merged = url, merged
	} else if !sameURL(url.Text(), m.theirURL.Text()) {
		m.Fail(url, "cannot merge "+block.Path+": it goes to another url than "+m.theirURL.Path+", and chain has one url",
			"serve both stages at one url; or, if the policy does not need this stage, merge without it and then put it back")
	}
	m.theirs[stagePaths[name]], m.chain.Stages = theirs, append(m.chain.Stages, name)
}

func readTheirStage(block setting, path string) theirStage {
	s := theirStage{fields: map[string]string{}}
	for _, key := range fieldsOf(path) {
		if value := block.Get(key); !isOff(value) {
			s.fields[key] = flow(value.Node)
		}
	}
	if context := block.Get("context"); context.Is(yamltree.Map) {
		s.contextKeys = []string{}
		for _, key := range context.Get("selective").Items() {
			s.contextKeys = append(s.contextKeys, key.Node.Text)
		}
	} else if !isOff(context) {
		s.context = flow(context.Node)
	}
	return s
}

// isOff is false for a variable, which may be on where the router runs.
func isOff(s setting) bool { return !s.Present() || strings.EqualFold(s.Node.Text, "false") }

var (
	routerVariable = regexp.MustCompile(`\$\{env\.(\w+)(:-[^{}]*)?\}`)
	plainWord      = regexp.MustCompile(`^\w+$`)
)

func (m *merger) readTransport(coprocessor setting) {
	if !m.theirURL.Present() {
		m.Fail(coprocessor, "coprocessor has no url", "give the URL of your coprocessor")
		return
	}
	_, _, valid := policy.SplitChainURL(m.theirURL.Text())
	if m.chain.URL = routerVariable.ReplaceAllString(m.theirURL.Node.Text, "$${$1}"); !valid && !m.theirURL.Opaque() || strings.Contains(m.chain.URL, "${file.") {
		m.Fail(m.theirURL, "cannot merge: the sidecar cannot call "+m.theirURL.Path, "write http://HOST:PORT/PATH or unix:///absolute/path, or a variable of the environment")
	}
	timeout, ok := coprocessor.Get("timeout"), false
	if m.chain.Timeout, ok = timeout.Duration(routerfile.DefaultTimeout); !ok || m.chain.Timeout <= 0 {
		m.Fail(timeout, "cannot merge: "+timeout.Path+" is not a duration that chain.timeout can take", "write it as 500ms or 2s")
	}
	for _, path := range []string{"client.experimental_http2", "client.http2"} {
		if http2 := coprocessor.Get(path); http2.Text() == "http2only" {
			m.Fail(http2, "cannot merge: the sidecar calls your coprocessor with HTTP/1.1", "make sure that it takes HTTP/1.1, and remove http2only")
		}
	}
}

// fit reports the stages at which the two sides cannot share a call, and returns notes on those at
// which sharing may change what their reply does.
func (m *merger) fit(coprocessor setting, d demand) (notes []string) {
	for _, ours := range d.stages() {
		theirs, chained := m.theirs[ours.path]
		if !chained {
			continue
		}
		if body := coprocessor.Get(ours.path + ".body"); body.Is(yamltree.Map) && ours.needs("body") {
			m.Fail(body, "cannot merge "+body.Path+": the sidecar needs the whole body, and a reply with only a part would then erase the rest",
				"have your coprocessor return the whole body or none, and write body: true")
		}
		if strings.HasSuffix(ours.path, ".response") && theirs.context == "" {
			notes = append(notes, "At "+ours.path+" it is now sent more of the context. If it returns a context, the keys that it leaves out are deleted.")
		}
	}
	return notes
}

// preface is the comment that holds the chain block.
func (m *merger) preface(notes []string) string {
	url := quote(m.chain.URL)
	if m.merged {
		// The policy has the URL already. It may have come from a variable, and hold a token.
		url = "AS IT IS"
	}
	if strings.Contains(url, "${") {
		notes = append(notes, "The sidecar needs the variable in chain.url too, and takes no default for it.")
	}
	lines := append([]string{
		"Put this in the policy, and roll that out before the wiring below:",
		"",
		fmt.Sprintf("  chain: {url: %s, stages: [%s], timeout: %s}", url, strings.Join(m.chain.Stages, ", "), policy.FormatDuration(m.chain.Timeout)),
		"",
		"Your coprocessor goes first at those stages. Only RouterRequest can name a caller: later stages come after the charge.",
	}, notes...)
	var out fragment
	for _, line := range lines {
		out.line(0, strings.TrimSpace("# "+line))
	}
	return out.String() + "\n"
}

// flow writes a scalar, or a mapping of them, on one line.
func flow(node *yamltree.Node) string {
	switch {
	case node.Kind == yamltree.Map:
		entries := make([]string, len(node.Entries))
		for i, entry := range node.Entries {
			entries[i] = flow(entry.Key) + ": " + flow(entry.Value)
		}
		return "{" + strings.Join(entries, ", ") + "}"
	case node.Kind == yamltree.Null:
		return "null"
	case node.Bool:
		return strings.ToLower(node.Text)
	case plainWord.MatchString(node.Text):
		return node.Text
	default:
		return quote(node.Text)
	}
}
