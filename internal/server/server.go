package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"graphquota/internal/observe/metrics"
	"graphquota/internal/overload"
	"graphquota/internal/proxy"
	"graphquota/internal/router"
	"graphquota/internal/server/admin"
)

// closingTime is how long open connections are still served once no new ones are taken. A busy one is
// told to close in its next reply, which unlike closing it cannot cross with a request.
const closingTime = 200 * time.Millisecond

// These bound a request on either listener. net/http reads 4 KiB beyond maxHeaderBytes.
const (
	maxHeaderBytes = 16 << 10
	readTimeout    = 5 * time.Second
)

// Options say where and what a Server serves.
type Options struct {
	// These are host:port or unix:///path.
	Listen, OpsListen, ProxyListen string
	SocketMode                     fs.FileMode
	// Secrets are those of the stage listener.
	Secrets router.Secrets
	Adapter router.Adapter
	// Front is served at ProxyListen, and Subgraphs at Listen. Either may be nil.
	Front     *proxy.Front
	Subgraphs *proxy.Subgraphs
	Guard     *overload.Guard
	Metrics   *metrics.Metrics
	// Ready, unless nil, reports whether what a new replica must load has been loaded.
	Ready func() bool
	// Admin is served to those who have one of Tokens, and to no one without Tokens.Admin.
	Admin     *admin.API
	Tokens    admin.Tokens
	Tracing   bool
	Profiling bool
	Logger    *slog.Logger
}

// Server is the listeners.
type Server struct {
	stages                     stageHandler
	stageServer, opsServer     *http.Server
	stageListener, opsListener net.Listener
	// These two are nil without a Front.
	frontServer   *http.Server
	frontListener net.Listener
	ready         atomic.Bool
	failed        chan error
}

// Start opens the listeners and serves them in the background.
func Start(options Options) (*Server, error) {
	s := &Server{failed: make(chan error, 3)}
	s.stages.Options = options
	var err error
	if s.stageListener, err = listen(options.Listen, options.SocketMode); err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	if s.opsListener, err = listen(options.OpsListen, options.SocketMode); err != nil {
		return nil, errors.Join(fmt.Errorf("--ops-listen: %w", err), s.stageListener.Close())
	}

	errorLog := slog.NewLogLogger(options.Logger.Handler(), slog.LevelDebug)
	if options.Front != nil {
		if s.frontListener, err = listen(options.ProxyListen, options.SocketMode); err != nil {
			return nil, errors.Join(fmt.Errorf("--proxy-listen: %w", err), s.stageListener.Close(), s.opsListener.Close())
		}
		s.frontServer = frontServer(options)
		s.frontServer.ErrorLog = errorLog
		go func() { s.failed <- s.frontServer.Serve(lazyListener{Listener: s.frontListener}) }()
	}

	s.stageServer, s.opsServer = s.stages.server(), opsServer(options, &s.ready)
	s.stageServer.ErrorLog, s.opsServer.ErrorLog = errorLog, errorLog
	s.ready.Store(true)
	go func() { s.failed <- s.stageServer.Serve(lazyListener{s.stageListener, stageIdleTimeout}) }()
	go func() { s.failed <- s.opsServer.Serve(s.opsListener) }()
	return s, nil
}

// Addresses returns where the listeners are, under the names that the log gives them.
func (s *Server) Addresses() []slog.Attr {
	addresses := []slog.Attr{slog.String("listen", addressOf(s.stageListener)), slog.String("ops_listen", addressOf(s.opsListener))}
	if s.frontListener != nil {
		addresses = append(addresses, slog.String("proxy_listen", addressOf(s.frontListener)))
	}
	return addresses
}

// Failed yields an error if a listener stops before Stop is called.
func (s *Server) Failed() <-chan error { return s.failed }

// Stop turns unready, serves on for delay, and then lets the calls in flight finish within timeout.
func (s *Server) Stop(delay, timeout time.Duration) error {
	s.ready.Store(false)
	if delay > 0 {
		// Behind a Service, the router's next connection goes to another replica.
		s.stages.leaving.Store(true)
		if s.frontServer != nil {
			s.frontServer.SetKeepAlivesEnabled(false)
		}
		time.Sleep(delay)
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout+closingTime)
	defer cancel()
	// Clients' requests go first, since their fetches may still need the stage listener.
	var err error
	if front := s.stages.Front; front != nil {
		front.CloseStreams()
		err = s.frontServer.Shutdown(ctx)
		front.AwaitSockets(ctx)
	}
	_ = s.stageListener.Close() // It fails only if the listener has stopped already.
	s.stages.leaving.Store(true)
	time.Sleep(closingTime)
	return errors.Join(err, s.stageServer.Shutdown(ctx), s.opsServer.Close())
}
