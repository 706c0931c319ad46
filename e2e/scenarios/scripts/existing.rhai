// A main.rhai with work of its own, which writes to the context while fetches run in parallel.
import "graphquota" as graphquota;

fn router_service(service) {
    service.map_request(|request| {
        graphquota::attribute(request);
        request.context["greeting"] = "hello";
    });
    service.map_response(|response| {
        graphquota::publish(response);
        let context = response.context;
        let claims = context[Router.APOLLO_AUTHENTICATION_JWT_CLAIMS];
        response.headers["x-context"] =
            `${context["greeting"]} ${claims.azp} ${context["catalog"]} ${context["orders"]}`;
    });
}

fn subgraph_service(service, subgraph) {
    service.map_request(|request| { request.context[subgraph] = "asked"; });
    service.map_response(|response| { response.context[subgraph] += "+answered"; });
}
