package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
	"graphquota/internal/policy/lint"
	"graphquota/internal/router/apollo/wiring"
	"graphquota/internal/router/gaps"
	hivewiring "graphquota/internal/router/hive/wiring"
	"graphquota/internal/router/routerfile"
)

func init() { commands = append(commands, checkCommand) }

// checkOptions holds the flags of check, and the router's file once it is read.
type checkOptions struct {
	routerName routerName
	proxy      proxyFlags
	routerFile string
	router     []byte
	wiring     wiring.CheckOptions
	strict     bool
}

// checked is the result for one policy.
type checked struct {
	File     string          `json:"file"`
	OK       bool            `json:"ok"`
	Problems policy.Problems `json:"problems"`
	// Summary is nil if the policy does not load.
	Summary *lint.Summary `json:"summary,omitempty"`
}

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check FILE...",
		Short: "Report every problem in a policy, and in the router's wiring for it",
		Long: "Load each policy with its schema and manifest, and report every problem with its place and remedy.\n" +
			"FILE is - for standard input. Nothing is connected to. The status is 1 if there is an error.",
		Example: "  coprocessor check policy.yaml\n  coprocessor check policy.yaml --router-config router.yaml --strict\n  coprocessor check policy.yaml --router hive --subgraph pricing\n  coprocessor check policy.yaml --router proxy",
		Args:    cobra.MinimumNArgs(1),
	}
	var o checkOptions
	output := addFormat(cmd)
	addRouter(cmd, &o.routerName)
	o.proxy.addOffline(cmd)
	cmd.Flags().StringVar(&o.routerFile, "router-config", "", "also check that this router.yaml serves the policy")
	addRecording(cmd, &o.wiring.Record, "with --router-config, also require that every fetch is sent, for serve --record")
	cmd.Flags().BoolVar(&o.wiring.WiringOnly, "wiring-only", false, "with --router-config, the file is only a part of router.yaml, so do not ask that it validates tokens")
	addStageSecret(cmd, &o.wiring.Secrets, "with --router-config, also require that the router sends this secret")
	cmd.Flags().BoolVar(&o.strict, "strict", false, "fail on warnings too")
	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		results, err := o.checkAll(cmd, files)
		if err != nil {
			return err
		}
		if err := show(cmd, *output, results, func(out io.Writer) error { return printChecked(out, results) }); err != nil {
			return err
		}
		if slices.ContainsFunc(results, func(r checked) bool { return !r.OK }) {
			return errReported
		}
		return nil
	}
	return cmd
}

func (o *checkOptions) checkAll(cmd *cobra.Command, files []string) (results []checked, err error) {
	inputs := append(slices.Clone(files), o.routerFile)
	if first := slices.Index(inputs, "-"); first >= 0 && slices.Contains(inputs[first+1:], "-") {
		return nil, misuse("standard input can be read only once")
	}
	if o.wiring.Proxying, err = o.proxy.sides(o.routerName); err != nil {
		return nil, err
	}
	if o.routerFile != "" && o.routerName == noRouter {
		return nil, misuse("to check the router that the proxy stands in front of, give --upstream, and --router apollo or hive")
	}
	if o.routerFile != "" {
		if o.routerFile, o.router, err = readYAML(cmd, o.routerFile); err != nil {
			return nil, err
		}
	}
	for _, file := range files {
		result, err := o.check(cmd, file)
		if problems, ok := errors.AsType[policy.Problems](err); ok {
			result.Problems = problems
		} else if err != nil {
			return nil, err
		}
		results = append(results, result)
	}
	return results, nil
}

func (o *checkOptions) check(cmd *cobra.Command, file string) (checked, error) {
	name, data, err := readYAML(cmd, file)
	if err != nil {
		return checked{File: name}, err
	}
	c, err := config.Parse(name, data, policy.Options{Offline: true, Proxied: o.wiring.InFront})
	if err != nil {
		return checked{File: name}, err
	}
	problems := append(policy.Problems{}, lint.Warnings(c)...)
	switch {
	case o.wiring.InFront:
		problems = append(problems, gaps.OfProxy(c.Policy, o.wiring.Behind).Problems(c.Policy.File)...).Sorted()
	case o.routerName == routerHive:
		problems = append(problems, hivewiring.CheckPolicy(c.Policy, o.wiring.Behind...)...).Sorted()
	default:
		severity := policy.Warning
		if o.routerFile != "" || cmd.Flags().Changed("router") {
			severity = policy.Error
		}
		problems = append(problems, gaps.OfApollo(c.Policy, severity).Problems(c.Policy.File)...).Sorted()
	}
	switch {
	case o.routerFile == "" && o.wiring.InFront:
	case o.routerFile == "":
		problems = append(problems, routerfile.CheckDefaultTimeout(c.Policy)...).Sorted()
	case o.routerName == routerHive:
		hive := hivewiring.CheckOptions{Record: o.wiring.Record, Secrets: o.wiring.Secrets, Proxying: o.wiring.Proxying}
		problems = append(problems, hive.Check(c.Policy, o.routerFile, o.router)...)
	default:
		problems = append(problems, o.wiring.Check(c.Policy, o.routerFile, o.router)...)
	}
	ok := problems.Count(policy.Error) == 0 && (!o.strict || len(problems) == 0)
	return checked{name, ok, problems, lint.Summarize(c)}, nil
}

func printChecked(out io.Writer, results []checked) error {
	for i, result := range results {
		if i > 0 {
			fmt.Fprintln(out)
		}
		for _, problem := range result.Problems {
			fmt.Fprintln(out, problem)
		}
		fmt.Fprintf(out, "%s: %s\n", result.File, result.verdict())
		if result.OK {
			if err := result.Summary.Print(out); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r checked) verdict() string {
	verdict := "failed"
	if r.OK {
		verdict = "ok"
	}
	for _, severity := range []policy.Severity{policy.Error, policy.Warning} {
		if n := r.Problems.Count(severity); n == 1 {
			verdict += fmt.Sprintf(", 1 %s", severity)
		} else if n > 1 {
			verdict += fmt.Sprintf(", %d %ss", n, severity)
		}
	}
	return verdict
}
