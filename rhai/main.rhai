import "graphquota" as graphquota;

// `router_service` runs after the token is validated and before the sidecar is first called.
fn router_service(service) {
    service.map_request(|request| { graphquota::attribute(request); });
    service.map_response(|response| { graphquota::publish(response); });
}
