package cli

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"graphquota/internal/server/admin"
)

// printOperator prints a new token, and the entry that admits it. The entry alone goes to standard output,
// so that appending that to the file of operators cannot put the token there.
func printOperator(cmd *cobra.Command, name, role string, as format) (err error) {
	if err := admin.CheckOperatorName(name); err != nil {
		return misuse("--operator: " + err.Error())
	} else if role != "admin" && role != "viewer" {
		return misuse("--role must be admin or viewer")
	}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Name != "operator" && flag.Name != "role" && flag.Name != "format" {
			err = misuse("--" + flag.Name + " is for a caller's token, and cannot stand beside --operator")
		}
	})
	if err != nil {
		return err
	}
	token := "gqo_" + rand.Text() + rand.Text()
	digest := sha256.Sum256([]byte(token))
	if as == formatJSON {
		return writeJSON(cmd.OutOrStdout(), map[string]string{"name": name, "role": role, "token": token, "token_sha256": hex.EncodeToString(digest[:])})
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "The token of %s, which is shown only this once:\n\n  %s\n\nIts entry for the file of --operators:\n", name, token)
	// The line break in front is for a file that has none at its end.
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "\n- name: %q\n  role: %s\n  token_sha256: \"%x\"\n", name, role, digest)
	return err
}
