package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"graphquota/internal/accounts/input"
	"graphquota/internal/accounts/mirror"
	"graphquota/internal/server/admin"
)

// This file reads files of grants and of records, and sends them to a sidecar.

const listFileHelp = `FILE is JSON, or YAML or CSV if its name ends in .yaml, .yml, .csv or .tsv. Use - for standard input.
A file with any fault changes nothing.`

// listFile is a file that a command was given.
type listFile struct {
	path   string
	format input.Format
}

func addFileFormat(cmd *cobra.Command, file *listFile) {
	cmd.Flags().Func("file-format", "read the file as `json|yaml|csv`, whatever its name", func(text string) error {
		if file.format = input.Format(text); !slices.Contains([]input.Format{input.JSON, input.YAML, input.CSV}, file.format) {
			return errors.New("use json, yaml or csv")
		}
		return nil
	})
}

// addSyncFlags returns the parameters that a sync's flags stand for.
func addSyncFlags(cmd *cobra.Command) func() url.Values {
	dryRun := cmd.Flags().Bool("dry-run", false, "check the file and count the changes, but make none")
	force := cmd.Flags().Bool("force", false, "go ahead even if that removes more than half of what is there")
	return func() url.Values {
		query := url.Values{"dry_run": {strconv.FormatBool(*dryRun)}}
		if *force {
			query.Set("force", "true")
		}
		return query
	}
}

func (f listFile) read(in io.Reader) (input.File, error) {
	file, err := openInput(in, f.path)
	if err != nil {
		return input.File{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, admin.MaxSyncBody+1))
	if err != nil {
		return input.File{}, fmt.Errorf("%s: %w", f.path, err)
	}
	if len(data) > admin.MaxSyncBody {
		return input.File{}, fmt.Errorf("%s is larger than %d MiB", f.path, admin.MaxSyncBody>>20)
	}
	if f.format == "" {
		f.format = input.FormatOf(f.path)
	}
	return input.File{Data: data, Format: f.format}, nil
}

// putListFile sends the file's items as JSON. check may report faults in an item before it is sent.
func putListFile[T any](cmd *cobra.Command, client *adminClient, form *input.Form[T], from listFile, check func(*T, input.Report), call adminCall, as format) error {
	file, err := from.read(cmd.InOrStdin())
	if err != nil {
		return err
	}
	call.body = []byte("[")
	err = form.File(file)(func(item *T, _ int, fault input.Report) {
		check(item, fault)
		if len(call.body) > 1 {
			call.body = append(call.body, ',')
		}
		text, _ := json.Marshal(item) // It has only values that JSON can hold.
		call.body = append(call.body, text...)
	})
	if invalid, ok := errors.AsType[*input.InvalidError](err); ok {
		return faultsIn(form, from.path, file, invalid)
	}
	call.body, client.timeout = append(call.body, ']'), bulkTimeout
	err = showAdmin(cmd, client, call, as, func(out io.Writer, s mirror.Summary) {
		fmt.Fprintf(out, "%d added, %d changed, %d removed, %d unchanged\n", s.Added, s.Changed, s.Removed, s.Unchanged)
		if s.Ended > 0 {
			fmt.Fprintf(out, "%d left out, as their until has passed\n", s.Ended)
		}
		if s.NeedsForce {
			fmt.Fprintln(out, "That removes more than half, and so needs --force.")
		}
		if call.query.Get("dry_run") == "true" {
			fmt.Fprintln(out, "This was a dry run: nothing was changed.")
		}
	})
	if refused, ok := errors.AsType[*adminError](err); ok && refused.failure.Problems != nil {
		return faultsIn(form, from.path, file, &input.InvalidError{Problems: refused.failure.Problems, More: refused.failure.More})
	}
	return err
}

// faultsIn spells problems as file:line: field: message.
func faultsIn[T any](form *input.Form[T], path string, file input.File, invalid *input.InvalidError) error {
	form.Locate(file, invalid.Problems) // A sidecar knows only the lines of what it was sent.
	var text strings.Builder
	for _, p := range invalid.Problems {
		place := path
		if p.Line > 0 && !strings.HasPrefix(p.Field, "row ") {
			place += ":" + strconv.Itoa(p.Line)
		}
		fmt.Fprintf(&text, "%s: %s: %s\n", place, p.Field, p.Message)
	}
	if invalid.More > 0 {
		fmt.Fprintf(&text, "and %d more problems\n", invalid.More)
	}
	return errors.New(text.String() + "Nothing was changed")
}

// exportCommand returns a command that prints a list as a sidecar sends it.
func exportCommand(short, path string, parameters queryFlags) *cobra.Command {
	cmd := &cobra.Command{Use: "export", Short: short, Args: cobra.NoArgs}
	client := addAdminClient(cmd)
	cmd.Flags().Var(new(formatJSON), "format", "the result is JSON either way")
	_ = cmd.Flags().MarkHidden("format") // It fails only for a flag that does not exist.
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client.timeout = bulkTimeout
		return showAdmin[json.RawMessage](cmd, client, adminCall{path: path, query: parameters.query()}, formatJSON, nil)
	}
	return cmd
}
