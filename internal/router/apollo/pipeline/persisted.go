package pipeline

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strings"
	"sync"

	"graphquota/internal/router/model"
)

// registryCapacity is the size of the router's own cache by default.
const registryCapacity = 512

// registry holds automatic persisted queries by their hash. When it is full it starts afresh.
type registry struct {
	mu    sync.Mutex
	texts map[string]string
}

// resolve fills in the text of a persisted operation, or returns why it cannot.
func (x *run) resolve(o *model.Operation) *model.Outcome {
	id := o.Extensions.PersistedQuery.ID
	if manifest := x.router.Manifest; manifest != nil && o.Query == "" {
		if text, ok := manifest.Text(id); ok {
			x.context["apollo::supergraph::persisted_query_id"] = model.Encode(id)
			o.Query, o.Extensions.PersistedQuery = string(text), model.PersistedQuery{}
			return nil
		}
	}
	if _, err := hex.DecodeString(id); err == nil && id != "" {
		return x.router.registered.resolve(o, strings.ToLower(id))
	}
	if o.Query == "" {
		return model.Reject(http.StatusBadRequest, "MISSING_QUERY_STRING", "The request has no query.")
	}
	return nil
}

// resolve finds the text of an operation that has only a hash, and registers one that has both.
func (r *registry) resolve(o *model.Operation, hash string) *model.Outcome {
	r.mu.Lock()
	defer r.mu.Unlock()
	if o.Query == "" {
		if o.Query = r.texts[hash]; o.Query == "" {
			return model.Reject(http.StatusOK, "PERSISTED_QUERY_NOT_FOUND", "PersistedQueryNotFound")
		}
		return nil
	}
	if digest := sha256.Sum256([]byte(o.Query)); hex.EncodeToString(digest[:]) != hash {
		return model.Reject(http.StatusBadRequest, "PERSISTED_QUERY_HASH_MISMATCH", "The hash is not that of the query.")
	}
	if r.texts == nil || len(r.texts) == registryCapacity {
		r.texts = map[string]string{}
	}
	r.texts[hash] = o.Query
	return nil
}
