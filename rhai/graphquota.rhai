// The router's side of graphquota. Import this module and call both functions from
// `router_service`, as main.rhai does. It must make no closures of its own: the router cannot
// call one that was made inside a module.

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
fn publish(response) {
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

// Rhai rounds integers from 2^63 up to floats, which would give two callers one id. A claim that
// is not copied is read by the sidecar from the token's claims, with every digit.
private fn is_exact(claim) {
    type_of(claim) in ["string", "i64"]
}
