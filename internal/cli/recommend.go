package cli

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"graphquota/internal/offline/recommend"
	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
)

func init() { commands = append(commands, recommendCommand) }

func recommendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recommend RECORDING...",
		Short: "Propose a policy from recorded traffic",
		Long: "Propose a policy from the traffic that `serve --record` wrote: limits by tier, by subgraph and for\n" +
			"expensive operations, each a multiple of the observed p99. It starts in shadow mode.\n\n" + recordingHelp,
		Example: "  coprocessor recommend --base policy.yaml --html report.html recordings/* > proposed.yaml\n" +
			"  coprocessor recommend --by account recordings/*",
		Args: recordingArgs,
	}
	var options recommend.Options
	cmd.Flags().Float64Var(&options.Multiple, "multiple", recommend.DefaultMultiple, "how many times the p99 to allow")
	cmd.Flags().DurationVar(&options.Window, "window", recommend.DefaultWindow, "the window of the callers' rules")
	cmd.Flags().StringVar((*string)(&options.By), "by", string(recommend.ByCaller), "keep the limits for each caller or for each account")
	report := cmd.Flags().String("html", "", "also write a report with plots to this `file`")
	base := cmd.Flags().String("base", "", "keep all of this policy `file` but the quotas that are proposed")
	var router routerName
	addRouter(cmd, &router)
	output := addFormat(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if err := checkRecommendFlags(options, *report); err != nil {
			return err
		}
		if cmd.Flags().Changed("base") {
			text, err := config.ReadYAML(*base)
			if err != nil {
				return err
			}
			options.Into = &recommend.Existing{Text: text}
			if options.Into.Policy, err = policy.Parse(*base, text, router.policyOptions()); err != nil {
				return err
			}
		}
		in, finished := openRecording(cmd, paths)
		proposal, err := recommend.From(cmd.Context(), in, options)
		finished()
		if err != nil {
			return err
		}
		warnAbout(cmd, proposal.Recording)
		if *output == formatJSON {
			err = writeJSON(cmd.OutOrStdout(), proposal)
		} else {
			_, err = io.WriteString(cmd.OutOrStdout(), proposal.Policy)
		}
		if err != nil || *report == "" {
			return err
		}
		return writeReport(*report, proposal)
	}
	return cmd
}

func checkRecommendFlags(o recommend.Options, report string) error {
	if o.By != recommend.ByCaller && o.By != recommend.ByAccount {
		return misuse("--by must be caller or account")
	}
	if sensible := o.Multiple >= 1 && o.Multiple <= 1000; !sensible {
		return misuse("--multiple must be from 1 to 1000")
	}
	if o.Window < time.Second || o.Window > 24*time.Hour || o.Window%time.Second != 0 {
		return misuse("--window must be a whole number of seconds, from 1s to 24h")
	}
	// `--html recordings/*` would otherwise write over the first recording.
	if extension := filepath.Ext(report); report != "" && extension != ".html" && extension != ".htm" {
		return misuse("--html takes the name of the report, which must end in .html")
	}
	return nil
}

// writeReport keeps the file private, as it names callers.
func writeReport(path string, proposal *recommend.Proposal) error {
	var page bytes.Buffer
	if err := proposal.WriteHTML(&page); err != nil {
		return err
	}
	if err := os.WriteFile(path, page.Bytes(), 0o600); err != nil {
		return fmt.Errorf("cannot write the report: %w", err)
	}
	return nil
}
