package server

import (
	"net/http"
	"time"

	"graphquota/internal/observe/tracing"
	"graphquota/internal/proxy"
)

// frontServer serves the clients of the proxy. It keeps a connection only from when a request has arrived until
// that has been answered, so those that are idle or slow make room for others.
func frontServer(options Options) *http.Server {
	server := &http.Server{
		MaxHeaderBytes: 2 * maxHeaderBytes, ReadHeaderTimeout: 2 * readTimeout,
		// A load balancer must be the one to close an idle connection, or its next request could cross with that.
		IdleTimeout: 11 * time.Minute,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			connection := connectionOf(r)
			defer connection.release()
			if options.Tracing {
				r = r.WithContext(tracing.Continue(r.Context(), r.Header))
			}
			options.Front.Serve(w, r, func() { connection.keep() })
		}),
		DisableGeneralOptionsHandler: true,
	}
	boundConnections(server, 2048, proxy.MaxOpen, 250*time.Millisecond)
	return server
}
