import "graphquota" as graphquota;

// The router calls these two functions when it loads a schema, and their closures for each request.
// It runs closures that capture nothing one at a time, under a single lock, so each captures something.

// `router_service` runs after the token is validated and before the sidecar is first called.
fn router_service(service) {
    let capture = true;
    let schema_id = graphquota::schema_id();
    service.map_request(|request| {
        graphquota::attribute(request);
        graphquota::name_schema(request, schema_id);
    });
    service.map_response(|response| { capture; graphquota::publish(response); });
}

// Only graph.schema_from_router, `responses.cost: extensions`, responses.quotes and subscriptions need this one.
fn supergraph_service(service) {
    let capture = true;
    service.map_request(|request| { capture; graphquota::send_schema(request); });
    service.map_response(|response| { capture; graphquota::extend(response); });
}
