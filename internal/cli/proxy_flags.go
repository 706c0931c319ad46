package cli

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"graphquota/internal/router/routerfile"
	"graphquota/internal/sidecar"
)

var subgraphName = regexp.MustCompile(`^[\w-]+$`)

// proxyFlags are the flags that put the sidecar in front of a server, or behind a router.
type proxyFlags struct {
	upstream        string
	pass, subgraphs []string
}

func (f *proxyFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.upstream, "upstream", "", "stand in front of the GraphQL server at this `origin`, such as http://127.0.0.1:4000")
	flags.StringSliceVar(&f.pass, "pass", nil, "a `path` of the upstream that is not counted: exact, or a prefix that ends in /")
	flags.StringSliceVar(&f.subgraphs, "subgraph", nil, "a subgraph whose fetches the router sends through the sidecar, as `name=URL`")
}

// addOffline is add for a command that only asks where serve stands.
func (f *proxyFlags) addOffline(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.upstream, "upstream", "", "as for serve: the sidecar stands in front of this `origin`, and is not its coprocessor")
	cmd.Flags().StringSliceVar(&f.subgraphs, "subgraph", nil, "as for serve: the `name` of a subgraph that is behind the sidecar, with or without =URL")
}

// sides is parse for such a command.
func (f *proxyFlags) sides(router routerName) (p routerfile.Proxying, err error) {
	for _, text := range f.subgraphs {
		name, _, _ := strings.Cut(text, "=")
		if !subgraphName.MatchString(name) || slices.Contains(p.Behind, name) {
			return p, misuse("--subgraph takes a name or name=URL, once for each subgraph")
		}
		p.Behind = append(p.Behind, name)
	}
	// As Apollo Router's coprocessor the sidecar is told of each fetch, so its subgraphs are behind us only if we are in front.
	p.InFront = f.upstream != "" || router == noRouter || router == routerApollo && len(p.Behind) > 0
	return p, nil
}

func (f *proxyFlags) parse() (p sidecar.Proxying, err error) {
	if f.upstream != "" {
		if p.Upstream, err = parseHTTPURL("--upstream", f.upstream); err != nil {
			return p, err
		}
		if path := p.Upstream.Path; path != "" && path != "/" || p.Upstream.RawQuery != "" {
			return p, misuse(fmt.Sprintf("--upstream takes an origin, since each request keeps its own path: use %s://%s", p.Upstream.Scheme, p.Upstream.Host))
		}
		p.Upstream.Path = ""
	}
	for _, path := range f.pass {
		if !strings.HasPrefix(path, "/") || f.upstream == "" {
			return p, misuse(fmt.Sprintf("--pass %q needs --upstream, and must begin with a slash", path))
		}
	}
	p.Pass, p.Subgraphs = f.pass, map[string]*url.URL{}
	for _, text := range f.subgraphs {
		name, address, _ := strings.Cut(text, "=")
		if !subgraphName.MatchString(name) || p.Subgraphs[name] != nil {
			return p, misuse("--subgraph takes name=URL, once for each subgraph, such as pricing=http://pricing:4001/graphql")
		}
		if p.Subgraphs[name], err = parseHTTPURL("--subgraph "+name, address); err != nil {
			return p, err
		}
	}
	return p, nil
}

// parseHTTPURL does not quote the URL in its error, since it may hold a password.
func parseHTTPURL(flag, text string) (*url.URL, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" || parsed.User != nil || parsed.Fragment != "" {
		return nil, misuse(flag + " needs a URL that begins with http:// or https://, and has no user or fragment")
	}
	return parsed, nil
}
