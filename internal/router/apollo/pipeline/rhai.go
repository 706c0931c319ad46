package pipeline

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"strconv"

	"graphquota/internal/router/apollo"
	"graphquota/internal/router/coprocessor"
	"graphquota/internal/router/model"
)

// Each method in this file does what the function of the same name in rhai/graphquota.rhai does.

func (x *run) attribute() {
	for claim, key := range map[string]string{"azp": "client_id", "tier": "plan_tier"} {
		if value := x.request.Claims[claim]; isExact(value) {
			x.context[key] = value
		}
	}
}

// isExact reports whether Rhai can copy a claim: a string, or an integer that it does not round.
func isExact(claim json.RawMessage) bool {
	_, err := strconv.ParseInt(string(claim), 10, 64)
	return err == nil || bytes.HasPrefix(claim, []byte(`"`))
}

func (x *run) nameSchema() {
	if x.schema != nil {
		x.context[coprocessor.KeySchemaID] = x.schema.id
	}
}

func (x *run) sendSchema() {
	if x.schema != nil && string(x.context[coprocessor.KeySchemaWanted]) == "true" {
		x.context[coprocessor.KeySchema] = x.schema.text
	}
}

func (x *run) extend(result *model.Result) error {
	if !x.context.has(coprocessor.KeyExtensions) {
		return nil
	}
	var extensions map[string]json.RawMessage
	if err := json.Unmarshal(x.context[coprocessor.KeyExtensions], &extensions); err != nil {
		return err
	}
	maps.Copy(extensions, result.Extensions)
	result.Extensions = extensions
	return nil
}

func (x *run) publish(response *model.Response) error {
	var mediaType string
	if json.Unmarshal(x.context[apollo.KeyRefusalType], &mediaType) == nil && response.Status != http.StatusOK {
		response.Header.Set("Content-Type", mediaType)
	}
	const key = coprocessor.KeyHeaders
	if !x.context.has(key) {
		return nil
	}
	var headers map[string]string
	if err := json.Unmarshal(x.context[key], &headers); err != nil {
		return err
	}
	for name, value := range headers {
		if response.Header.Get(name) == "" {
			response.Header.Set(name, value)
		}
	}
	return nil
}
