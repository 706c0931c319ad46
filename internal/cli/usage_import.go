package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"graphquota/internal/server/admin"
	"graphquota/internal/store/ledger"
)

const (
	entriesPerImport = 5000
	// maxLogLine is the longest line of a log that is read.
	maxLogLine = 16 << 20
	// maxProblemsShown bounds the damaged lines that are named.
	maxProblemsShown = 10
)

func usageImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import LOG...",
		Short: "Add the use that a sidecar logged because it had to stop while the store was away",
		Long: `Add the use that a sidecar logged because it had to stop while the store was away.

The log may have any other lines, and any prefix on each. - is standard input. Importing twice counts once.`,
		Example: "  kubectl logs router-0 -c graphquota --previous | coprocessor usage import -",
		Args:    cobra.MinimumNArgs(1),
	}
	client := addAdminClient(cmd)
	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		log := unwrittenLog{numbers: map[string]map[int]bool{}, totals: map[string]int{}}
		for _, name := range files {
			if err := log.readFile(cmd, name); err != nil {
				return err
			}
		}
		if len(log.entries)+len(log.problems) == 0 {
			return errors.New(`no line has unwritten use; give the log of the sidecar that exited with "use is not written"`)
		}
		client.timeout = bulkTimeout
		added := 0
		for entries := range slices.Chunk(log.entries, entriesPerImport) {
			body, _ := json.Marshal(admin.UnwrittenUse{Entries: entries}) // Text always has a JSON form.
			result, err := fetch[admin.Imported](cmd, client, adminCall{method: http.MethodPost, path: "import/usage", body: body})
			if err != nil {
				return err
			}
			added += result.Added
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Added %d of %d entries. The store had no need of the rest.\n", added, len(log.entries))
		return log.gaps()
	}
	return cmd
}

// unwrittenLog is the unwritten use that some logs hold.
type unwrittenLog struct {
	entries []string
	// numbers has the entries that were found of each process, and totals how many it logged.
	numbers  map[string]map[int]bool
	totals   map[string]int
	problems []error
}

func (l *unwrittenLog) readFile(cmd *cobra.Command, name string) error {
	file, err := openInput(cmd.InOrStdin(), name)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := l.read(name, file); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (l *unwrittenLog) read(name string, file io.Reader) error {
	// PowerShell redirects output as UTF-16.
	lines := bufio.NewScanner(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLogLine)
	for line := 1; lines.Scan(); line++ {
		for _, found := range ledger.TextPattern.FindAll(lines.Bytes(), -1) {
			switch u, err := ledger.ParseUnwritten(string(found)); {
			case err != nil:
				if len(l.problems) < maxProblemsShown {
					l.problems = append(l.problems, fmt.Errorf("%s:%d: the entry %w", name, line, err))
				}
			case !l.numbers[u.Process][u.Number]:
				if l.numbers[u.Process] == nil {
					l.numbers[u.Process] = map[int]bool{}
				}
				l.numbers[u.Process][u.Number], l.totals[u.Process], l.entries = true, u.Total, append(l.entries, string(found))
			}
		}
	}
	return lines.Err()
}

// gaps says what could not be imported.
func (l *unwrittenLog) gaps() error {
	problems := l.problems
	for _, process := range slices.Sorted(maps.Keys(l.totals)) {
		if found, total := len(l.numbers[process]), l.totals[process]; found < total {
			problems = append(problems, fmt.Errorf("a sidecar logged %d entries, and only %d were found; import the rest of its log too", total, found))
		}
	}
	return errors.Join(problems...)
}
