package cli

import (
	"encoding/json"
	"errors"
	"io"

	"github.com/spf13/cobra"
)

// format is the value of --format.
type format string

const (
	formatText format = "text"
	formatJSON format = "json"
)

// addFormat gives a command the --format flag.
func addFormat(cmd *cobra.Command) *format {
	chosen := formatText
	cmd.Flags().Var(&chosen, "format", "print the result as text or json")
	return &chosen
}

func (f *format) String() string { return string(*f) }

func (f *format) Type() string { return "format" }

func (f *format) Set(value string) error {
	if format(value) != formatText && format(value) != formatJSON {
		return errors.New("use text or json")
	}
	*f = format(value)
	return nil
}

// show prints a command's result as JSON, or else has writeText print it.
func show[Result any](cmd *cobra.Command, as format, result Result, writeText func(io.Writer) error) error {
	if as == formatJSON {
		return writeJSON(cmd.OutOrStdout(), result)
	}
	return writeText(cmd.OutOrStdout())
}

// writeJSON prints a command's result for --format json.
func writeJSON[Result any](out io.Writer, result Result) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}
