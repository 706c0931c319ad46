package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
	"graphquota/internal/router/apollo/wiring"
	hivewiring "graphquota/internal/router/hive/wiring"
	"graphquota/internal/router/inflight"
	"graphquota/internal/router/routerfile"
)

func init() { commands = append(commands, routerConfigCommand) }

func routerConfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "router-config [FILE]",
		Short: "Print the part of router.yaml that a policy needs",
		Long: "Print the smallest fragment of router.yaml that serves a policy. FILE is - for standard input;\n" +
			"without it, the built-in policy is wired.",
		Example: "  coprocessor router-config policy.yaml --url unix:///run/graphquota/graphquota.sock\n  coprocessor router-config --all\n  coprocessor router-config policy.yaml --router hive --subgraph pricing",
		Args:    cobra.MaximumNArgs(1),
	}
	var options wiring.Options
	var name routerName
	var proxy proxyFlags
	addRouter(cmd, &name)
	proxy.addOffline(cmd)
	cmd.Flags().StringVar(&options.URL, "url", wiring.DefaultURL, "where the router finds the sidecar")
	addStageSecret(cmd, &options.Secrets, "the secret that serve is given, to put in the URL")
	addRecording(cmd, &options.Record, "also send every fetch, for serve --record")
	cmd.Flags().BoolVar(&options.All, "all", false, "wire every stage, so that any policy works")
	noWebSockets := cmd.Flags().Bool("no-websockets", false, "for a Hive Router that has WebSockets off: leave out their stages, so that most policies take one call")
	merge := cmd.Flags().String("merge", "", "keep the coprocessor that this router.yaml calls: print the wiring for both, and the policy's chain block")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		sides, err := proxy.sides(name)
		if err != nil {
			return err
		}
		checkURL := wiring.CheckURL
		if name == routerHive {
			checkURL = hivewiring.CheckURL
		}
		if err = checkURL(options.URL); err == nil {
			options.URL, err = options.Secrets.AddTo(options.URL)
		}
		switch {
		case err != nil:
			return misuse("--url: " + err.Error())
		case name != routerApollo && len(sides.Behind) > 0 && strings.HasPrefix(options.URL, "unix:"):
			return misuse("--url: only Apollo Router can fetch over a unix socket, so give --listen a port on 127.0.0.1")
		case *merge != "" && name == routerHive:
			return misuse("--merge is for Apollo Router, as chain does not work with Hive Router")
		case *noWebSockets && name != routerHive:
			return misuse("--no-websockets is for --router hive")
		case *merge != "" && sides.InFront:
			return misuse("--merge is for a coprocessor: in front of the router, the sidecar leaves yours as it is")
		case *merge == "-" && slices.Contains(args, "-"):
			return misuse("standard input can be read only once")
		}
		p, err := policyToWire(cmd, args, sides.InFront)
		if err != nil {
			return err
		}
		if *merge != "" {
			return printMerged(cmd, p, *merge, options)
		}
		// The output may be appended to a file whose last line has no line break.
		_, err = io.WriteString(cmd.OutOrStdout(), "\n"+generateWiring(name, p, options, sides, *noWebSockets))
		return err
	}
	return cmd
}

// printMerged writes the wiring that serves both the policy and the coprocessor that a router.yaml calls.
func printMerged(cmd *cobra.Command, p *policy.Policy, routerFile string, options wiring.Options) error {
	name, data, err := readYAML(cmd, routerFile)
	if err != nil {
		return err
	}
	merged, err := wiring.Merge(p, name, data, options)
	if err != nil {
		return err
	}
	_, err = io.WriteString(cmd.OutOrStdout(), merged)
	return err
}

func generateWiring(name routerName, p *policy.Policy, o wiring.Options, sides routerfile.Proxying, noWebSockets bool) string {
	switch {
	case !sides.InFront && name == routerHive:
		return hivewiring.Generate(p, hivewiring.Options{URL: o.URL, All: o.All, NoWebSockets: noWebSockets, Behind: sides.Behind})
	case !sides.InFront:
		return wiring.Generate(p, o)
	case len(sides.Behind) == 0:
		return "# The sidecar stands in front of the server, which needs no wiring.\n"
	case name == routerHive:
		return hivewiring.GenerateBehind(o.URL, sides.Behind)
	case name == routerApollo:
		return wiring.GenerateBehind(o.URL, sides.Behind)
	}
	var text strings.Builder
	text.WriteString("# Have your gateway fetch from these URLs, and forward the header " + inflight.Header + " to them alone.\n")
	for _, subgraph := range sides.Behind {
		fmt.Fprintf(&text, "%q: %q\n", subgraph, routerfile.FetchURL(o.URL, subgraph))
	}
	return text.String()
}

// addRecording gives a command the switch --record. It shares GRAPHQUOTA_RECORD with serve, where
// that names a file, so any value but false turns it on.
func addRecording(cmd *cobra.Command, on *bool, usage string) {
	cmd.Flags().BoolFunc("record", usage, func(value string) error {
		*on = value != "false"
		return nil
	})
}

// policyToWire reads the policy alone: its schema and manifest have no bearing on the wiring.
func policyToWire(cmd *cobra.Command, args []string, proxied bool) (*policy.Policy, error) {
	if len(args) == 0 {
		return policy.Default(), nil
	}
	name, data, err := readYAML(cmd, args[0])
	if err != nil {
		return nil, err
	}
	return policy.Parse(name, data, policy.Options{Offline: true, Proxied: proxied})
}

// readYAML reads a file, or standard input for "-", and returns what messages should call it.
func readYAML(cmd *cobra.Command, path string) (name string, data []byte, err error) {
	if path == "-" {
		data, err = io.ReadAll(io.LimitReader(cmd.InOrStdin(), policy.MaxSize+1))
		return "stdin", data, err
	}
	data, err = config.ReadYAML(path)
	return path, data, err
}
