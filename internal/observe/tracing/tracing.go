// Package tracing adds a span for each stage call to the router's trace.
package tracing

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"graphquota/internal/admission"
	"graphquota/internal/graphql/operation"
)

// Tracer exports spans over OTLP/HTTP, in the background, as the OTEL_ variables say.
type Tracer struct {
	provider *sdk.TracerProvider
	tracer   trace.Tracer
}

// New returns a tracer, or nil if the environment turns tracing off or makes it impossible. No setting
// of tracing is worth a sidecar that does not start, so it only logs them. It does not wait for a collector.
func New(ctx context.Context, version string, logger *slog.Logger) *Tracer {
	if !exportsOTLP(logger) {
		return nil
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		logger.Warn("tracing is off: cannot follow the OTEL_EXPORTER_OTLP_ variables", "error", err)
		return nil
	}
	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "graphquota"), attribute.String("service.version", version)),
		resource.WithFromEnv())
	if err != nil {
		logger.Warn("skipping each part of OTEL_RESOURCE_ATTRIBUTES that is not key=value", "error", err)
	}
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(service))
	return &Tracer{provider, provider.Tracer("graphquota")}
}

// Continue returns a context in the trace that the headers of the router's own HTTP request name.
// Those inside the payload are the client's, and are not followed.
func Continue(ctx context.Context, headers http.Header) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(headers))
}

// Record writes the span of a call that has been answered. It holds no caller, token or document.
func (t *Tracer) Record(ctx context.Context, stage string, arrived time.Time, result *admission.Result) {
	_, span := t.tracer.Start(ctx, "graphquota "+stage, trace.WithTimestamp(arrived), trace.WithSpanKind(trace.SpanKindServer))
	defer span.End()
	if !span.IsRecording() {
		return
	}
	verdict := &result.Verdict
	span.SetAttributes(attribute.Bool("graphquota.refused", verdict.Refused()))
	for _, decision := range verdict.Quotas {
		span.SetAttributes(attribute.String("graphquota.quota."+decision.Quota.Name, decision.Outcome.String()))
	}
	if verdict.Refused() {
		span.SetAttributes(attribute.String("graphquota.code", string(verdict.Code)), attribute.Int64("graphquota.retry_after", verdict.RetryAfter))
	}
	if operations := result.Judged; len(operations) == 1 && operations[0].Reading == operation.Priced {
		span.SetAttributes(attribute.Int64("graphquota.cost", operations[0].Cost))
	}
}

// Close sends the spans that are waiting.
func (t *Tracer) Close(ctx context.Context) error { return t.provider.Shutdown(ctx) }
