package server

import (
	"errors"
	"io"
	"net/http"
	"net/http/pprof"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"

	"graphquota/internal/server/admin"
	"graphquota/internal/server/console"
)

// opsServer keeps a connection only while it works on a request that has arrived in full. The admin
// API and the console set longer deadlines of their own.
func opsServer(options Options, ready *atomic.Bool) *http.Server {
	routes := opsRoutes(options, ready)
	server := &http.Server{
		MaxHeaderBytes: maxHeaderBytes, ReadTimeout: readTimeout, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			connection := connectionOf(r)
			defer connection.release()
			if r.ContentLength == 0 {
				connection.keep()
			} else {
				// net/http looks at the type of the body in its own copy of the request.
				r = r.WithContext(r.Context())
				r.Body = keptAtEnd{r.Body, connection}
			}
			routes.ServeHTTP(w, r)
		}),
	}
	boundConnections(server, 128, 64, 50*time.Millisecond)
	return server
}

// keptAtEnd is a body that keeps its connection once it has been read to the end.
type keptAtEnd struct {
	io.ReadCloser
	connection *connection
}

func (b keptAtEnd) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	if errors.Is(err, io.EOF) {
		b.connection.keep()
	}
	return n, err
}

// metricsHandler needs no token, so it gathers for one scrape at a time, and does not compress: each
// compressor holds a megabyte.
func metricsHandler(registry prometheus.Gatherer) http.Handler {
	var gathering sync.Mutex
	return promhttp.HandlerFor(prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		gathering.Lock()
		defer gathering.Unlock()
		return registry.Gather()
	}), promhttp.HandlerOpts{DisableCompression: true})
}

// opsRoutes serves probes, metrics, the admin API and the console. Neither probe calls the store:
// a sidecar's readiness is its pod's, so a store outage would take every router out of service.
func opsRoutes(options Options, ready *atomic.Bool) http.Handler {
	engine := gin.New()
	engine.GET("/healthz", func(c *gin.Context) { c.String(http.StatusOK, "ok\n") })
	engine.GET("/readyz", func(c *gin.Context) {
		switch {
		case !ready.Load():
			c.String(http.StatusServiceUnavailable, "shutting down\n")
		case options.Ready != nil && !options.Ready():
			c.String(http.StatusServiceUnavailable, "loading the grants\n")
		default:
			c.String(http.StatusOK, "ok\n")
		}
	})
	engine.GET("/metrics", gin.WrapH(metricsHandler(options.Metrics.Registry)))
	auth := admin.NewAuthenticator(options.Tokens)
	engine.Any("/admin/*path", gin.WrapH(admin.Handler(options.Admin, auth)))
	engine.Any("/console/*path", gin.WrapH(console.Handler(options.Admin, auth, options.Logger)))
	if options.Profiling {
		engine.GET("/debug/pprof/*profile", func(c *gin.Context) {
			if c.Param("profile") == "/profile" {
				pprof.Profile(c.Writer, c.Request)
			} else {
				pprof.Index(c.Writer, c.Request)
			}
		})
	}
	return engine
}
