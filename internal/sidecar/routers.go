package sidecar

import (
	"context"
	"slices"

	"graphquota/internal/admission"
	"graphquota/internal/proxy"
	"graphquota/internal/router"
	"graphquota/internal/router/apollo"
	"graphquota/internal/router/coprocessor"
	"graphquota/internal/router/hive"
	"graphquota/internal/router/inflight"
)

// routers is an adapter that gives each call to the adapter of the router that made it.
type routers struct {
	apollo, hive *coprocessor.Shell
}

func newRouters(engine *admission.Engine, m *monitor, running *inflight.Requests) *routers {
	options := coprocessor.Options{Engine: engine, Monitor: m, Running: running}
	return &routers{apollo.NewAdapter(options), hive.NewAdapter(options, m.Unsupported)}
}

// Reply implements [router.Adapter]. Apollo's adapter also gets whatever is no stage call, and says why.
func (r *routers) Reply(ctx context.Context, call router.Call, dst []byte) ([]byte, error) {
	if hive.IsStage(router.StageOf(call.Payload)) {
		return r.hive.Reply(ctx, call, dst)
	}
	return r.apollo.Reply(ctx, call, dst)
}

// Identify implements [router.Identifier] for chained calls, which only Apollo Router makes.
func (r *routers) Identify(ctx context.Context, call router.Call) { r.apollo.Identify(ctx, call) }

// routerStages lists the stages of all routers, as metrics name them.
func routerStages() []string {
	return slices.Concat(apollo.Stages(), hive.Stages(), []string{proxy.RequestStage, proxy.FetchStage})
}

// routerSettings lists the settings that any router's wiring may be found to lack.
func routerSettings() []string { return slices.Concat(apollo.Settings(), hive.Settings()) }
