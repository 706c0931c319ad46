//! The test graph's subgraphs, on one loopback port. They note every fetch, and can hold one.

use std::collections::{BTreeMap, HashMap};
use std::net::SocketAddr;
use std::sync::{Arc, RwLock};

use anyhow::{Result, anyhow};
use apollo_compiler::Schema;
use axum::Json;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::request::NUMBER_HEADER;
use crate::resolver::resolve;
use crate::scenario::Fetch;

/// Where the committed supergraph says that the subgraphs are.
const COMPOSED_ADDRESS: &str = "127.0.0.1:4100";

pub struct Subgraphs {
    address: SocketAddr,
    graph: Arc<Graph>,
    _server: JoinSet<std::io::Result<()>>,
}

struct Graph {
    /// Each supergraph that a router has served. Its place here is the first part of its URLs.
    versions: RwLock<Vec<Schema>>,
    failing: BTreeMap<String, String>,
    traffic: watch::Sender<Traffic>,
}

/// Both maps are keyed by the request's number.
#[derive(Default)]
struct Traffic {
    fetches: HashMap<usize, Vec<Fetch>>,
    held_at: HashMap<usize, String>,
}

impl Subgraphs {
    /// `failing` names the subgraphs that answer with an error, and its code.
    pub async fn start(failing: BTreeMap<String, String>) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let address = listener.local_addr()?;
        let graph = Arc::new(Graph {
            versions: RwLock::default(),
            failing,
            traffic: watch::Sender::default(),
        });
        let app = axum::Router::new()
            .route("/{version}/shipping/carriers", get(carriers))
            .route("/{version}/{subgraph}", post(graphql))
            .with_state(graph.clone());
        let mut server = JoinSet::new();
        server.spawn(axum::serve(listener, app).into_future());
        Ok(Self {
            address,
            graph,
            _server: server,
        })
    }

    /// Starts to answer for a supergraph, and returns it with the URLs of these subgraphs.
    pub fn publish(&self, supergraph: &str) -> Result<String> {
        let schema = Schema::parse(supergraph, "supergraph");
        let schema = schema.map_err(|e| anyhow!("{}", e.errors))?;
        let mut versions = self.graph.versions.write().expect("no writer panics");
        let known = versions.iter().position(|known| *known == schema);
        let version = known.unwrap_or_else(|| {
            versions.push(schema);
            versions.len() - 1
        });
        Ok(supergraph.replace(COMPOSED_ADDRESS, &format!("{}/{version}", self.address)))
    }

    pub fn hold(&self, request: usize, subgraph: &str) {
        self.graph.traffic.send_modify(|traffic| {
            traffic.held_at.insert(request, subgraph.to_owned());
        });
    }

    pub fn release(&self, subgraph: &str) {
        let release = |traffic: &mut Traffic| traffic.held_at.retain(|_, at| at != subgraph);
        self.graph.traffic.send_modify(release);
    }

    /// Whether a fetch of the request is waiting to be released.
    pub fn is_holding(&self, request: usize) -> bool {
        let traffic = self.graph.traffic.borrow();
        let mut fetches = traffic.fetches.get(&request).into_iter().flatten();
        fetches.any(|fetch| traffic.held_at.get(&request) == Some(&fetch.subgraph))
    }

    /// Hands over the fetches that a request has made.
    pub fn take_fetches(&self, request: usize) -> Vec<Fetch> {
        let mut fetches = None;
        let take = |traffic: &mut Traffic| fetches = traffic.fetches.remove(&request);
        self.graph.traffic.send_modify(take);
        fetches.unwrap_or_default()
    }
}

impl Graph {
    /// Notes a fetch, and returns once it is not held.
    async fn receive(&self, headers: &HeaderMap, subgraph: &str, entities: usize) {
        let number = headers.get(NUMBER_HEADER).and_then(|n| n.to_str().ok());
        let request = number.and_then(|n| n.parse().ok());
        let request = request.expect("the router passes the request's number on");
        self.traffic.send_modify(|traffic| {
            traffic.fetches.entry(request).or_default().push(Fetch {
                subgraph: subgraph.to_owned(),
                entities: entities as u64,
            });
        });
        let is_free = |t: &Traffic| t.held_at.get(&request).is_none_or(|at| at != subgraph);
        let mut traffic = self.traffic.subscribe();
        traffic.wait_for(is_free).await.expect("self is the sender");
    }
}

async fn carriers(State(graph): State<Arc<Graph>>, headers: HeaderMap) -> Json<Value> {
    graph.receive(&headers, "shipping", 0).await;
    Json(json!([{"id": "0", "name": "name"}, {"id": "1", "name": "name"}]))
}

async fn graphql(
    State(graph): State<Arc<Graph>>,
    Path((version, subgraph)): Path<(usize, String)>,
    headers: HeaderMap,
    body: String,
) -> Response {
    // In an upload, the request is the first part that is JSON.
    let mut objects = body.lines().flat_map(serde_json::from_str::<Value>);
    let request = objects.next().unwrap_or_default();
    let entities = request["variables"]["representations"].as_array();
    let entities = entities.map_or(0, Vec::len);
    graph.receive(&headers, &subgraph, entities).await;

    match graph.failing.get(&subgraph).map(String::as_str) {
        Some("HTTP_503") => StatusCode::SERVICE_UNAVAILABLE.into_response(),
        // This ends the connection's task, without the message of a panic.
        Some("HANG_UP") => std::panic::resume_unwind(Box::new(())),
        code => answer(&graph, version, &request, code).into_response(),
    }
}

fn answer(graph: &Graph, version: usize, request: &Value, failure: Option<&str>) -> Json<Value> {
    if let Some(code) = failure {
        let extensions = json!({"code": code, "quota": "its-own", "retryAfter": 7});
        return Json(json!({"errors": [{"message": "a secret", "extensions": extensions}]}));
    }
    // A subscription by callback is accepted with no data, and here never gets an event.
    if request["extensions"]["subscription"].is_object() {
        return Json(json!({"data": null}));
    }
    let versions = graph.versions.read().expect("no writer panics");
    Json(match resolve(&versions[version], request) {
        Ok(data) => json!({"data": data}),
        Err(cause) => json!({"errors": [{"message": cause.to_string()}]}),
    })
}
