package pipeline

import (
	"context"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/policy/config"
	"graphquota/internal/router"
	"graphquota/internal/router/apollo"
	"graphquota/internal/router/apollo/wiring"
	"graphquota/internal/router/coprocessor"
	"graphquota/internal/router/model"
)

// Build is the [model.Builder] for Apollo Router. Its router calls the adapter in this process.
func Build(c *config.Config, engine *admission.Engine, now func() time.Time) (model.Router, error) {
	// The model has no other coprocessor to call. A scenario's `context` stands for what that one sets.
	unchained := *c.Policy
	unchained.Chain = nil
	stages, err := wiring.Read([]byte(wiring.Generate(&unchained, wiring.Options{})))
	if err != nil {
		return nil, err
	}
	adapter := apollo.NewAdapter(coprocessor.Options{Engine: engine})
	sidecar := func(ctx context.Context, payload []byte) ([]byte, error) {
		return adapter.Reply(ctx, router.Call{Now: now(), Payload: payload}, nil)
	}
	return &Router{Wiring: stages, Manifest: c.Manifest, Sidecar: sidecar}, nil
}
