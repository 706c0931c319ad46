package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/graphql/jsonscan"
)

const (
	// The upstream's schema is asked for every introspectEvery, and after a failure every retryEvery.
	introspectEvery = time.Minute
	retryEvery      = 5 * time.Second
	maxSchemaBytes  = 32 << 20
)

// introspection asks for what pricing needs, and for no descriptions.
const introspection = `{"query":"{ __schema { queryType { name } mutationType { name } subscriptionType { name } types { kind name ` +
	`fields(includeDeprecated: true) { name type { ...T } args { ...I } } inputFields { ...I } interfaces { name } possibleTypes { name } ` +
	`enumValues(includeDeprecated: true) { name } } } } fragment I on __InputValue { name defaultValue type { ...T } } ` +
	`fragment T on __Type { kind name ofType { kind name ofType { kind name ofType { kind name ofType { kind name ofType { kind name ` +
	`ofType { kind name ofType { kind name } } } } } } } }"}`

// FollowSchema keeps the upstream's schema in force under graph.schema_from_router, until ctx ends.
func (f *Front) FollowSchema(ctx context.Context) {
	var served *admission.Engine
	var next time.Time
	for ticks := time.Tick(250 * time.Millisecond); ; {
		if engine := f.Engine(); engine.Needs().Schema && (engine != served || time.Now().After(next)) {
			answer, err := f.introspect(ctx)
			engine.Schemas().Introspected(answer, err, time.Now())
			if served, next = engine, time.Now().Add(introspectEvery); err != nil {
				next = time.Now().Add(retryEvery)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

// introspect tries the paths at which GraphQL servers answer by default.
func (f *Front) introspect(ctx context.Context) (answer []byte, err error) {
	for _, path := range []string{"/graphql", "/", "/graphql/"} {
		answer, failure := f.introspectAt(ctx, path)
		if failure == nil {
			return answer, nil
		}
		err = errors.Join(err, fmt.Errorf("introspecting the upstream at %s: %w", path, failure))
	}
	return nil, err
}

func (f *Front) introspectAt(ctx context.Context, path string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, f.upstream.String()+path, strings.NewReader(introspection))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}}
	response, err := f.forward.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxSchemaBytes))
	if err != nil {
		return nil, err
	}
	// The extensions may differ in every answer.
	data := jsonscan.Value(answer).Get("data")
	if !data.Get("__schema").Present() {
		return nil, fmt.Errorf("it answered %d with no schema: %.200q", response.StatusCode, answer)
	}
	return data, nil
}
