package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"graphquota/internal/offline/scenario"
	"graphquota/internal/router/apollo/pipeline"
)

func init() { commands = append(commands, testCommand) }

// testReport is the result of `test`.
type testReport struct {
	Passed    int               `json:"passed"`
	Failed    int               `json:"failed"`
	Skipped   int               `json:"skipped"`
	Scenarios []scenario.Result `json:"scenarios"`
}

func testCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test FILE|FOLDER...",
		Short: "Run scenarios against a policy, on a simulated clock",
		Long: `Run scenarios against a policy, on a simulated clock.

The code that serves traffic decides each request, with no router and no store. A
scenario is skipped if it needs the real router: it says needs_router, sends its own
Authorization header, or fetches for @defer or a subscription. The status is 1 if a
scenario fails or does not load, or if none ran. docs/reference/scenarios.md has the format.

With --router hive or proxy, operations are priced and refunded as in that way of running.`,
		Args: cobra.MinimumNArgs(1),
	}
	var router routerName
	addRouter(cmd, &router)
	output := addFormat(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		files, err := scenario.Find(paths)
		if err != nil {
			return err
		}
		var report testReport
		for _, file := range files {
			report.add(scenario.Test(cmd.Context(), file, pipeline.Build, scenario.Way(router)))
		}
		err = show(cmd, *output, report, report.write)
		if err == nil && (report.Failed > 0 || report.Passed == 0) {
			return errReported
		}
		return err
	}
	return cmd
}

func (r *testReport) add(result scenario.Result) {
	r.Scenarios = append(r.Scenarios, result)
	switch result.Verdict {
	case scenario.Passed:
		r.Passed++
	case scenario.Skipped:
		r.Skipped++
	default:
		r.Failed++
	}
}

var verdictLines = map[scenario.Verdict]string{
	scenario.Passed:  "ok    %s\n",
	scenario.Failed:  "FAIL  %s\n",
	scenario.Invalid: "FAIL  %s: does not load\n",
	scenario.Skipped: "skip  %s: not run, as it needs the real router\n",
}

func (r *testReport) write(out io.Writer) error {
	var text strings.Builder
	for _, result := range r.Scenarios {
		if result.Reason != "" {
			fmt.Fprintf(&text, "skip  %s: %s\n", result.File, result.Reason)
			continue
		}
		fmt.Fprintf(&text, verdictLines[result.Verdict], result.File)
		for _, problem := range result.Problems {
			fmt.Fprintf(&text, "      %s\n", problem)
		}
	}
	_, err := fmt.Fprintf(out, "%s%d passed, %d failed, %d skipped\n", &text, r.Passed, r.Failed, r.Skipped)
	return err
}
