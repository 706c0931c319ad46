import "graphquota" as graphquota;

// `router_service` runs after the token is validated and before the sidecar is first called.
fn router_service(service) {
    // The router runs closures that capture nothing one at a time, under a single lock.
    let capture = true;
    service.map_request(|request| { capture; graphquota::attribute(request); });
    service.map_response(|response| { capture; graphquota::publish(response); });
}
