package proxy

import (
	"net/http"

	"graphquota/internal/admission"
	"graphquota/internal/router/gaps"
)

// unsupported names the parts of one policy that the proxy cannot enforce.
type unsupported struct {
	engine           *admission.Engine
	parts, withToken string
}

// reportGaps tells the monitor if a request goes without such parts.
func (f *Front) reportGaps(engine *admission.Engine, r *http.Request) {
	known := f.unsupported.Load()
	if known == nil || known.engine != engine {
		list := gaps.OfProxy(engine.Policy(), f.Running.Behind())
		known = &unsupported{engine, list.Names(false), list.Names(true)}
		f.unsupported.Store(known)
	}
	if known.withToken == "" {
		return
	}
	if token, _ := bearerToken(r.Header.Get("Authorization")); token != "" {
		f.Monitor.Unsupported(known.withToken)
	} else if known.parts != "" {
		f.Monitor.Unsupported(known.parts)
	}
}
