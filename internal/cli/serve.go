package cli

import (
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/spf13/cobra"

	"graphquota/internal/observe/logging"
	"graphquota/internal/observe/record"
	"graphquota/internal/server"
	"graphquota/internal/server/admin"
	"graphquota/internal/sidecar"
	"graphquota/internal/store/memory"
)

// logFlushTimeout is how long the process waits at its end for the log to be read.
const logFlushTimeout = time.Second

func init() { commands = append(commands, serveCommand) }

// logPatience is how long a sidecar that logs unwritten use waits for a reader of its log that has stopped.
const logPatience = 5 * time.Second

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the sidecar",
		Long: `Run the sidecar.

The policy, its schema and its manifest are reloaded when they change, and on SIGHUP.
SIGTERM or SIGINT starts the drain; a second one ends the process at once.`,
		Args: cobra.NoArgs,
	}
	options := sidecar.Options{Version: version}
	logFormat, logLevel := formatJSON, slog.LevelInfo
	flags := cmd.Flags()
	flags.StringVar(&options.Config, "config", "", "the policy `file` (default: a built-in policy)")
	flags.StringVar(&options.Server.Listen, "listen", "127.0.0.1:8081", "where the router calls: host:port or unix:///path")
	addStageSecret(cmd, &options.Server.Secrets, "the first segment of the path of stage calls, or none; NEW,OLD takes both")
	flags.StringVar(&options.Server.OpsListen, "ops-listen", "127.0.0.1:8082", "where probes, metrics, the admin API and the console are")
	var proxying proxyFlags
	proxying.add(cmd)
	flags.StringVar(&options.Server.ProxyListen, "proxy-listen", "127.0.0.1:8080", "where clients call, with --upstream")
	socketMode := flags.String("socket-mode", "0666", "the permissions of a unix socket, in octal")
	flags.DurationVar(&options.DrainDelay, "drain-delay", 0, "how long to serve on after SIGTERM, for a router that is stopping too")
	flags.DurationVar(&options.ShutdownTimeout, "shutdown-timeout", 10*time.Second, "how long calls in flight may then take, and then the use that waits for the store")
	flags.IntVar(&options.MaxCounts, "max-counts", memory.DefaultCapacity, "the most counts to keep in memory")
	flags.StringVar(&options.Record, "record", "", "record traffic in this `file`, for recommend and replay")
	flags.Int64Var(&options.Recording.MaxSize, "record-max-size", record.DefaultMaxSize, "the `bytes` at which a recording rotates")
	flags.IntVar(&options.Recording.MaxFiles, "record-max-files", record.DefaultMaxFiles, "how many files of a recording to keep")
	flags.StringVar(&options.Server.Tokens.Admin, "admin-token", "", "turn on the admin API and the console, for this token (prefer the environment)")
	flags.StringVar(&options.Server.Tokens.Viewer, "viewer-token", "", "a second token for them, which can change nothing (prefer the environment)")
	operators := flags.String("operators", "", "turn them on for the named operators in this `file`, which reloads")
	flags.BoolVar(&options.Server.Tracing, "tracing", false, "export spans over OTLP/HTTP, as the OTEL_ variables say")
	flags.BoolVar(&options.Server.Profiling, "pprof", false, "serve /debug/pprof/ on the ops port, to anyone")
	flags.TextVar(&logLevel, "log-level", logLevel, "the lowest `level` to log: debug, info, warn or error")
	flags.Var(&logFormat, "log-format", "log as text or json")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		mode, err := strconv.ParseUint(*socketMode, 8, 9)
		switch tokens := options.Server.Tokens; {
		case tokens.Viewer != "" && tokens.Viewer == tokens.Admin:
			return misuse("--viewer-token must differ from --admin-token, or a viewer could change things")
		case options.Server.Secrets == nil && server.IsExposed(options.Server.Listen):
			return misuse("other hosts can reach --listen " + options.Server.Listen + ", and a stage call can spend or refund any caller's quota:\n" +
				"set --stage-secret (GRAPHQUOTA_STAGE_SECRET) here and for router-config, or --stage-secret none if only the router can connect")
		case err != nil:
			return misuse("--socket-mode must be octal permissions, such as 0660")
		case options.MaxCounts < 1 || options.Recording.MaxSize < 1 || options.Recording.MaxFiles < 1:
			return misuse("--max-counts, --record-max-size and --record-max-files must be at least 1")
		}
		options.Server.SocketMode = fs.FileMode(mode)
		if options.Proxying, err = proxying.parse(); err != nil {
			return err
		}
		if tokens := &options.Server.Tokens; *operators != "" {
			if tokens.Named, err = admin.OpenOperators(*operators, *tokens); err != nil {
				return fmt.Errorf("--operators: %w", err)
			}
		}

		// Without this, a write to a stderr that its reader has closed would end the process.
		signal.Ignore(syscall.SIGPIPE)
		log := logging.New(cmd.ErrOrStderr(), logging.Options{JSON: logFormat == formatJSON, Level: logLevel})
		defer log.Close(logFlushTimeout)
		options.Logger, options.LogLinesDropped = log.Logger(), log.Dropped
		options.AwaitLog = func() { log.Await(logPatience) }
		// Libraries that use the standard logger must not write to stderr directly either.
		slog.SetDefault(options.Logger)
		// Near a container's memory limit, the collector then runs instead of letting the heap double.
		if _, err := memlimit.Set(); err != nil {
			options.Logger.Debug("found no memory limit", "error", err)
		}

		if err := serveUntilSignal(cmd.Context(), options); err != nil {
			// The error goes through the queue too, so that a full stderr cannot delay the exit.
			fmt.Fprintln(log, err)
			return errReported
		}
		return nil
	}
	return cmd
}

// serveUntilSignal runs the sidecar. It reloads on SIGHUP, and drains on SIGTERM or SIGINT.
func serveUntilSignal(ctx context.Context, options sidecar.Options) error {
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)
	defer signal.Stop(reload)
	options.Reload = reload

	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	// After the first signal the default handling returns, so that a second one ends the process.
	context.AfterFunc(ctx, stop)
	return sidecar.Run(ctx, options)
}
