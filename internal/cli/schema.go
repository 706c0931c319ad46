package cli

import (
	"github.com/spf13/cobra"

	"graphquota/internal/policy"
)

func init() { commands = append(commands, schemaCommand) }

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of the policy file, for editors",
		Example: "  coprocessor schema > policy.schema.json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			schema, err := policy.JSONSchema()
			if err != nil {
				return err
			}
			_, err = cmd.OutOrStdout().Write(schema)
			return err
		},
	}
}
