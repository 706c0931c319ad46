package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"graphquota/internal/router"
	"graphquota/internal/server/admin"
)

const (
	defaultOpsHost = "127.0.0.1"
	defaultOpsPort = "8082"
	// adminTimeout bounds an ordinary call, and bulkTimeout a sync or an export.
	adminTimeout = 30 * time.Second
	bulkTimeout  = 10 * time.Minute
)

// adminClient calls the admin API of a running sidecar.
type adminClient struct {
	url, token string
	// urlTyped is true if --url was on the command line, and not in the environment.
	urlTyped bool
	// base is the ops port's URL, once it is known.
	base    string
	timeout time.Duration
	// warn is told once that the replica's replies are out of date.
	warn func(string)
}

// addAdminClient gives a command the flags that say which sidecar to call. It must be called after
// the command's Args is set.
func addAdminClient(cmd *cobra.Command) *adminClient {
	c := &adminClient{timeout: adminTimeout, warn: func(text string) { cmd.PrintErrln(text) }}
	flags := cmd.Flags()
	flags.StringVar(&c.url, "url", "http://"+defaultOpsHost+":"+defaultOpsPort, "the sidecar's ops port (in the environment, GRAPHQUOTA_OPS_URL)")
	flags.StringVar(&c.token, "admin-token", "", "the sidecar's admin token, its viewer token, or an operator's (prefer the environment)")
	// Arguments are checked before the environment is read, which marks a flag as changed too.
	checkArgs := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		c.urlTyped = flags.Changed("url")
		return cmp.Or(checkArgs(cmd, args), rejectEmpty(flags, args))
	}
	return c
}

// findOpsPort chooses the URL to call. GRAPHQUOTA_URL may have been set for this command, but it is
// also how the router is told the sidecar's other port. So it is asked which it is, without the token.
func (c *adminClient) findOpsPort(ctx context.Context) string {
	forRouter, _ := router.CutSecret(os.Getenv("GRAPHQUOTA_URL"))
	opsURL := os.Getenv("GRAPHQUOTA_OPS_URL")
	switch {
	case c.urlTyped:
		return c.url
	case opsURL != "":
		return opsURL
	case forRouter == "":
		return c.url
	case strings.HasPrefix(forRouter, "unix:") || lacksAdminRoutes(ctx, forRouter):
		return opsPortBeside(forRouter, os.Getenv("GRAPHQUOTA_OPS_LISTEN"))
	default:
		return forRouter
	}
}

// lacksAdminRoutes reports whether a server answers, and says that it has no admin API. One that does
// not answer may be an ops port that is down, and no other sidecar must be called in its place.
func lacksAdminRoutes(ctx context.Context, base string) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(base, "/")+"/admin/usage", nil)
	if err != nil {
		return false
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	missing := response.StatusCode == http.StatusNotFound || response.StatusCode == http.StatusMethodNotAllowed
	return missing && readFailure(response).Error == ""
}

// opsPortBeside returns the ops port of the sidecar that the router calls at stageURL. opsListen is
// that sidecar's --ops-listen, if it is known.
func opsPortBeside(stageURL, opsListen string) string {
	host, port, _ := net.SplitHostPort(opsListen) // Both are empty if it is not set.
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = defaultOpsHost
		if stages, err := url.Parse(stageURL); err == nil && stages.Scheme != "unix" {
			host = stages.Hostname()
		}
	}
	return "http://" + net.JoinHostPort(host, cmp.Or(port, defaultOpsPort))
}

func readFailure(response *http.Response) (failure admin.Failure) {
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&failure) // Another server's page says nothing of use.
	return failure
}

// adminCall is one request. Its path follows /admin/.
type adminCall struct {
	method, path string
	query        url.Values
	body         []byte
}

// adminError is a reply whose status is not 200.
type adminError struct {
	url, status string
	code        int
	failure     admin.Failure
}

func (e *adminError) Error() string {
	message := cmp.Or(e.failure.Error, "is that the ops port of a sidecar?")
	if e.code == http.StatusBadRequest {
		return message
	}
	return fmt.Sprintf("%s answered %s: %s", e.url, e.status, message)
}

// do makes a call, and gives the body of a successful reply to read.
func (c *adminClient) do(ctx context.Context, call adminCall, read func(io.Reader) error) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	if c.base == "" {
		c.base = strings.TrimSuffix(c.findOpsPort(ctx), "/")
	}
	target := c.base + "/admin/" + call.path + "?" + call.query.Encode()
	request, err := http.NewRequestWithContext(ctx, cmp.Or(call.method, http.MethodGet), target, bytes.NewReader(call.body))
	if err != nil || request.URL.Host == "" {
		return misuse("--url must be like http://127.0.0.1:8082")
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	if call.body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return fmt.Errorf("cannot reach the sidecar's ops port: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return &adminError{c.base, response.Status, response.StatusCode, readFailure(response)}
	}
	if since := response.Header.Get(admin.StaleHeader); since != "" && c.warn != nil {
		c.warn("Warning: this replica has not reached the store since " + since + ". It shows the grants and records of that time.")
		c.warn = nil
	}
	return read(response.Body)
}

// fetch makes a call whose reply is JSON.
func fetch[Result any](cmd *cobra.Command, c *adminClient, call adminCall) (result Result, err error) {
	err = c.do(cmd.Context(), call, func(body io.Reader) error {
		if err := json.NewDecoder(body).Decode(&result); err != nil {
			return fmt.Errorf("the reply of %s is not that of a sidecar's ops port: %w", c.base, err)
		}
		return nil
	})
	return result, err
}

// showAdmin makes a call and prints its result.
func showAdmin[Result any](cmd *cobra.Command, c *adminClient, call adminCall, as format, printText func(io.Writer, Result)) error {
	result, err := fetch[Result](cmd, c, call)
	if err != nil {
		return err
	}
	return showResult(cmd, result, as, printText)
}

// showResult prints JSON, or text whose tabs separate columns.
func showResult[Result any](cmd *cobra.Command, result Result, as format, printText func(io.Writer, Result)) error {
	if as == formatJSON {
		return writeJSON(cmd.OutOrStdout(), result)
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	printText(table, result)
	return table.Flush()
}

// queryFlags are string flags that become parameters of the same names.
type queryFlags map[string]*string

func (f queryFlags) query() url.Values {
	query := url.Values{}
	for name, value := range f {
		if *value != "" {
			query.Set(name, *value)
		}
	}
	return query
}

// rejectEmpty refuses a flag or an argument that is empty, as an unset shell variable is. Leaving it
// out would mean something wider.
func rejectEmpty(flags *pflag.FlagSet, args []string) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		if flag.Value.Type() == "string" && flag.Value.String() == "" && flag.Name != "admin-token" && !admin.MayBeEmpty(flag.Name) {
			err = misuse("--" + flag.Name + " is empty")
		}
	})
	if slices.Contains(args, "") {
		return misuse("an argument is empty")
	}
	return err
}
