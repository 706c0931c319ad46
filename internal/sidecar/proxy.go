package sidecar

import (
	"context"
	"maps"
	"net/url"
	"slices"

	"graphquota/internal/admission"
	"graphquota/internal/observe/metrics"
	"graphquota/internal/observe/unenforced"
	"graphquota/internal/proxy"
	"graphquota/internal/router/inflight"
)

// Proxying says what the sidecar stands in front of. Its zero value is nothing.
type Proxying struct {
	// Upstream is the origin of a GraphQL server, and Pass its paths that are not counted.
	Upstream *url.URL
	Pass     []string
	// Subgraphs has the URL of each subgraph that is behind the sidecar, by name.
	Subgraphs map[string]*url.URL
}

// runningRequests is nil if no subgraph is behind the sidecar.
func (p Proxying) runningRequests() *inflight.Requests {
	if len(p.Subgraphs) == 0 {
		return nil
	}
	return inflight.New(slices.Collect(maps.Keys(p.Subgraphs)))
}

// startProxies returns nil for each side that was not asked for.
func (s *sidecar) startProxies(ctx context.Context) (front *proxy.Front, subgraphs *proxy.Subgraphs) {
	options := s.options.Proxying
	core := proxy.Core{Engine: func() *admission.Engine { return s.current.Load().engine }, Guard: s.guard, Monitor: s.monitor, Running: s.running, StoreAway: s.shared.Away}
	if options.Upstream != nil {
		front = proxy.NewFront(core, options.Upstream, options.Pass)
		go front.FollowSchema(ctx)
	}
	if s.running != nil {
		subgraphs = proxy.NewSubgraphs(core, options.Subgraphs)
	}
	return front, subgraphs
}

func (m *monitor) Ambiguous() { m.metrics.BadCall(metrics.Ambiguous) }

func (m *monitor) UpstreamFailed(cause error) {
	m.metrics.UpstreamFailed()
	m.upstreamLog.Do(func() { m.logger.Error("a request that was passed on got no answer", "error", cause) })
}

func (m *monitor) Unattributed(subgraph string) {
	m.unenforced.Report(unenforced.FetchUnattributed, subgraph)
}

func (m *monitor) Unsupported(parts string) { m.unenforced.Report(unenforced.RouterUnsupported, parts) }
