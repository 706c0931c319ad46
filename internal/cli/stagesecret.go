package cli

import (
	"github.com/spf13/cobra"

	"graphquota/internal/router"
)

// addStageSecret gives a command the flag --stage-secret, and fills secrets before the command runs.
// The flag is a plain string, because the flag parser quotes any value that it rejects.
func addStageSecret(cmd *cobra.Command, secrets *router.Secrets, usage string) {
	text := cmd.Flags().String("stage-secret", "", usage+" (prefer the environment)")
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		if *secrets, err = router.ParseSecrets(*text); err != nil {
			return misuse("--stage-secret: " + err.Error())
		}
		return nil
	}
}
