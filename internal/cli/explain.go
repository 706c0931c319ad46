package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"graphquota/internal/caller"
	"graphquota/internal/graphql"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/offline/explain"
)

func init() { commands = append(commands, explainCommand) }

type explainFlags struct {
	config, query, id, operationName, variables, claims, token, context string
	peer                                                                netip.Addr
	router                                                              routerName
	headers, subgraphs                                                  []string
	accounts                                                            listFile
}

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain [FILE]",
		Short: "Show how a policy treats one request: caller, cost, caps and quotas",
		Long: `Show how a policy treats one request: who the caller is, what the operation costs field
by field, and which caps, quotas and rules apply.

The operation comes from FILE (- for standard input), --query or --id; without any it is
{ __typename }. Claims are taken as validated, so a token's signature and expiry are not
checked. The store is not called: 'coprocessor usage' shows what a caller has used, and the
limits that grants give it.`,
		Example: `  coprocessor explain --config policy.yaml --claims '{"azp": "acme", "tier": "pro"}' feed.graphql
  coprocessor explain --config policy.yaml --token "$TOKEN" --query '{ products(first: 50) { price } }' --subgraph legacy_pricing
  coprocessor explain --config policy.yaml --header 'X-Forwarded-For: 203.0.113.9'
  coprocessor explain --config policy.yaml --accounts accounts.csv --header "X-API-Key: $KEY"`,
		Args: cobra.MaximumNArgs(1),
	}
	var f explainFlags
	flags := cmd.Flags()
	flags.StringVar(&f.config, "config", "", "the policy `FILE`; without it, the built-in policy")
	flags.StringVar(&f.query, "query", "", "the GraphQL `DOCUMENT`")
	flags.StringVar(&f.id, "id", "", "the `ID` of an operation in the persisted-query manifest")
	flags.StringVar(&f.operationName, "operation-name", "", "the `NAME` of one of the document's operations")
	flags.StringVar(&f.variables, "variables", "", "the variables, as a `JSON` object or @FILE")
	flags.StringVar(&f.claims, "claims", "", "the token's claims, as a `JSON` object or @FILE")
	flags.StringVar(&f.token, "token", "", "a `JWT` to take the claims from")
	flags.StringVar(&f.context, "context", "", "what your own scripts put in the router's context, as a `JSON` object or @FILE")
	flags.StringArrayVarP(&f.headers, "header", "H", nil, "a request header, as `'NAME: VALUE'`; repeat for several")
	flags.StringSliceVar(&f.subgraphs, "subgraph", nil, "also explain a fetch from the subgraph `NAME`; repeat for several")
	addAccountsFile(cmd, &f.accounts)
	addRouter(cmd, &f.router)
	flags.TextVar(&f.peer, "peer", netip.AddrFrom4([4]byte{127, 0, 0, 1}), "with --router proxy, the `ADDRESS` that the request comes from")
	cmd.MarkFlagsMutuallyExclusive("claims", "token")
	output := addFormat(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		report, err := f.explain(cmd, args)
		if err != nil {
			return err
		}
		return show(cmd, *output, report, report.WriteText)
	}
	return cmd
}

func (f *explainFlags) explain(cmd *cobra.Command, args []string) (*explain.Report, error) {
	source, err := f.source(cmd.InOrStdin(), args)
	if err != nil {
		return nil, err
	}
	c, err := f.router.load(f.config)
	if err != nil {
		return nil, err
	}
	if slices.Contains(f.subgraphs, "") {
		return nil, misuse("--subgraph needs a name")
	}
	evidence, err := f.evidence(c.Policy.Callers.KeyHeader)
	if err != nil {
		return nil, err
	}
	known, err := loadRecords(cmd, f.accounts, c.Policy)
	if err != nil {
		return nil, err
	}
	return explain.Explain(cmd.Context(), c, explain.Request{Evidence: evidence, Records: known, Source: source, Subgraphs: f.subgraphs})
}

func (f *explainFlags) evidence(keyHeader string) (evidence caller.Evidence, err error) {
	headers := http.Header{}
	for _, header := range f.headers {
		name, value, ok := strings.Cut(header, ":")
		if !ok {
			return evidence, misuse(fmt.Sprintf("--header %q is not 'NAME: VALUE'", header))
		}
		headers.Add(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	if evidence.Claims, err = objectFlag("claims", f.claims); err != nil {
		return evidence, err
	}
	if evidence.APIKeys = headers.Values(keyHeader); keyHeader == "authorization" && strings.Count(headers.Get(keyHeader), ".") != 2 {
		headers.Del(keyHeader) // It is a key, and no token.
	}
	if token := cmp.Or(f.token, headers.Get("Authorization")); token != "" && f.claims == "" {
		if evidence.Claims, err = explain.TokenClaims(token); err != nil {
			return evidence, misuseError{err}
		}
	}
	if f.router == noRouter {
		if evidence.Peer, evidence.ForwardedFor = f.peer, headers.Values("X-Forwarded-For"); f.context != "" {
			err = misuse("--context needs a router: the proxy has no context")
		}
		return evidence, err
	}
	context, err := objectFlag("context", f.context)
	evidence.Context, evidence.ForwardedFor = explain.Attribute(evidence.Claims, context), headers.Values("X-Forwarded-For")
	return evidence, err
}

func (f *explainFlags) source(stdin io.Reader, args []string) (source graphql.Request, err error) {
	if source.Variables, err = objectFlag("variables", f.variables); err != nil {
		return source, err
	}
	source.Name = []byte(f.operationName)
	switch {
	case len(args)+min(len(f.query), 1)+min(len(f.id), 1) > 1:
		err = misuse("give only one of FILE, --query and --id")
	case len(args) > 0:
		source.Text, err = readDocument(stdin, args[0])
	case f.id != "":
		source.ID = []byte(f.id)
	default:
		source.Text = []byte(cmp.Or(f.query, "{ __typename }"))
	}
	return source, err
}

// openInput opens a file, or for "-" the standard input that it is given.
func openInput(stdin io.Reader, path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(stdin), nil
	}
	return os.Open(path)
}

// readDocument reads no more than it takes to see that a document is too large.
func readDocument(in io.Reader, path string) ([]byte, error) {
	file, err := openInput(in, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, operation.MaxBytes+1))
}

// objectFlag reads a flag that holds a JSON object, or @ and the name of a file with one.
func objectFlag(name, value string) (object jsonscan.Value, err error) {
	if value == "" {
		return nil, nil
	}
	data := []byte(value)
	if path, ok := strings.CutPrefix(value, "@"); ok {
		if data, err = os.ReadFile(path); err != nil {
			return nil, fmt.Errorf("--%s: %w", name, err)
		}
	}
	if object, err = jsonscan.Parse(bytes.TrimPrefix(data, []byte("\uFEFF"))); err != nil {
		return nil, misuse(fmt.Sprintf("--%s: %v", name, err))
	}
	if object.Kind() != jsonscan.Object {
		return nil, misuse(fmt.Sprintf("--%s is not a JSON object", name))
	}
	return object, nil
}
