// The router's side of graphquota. Import this module and call its functions as main.rhai does.
// It must make no closures of its own: the router cannot call one that was made inside a module.

// Copies the validated token's `azp` and `tier` to the context keys `client_id` and `plan_tier`.
// Only signed claims are read. Never set these keys from a header, or clients choose their quota.
fn attribute(request) {
    let claims = request.context[Router.APOLLO_AUTHENTICATION_JWT_CLAIMS];
    if type_of(claims) != "map" {
        return;
    }
    if is_exact(claims.azp) {
        request.context["client_id"] = claims.azp;
    }
    if is_exact(claims.tier) {
        request.context["plan_tier"] = claims.tier;
    }
}

// Adds the quota headers that the sidecar left in the context. A refusal brings its own, which stay.
// The router sends a refusal from a later stage as application/json, so this also restores the media
// type that the client asked for. A stream whose first part is refused stays a stream.
fn publish(response) {
    let media_type = response.context["graphquota::refusal_type"];
    if type_of(media_type) == "string" && response.status_code != status_code_from_int(200) && is_plain_json(response) {
        response.headers["content-type"] = media_type;
    }
    let quota = response.context["graphquota::headers"];
    if type_of(quota) != "map" {
        return;
    }
    for name in quota.keys() {
        if !(name in response.headers) {
            response.headers[name] = quota[name];
        }
    }
}

// Returns the SHA-256 of the router's supergraph, in hex. This reads the whole schema, so call it in
// `router_service` itself. Do not call it in a closure, or at the top level of a script, which the
// router runs again for every closure that captures nothing.
fn schema_id() {
    let supergraph = Router.APOLLO_SDL;
    sha256::digest(supergraph)
}

// Tells the sidecar which supergraph this router serves. `id` is the result of schema_id().
fn name_schema(request, id) {
    request.context["graphquota::schema_id"] = id;
}

// Gives the sidecar the supergraph, if it has answered that it does not have it.
fn send_schema(request) {
    if request.context["graphquota::schema_wanted"] == true {
        request.context["graphquota::schema"] = Router.APOLLO_SDL;
    }
}

// Adds the extensions that the sidecar left in the context to the first part of a response.
// Members that the response already has stay as they are. A later part is only looked at for errors.
fn extend(response) {
    if !response.is_primary() {
        flag_errors(response);
        return;
    }
    let added = response.context["graphquota::extensions"];
    if type_of(added) != "map" {
        return;
    }
    // Each use of `response.body` copies the whole response.
    let body = response.body;
    body.extensions = added + body.extensions;
    response.body = body;
}

// The router flags a part that has errors before it calls the sidecar, and so misses its own error for a
// failed call. With the flag it calls once more, and the sidecar can say why it ended a subscription.
private fn flag_errors(response) {
    if response.context["apollo::supergraph::operation_kind"] == "subscription" && response.body.errors.len() > 0 {
        response.context["apollo::telemetry::chunk_contains_graphql_error"] = true;
    }
}

private fn is_plain_json(response) {
    "content-type" in response.headers && response.headers["content-type"].starts_with("application/json")
}

// Rhai rounds integers from 2^63 up to floats, which would give two callers one id. A claim that
// is not copied is read by the sidecar from the token's claims, with every digit.
private fn is_exact(claim) {
    type_of(claim) in ["string", "i64"]
}
