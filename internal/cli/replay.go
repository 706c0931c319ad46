package cli

import (
	"github.com/spf13/cobra"

	"graphquota/internal/offline/replay"
	"graphquota/internal/policy/config"
)

func init() { commands = append(commands, replayCommand) }

func replayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay --config FILE RECORDING...",
		Short: "Show who a policy would have refused in recorded traffic",
		Long: "Run the traffic that `serve --record` wrote through a policy, on the recorded clock and with no store,\n" +
			"and show who would have been refused, beside what happened.\n\n" + recordingHelp,
		Example: "  coprocessor replay --config proposed.yaml recordings/*",
		Args:    recordingArgs,
	}
	file := cmd.Flags().String("config", "", "the policy `file` to try")
	top := cmd.Flags().Int("top", 20, "how many of the most refused callers to list")
	var accounts listFile
	addAccountsFile(cmd, &accounts)
	var router routerName
	addRouter(cmd, &router)
	output := addFormat(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if *file == "" {
			return misuse("name the policy to try with --config FILE")
		}
		if *top < 0 {
			return misuse("--top must be 0 or more")
		}
		proposed, err := config.Load(*file, router.policyOptions())
		if err != nil {
			return err
		}
		known, err := loadRecords(cmd, accounts, proposed.Policy)
		if err != nil {
			return err
		}
		in, finished := openRecording(cmd, paths)
		report, err := replay.Run(cmd.Context(), proposed, known, in, *top)
		finished()
		if err != nil {
			return err
		}
		warnAbout(cmd, report.Recording)
		return show(cmd, *output, report, report.WriteText)
	}
	return cmd
}
