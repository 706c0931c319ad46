package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set by the linker in release builds.
var version = "0.2.0-dev"

func init() { commands = append(commands, versionCommand) }

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the version of this build", Args: cobra.NoArgs}
	output := addFormat(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		build := struct {
			Version  string `json:"version"`
			Go       string `json:"go"`
			Platform string `json:"platform"`
			Commit   string `json:"commit,omitempty"`
		}{version, runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH, commit()}
		if *output == formatJSON {
			return writeJSON(cmd.OutOrStdout(), build)
		}
		details := build.Go + ", " + build.Platform
		if build.Commit != "" {
			details += ", commit " + build.Commit
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "graphquota %s (%s)\n", build.Version, details)
		return err
	}
	return cmd
}

// commit is the one that Go has recorded, with "-dirty" if files had been changed. It is empty for a build
// outside a checkout.
func commit() string {
	var revision, suffix string
	if info, found := debug.ReadBuildInfo(); found {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				revision = setting.Value
			} else if setting.Key == "vcs.modified" && setting.Value == "true" {
				suffix = "-dirty"
			}
		}
	}
	return revision + suffix
}
