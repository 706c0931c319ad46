package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"graphquota/internal/accounts/input"
	"graphquota/internal/accounts/mirror"
	"graphquota/internal/limiter"
)

const (
	// StaleHeader is on a reply from a replica that has lost touch with the store. It has the time of [API.StaleSince].
	StaleHeader = "Graphquota-Stale-Since"
	maxBody     = 64 << 10
	// MaxListBody bounds the body of an import of usage.
	MaxListBody = 64 << 20
	// transferTimeout bounds the time to read a body or to write a reply.
	transferTimeout = 10 * time.Minute
	// guessTimeout is how long a request may wait because of wrong tokens from its address, since scripts seldom retry.
	guessTimeout = 2 * time.Second
)

// Failure is the body of a reply whose status is not 200.
type Failure struct {
	Error string `json:"error"`
	// Problems lists the faulty fields of a request that has status 400.
	Problems []input.Problem `json:"problems,omitempty"`
	// More counts the faults that did not fit in the list.
	More int `json:"more_problems,omitempty"`
}

type handler struct {
	api  *API
	auth *Authenticator
	mux  *http.ServeMux
	// lists lets one sync or import run at a time, which bounds their memory.
	lists *semaphore.Weighted
	// exports does the same for two exports of all accounts.
	exports *semaphore.Weighted
}

// Handler serves the paths under /admin/.
func Handler(api *API, auth *Authenticator) http.Handler {
	h := &handler{api: api, auth: auth, mux: http.NewServeMux(), lists: semaphore.NewWeighted(1), exports: semaphore.NewWeighted(2)}
	methods := map[string][]string{}
	for _, r := range routes {
		h.mux.HandleFunc(r.method+" "+r.path, func(w http.ResponseWriter, request *http.Request) { h.serve(&r, w, request) })
		methods[r.path] = append(methods[r.path], r.method)
	}
	for path, allowed := range methods {
		h.mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Allow", strings.Join(allowed, ", "))
			writeJSON(w, http.StatusMethodNotAllowed, Failure{Error: "use " + strings.Join(allowed, " or ")})
		})
	}
	h.mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusNotFound, Failure{Error: "there is no such route; /admin/openapi.json lists them"})
	})
	return h
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if !h.auth.On() {
		writeJSON(w, http.StatusNotFound, Failure{Error: "the admin API is off: start the sidecar with GRAPHQUOTA_ADMIN_TOKEN set, or with --operators"})
		return
	}
	switch who, retryAfter := h.auth.Check(r, BearerToken(r), guessTimeout); {
	case retryAfter > 0:
		w.Header().Set("Retry-After", strconv.FormatInt(limiter.WholeSeconds(retryAfter), 10))
		writeJSON(w, http.StatusTooManyRequests, Failure{Error: "too many wrong tokens have come from this address; try again in a few seconds"})
	case who.Role == NoRole:
		w.Header().Set("WWW-Authenticate", "Bearer")
		writeJSON(w, http.StatusUnauthorized, Failure{Error: "the admin token is missing or wrong"})
	case who.Role == Viewer && r.Method != http.MethodGet && r.Method != http.MethodHead:
		writeJSON(w, http.StatusForbidden, Failure{Error: "the viewer token cannot change anything"})
	default:
		// A large export or sync may outlast the server's own limits. A writer without deadlines has none to extend.
		deadline, control := time.Now().Add(transferTimeout), http.NewResponseController(w)
		_, _ = control.SetReadDeadline(deadline), control.SetWriteDeadline(deadline)
		h.mux.ServeHTTP(w, r.WithContext(mirror.WithOperator(r.Context(), who.Name)))
	}
}

// exchange is one request to a route, and its reply.
type exchange struct {
	*handler
	route   *route
	w       http.ResponseWriter
	request *http.Request
	query   url.Values
}

func (h *handler) serve(r *route, w http.ResponseWriter, request *http.Request) {
	query, err := url.ParseQuery(request.URL.RawQuery)
	if err != nil {
		err = input.Invalid("query", "%v", err)
	} else {
		err = CheckParameters(query, r.parameters...)
	}
	if err == nil {
		err = r.serve(&exchange{h, r, w, request, query})
	}
	if err != nil {
		failure := Failure{Error: err.Error()}
		if invalid, ok := errors.AsType[*input.InvalidError](err); ok {
			failure.Problems, failure.More = invalid.Problems, invalid.More
		}
		writeJSON(w, StatusOf(err), failure)
	}
}

func writeJSON[Body any](w http.ResponseWriter, status int, body Body) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails only if the client has gone.
}

// returning makes a route's function from one that returns the body of its reply.
func returning[Body any](produce func(*exchange) (Body, error)) func(*exchange) error {
	return func(x *exchange) error {
		body, err := produce(x)
		if err == nil {
			if since := x.api.StaleSince(); !since.IsZero() {
				x.w.Header().Set(StaleHeader, since.Format(time.RFC3339))
			}
			writeJSON(x.w, http.StatusOK, body)
		}
		return err
	}
}

func tooLarge(limit int64) error {
	return fmt.Errorf("body: is larger than %d bytes (%w)", limit, &http.MaxBytesError{Limit: limit})
}

// body reads the request's body, and refuses one that is too large before reading it.
func (x *exchange) body(limit int64) ([]byte, error) {
	if x.request.ContentLength > limit {
		return nil, tooLarge(limit)
	}
	body, err := io.ReadAll(http.MaxBytesReader(x.w, x.request.Body, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge(limit)
	} else if err != nil {
		return nil, input.Invalid("body", "cannot be read: %v", err)
	}
	return body, nil
}
