//! Our price beside the estimate of the router's demand control, over e2e/costgraph.

use std::fs::{self, File};

use anyhow::{Context, Result, ensure};
use apollo_router::TestHarness;
use apollo_router::services::execution;
use axum::body::Body;
use http::header::CONTENT_TYPE;
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::process::Command;
use tower::{BoxError, ServiceExt, service_fn};

use crate::process::output;
use crate::repo;
use crate::router::Router;
use crate::shape::opgen;

const SUPERGRAPH: &str = "e2e/costgraph/supergraph.graphql";

/// The operation, its variables, our price and the router's estimate, for each departure in
/// docs/reference/cost.md.
#[rustfmt::skip]
const DEPARTURES: &[(&str, &str, u64, i64)] = &[
    // An operation costs at least 1.
    ("{ free { name } }", "{}", 1, 0),
    // Each root field of a mutation adds 10.
    ("mutation { a: rename { title } b: rename { title } }", "{}", 24, 14),
    // The policy's list arguments slice a field whose @listSize gives no size, or that has none.
    ("{ plain(first: 100) { title } }", "{}", 200, 20),
    ("{ unsized(first: 100) { left { title } } }", "{}", 201, 17),
    ("{ recent(count: null, limit: 100) { title } }", "{}", 200, 20),
    // A list can ask for more than it is handed.
    ("{ shelf(first: 1) { left(first: 100) { title } } }", "{}", 201, 3),
    // The size of a field that is no list goes to its page's list, or else multiplies the field.
    ("{ page(first: 100) { items { name } } }", "{}", 101, 11),
    ("{ batch(size: 100) { name } }", "{}", 100, 1),
    // Every @listSize of a field applies.
    ("{ twice(b: 17) { left(first: 11) { title } } }", "{}", 35, 23),
    // A negative size is not free.
    ("{ window(first: -1) { title } }", "{}", 80, 0),
    // Defaults and coercion apply as they do in the subgraph.
    ("query($n: Int = 100) { window(first: $n) { title } }", "{}", 200, 80),
    ("query($n: Int) { recent(count: $n) { title } }", "{}", 12, 20),
    ("{ paged(page: {}) { name } }", "{}", 30, 10),
    ("query($p: Paging) { find(input: {page: $p}) { title } }", r#"{"p":{"size":100}}"#, 200, 14),
    ("query($f: Boolean = true) { count(fuzzy: $f) }", "{}", 200, 0),
    // An input object without @cost is free.
    ("{ total(page: {size: 1}) }", "{}", 5, 6),
    // A negative weight counts as 0.
    ("{ report rebate }", "{}", 500, 400),
    // An abstract type costs as its dearest type.
    ("{ anything { ... on Author { books { title } } ... on Publisher { authors { name } } } }", "{}", 21, 26),
    // A variable in @skip or @include is read.
    ("query($s: Boolean!) { book { title } report @skip(if: $s) }", r#"{"s":true}"#, 2, 502),
    // We price the client's operation, and the router its plan.
    ("{ report report }", "{}", 1000, 500),
    ("{ carts { tax } }", "{}", 200, 210),
];

/// A line that e2e/opgen prints.
#[derive(Deserialize)]
struct Priced {
    query: String,
    variables: Value,
    cost: u64,
}

#[tokio::test(flavor = "multi_thread")]
async fn of_generated_operations_are_the_routers() -> Result<()> {
    let router = estimator().await?;
    let operations = price(opgen().args(["-count", "500"])).await?;
    assert_eq!(operations.len(), 500);
    for operation in operations {
        let theirs = estimate(&router, &operation).await?;
        ensure!(
            operation.cost as f64 == theirs.max(1.0),
            "{} with {}\nours: {}\nthe router's: {theirs}",
            operation.query,
            operation.variables,
            operation.cost
        );
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn depart_from_the_routers_as_documented() -> Result<()> {
    let requests = DEPARTURES.iter().map(|(query, variables, ..)| {
        format!(r#"{{"query":{},"variables":{variables}}}"#, json!(query))
    });
    let lines = NamedTempFile::new()?;
    fs::write(&lines, requests.collect::<Vec<_>>().join("\n"))?;
    let operations = price(opgen().arg("-stdin").stdin(File::open(&lines)?)).await?;
    assert_eq!(operations.len(), DEPARTURES.len());

    let router = estimator().await?;
    let mut wrong = Vec::new();
    for (operation, &(query, _, ours, theirs)) in operations.iter().zip(DEPARTURES) {
        let got = (operation.cost, estimate(&router, operation).await?);
        if got != (ours, theirs as f64) {
            wrong.push(format!("{query}: got {got:?}, want ({ours}, {theirs})"));
        }
    }
    ensure!(wrong.is_empty(), "{}", wrong.join("\n"));
    Ok(())
}

async fn price(opgen: &mut Command) -> Result<Vec<Priced>> {
    let lines = output(opgen.arg("-schema").arg(repo(SUPERGRAPH))).await?;
    let operations = lines.lines().map(serde_json::from_str);
    Ok(operations.collect::<Result<_, _>>()?)
}

/// A router that runs nothing, and answers with its estimate as the data.
async fn estimator() -> Result<Router> {
    async fn answer(request: execution::Request) -> Result<execution::Response, BoxError> {
        let key = "apollo::demand_control::estimated_cost";
        let estimate: Option<f64> = request.context.get(key)?;
        execution::Response::builder()
            .data(json!({ "estimate": estimate }))
            .context(request.context)
            .build()
    }
    let supergraph = fs::read_to_string(repo(SUPERGRAPH))?;
    let strategy = json!({"static_estimated": {"list_size": 10, "max": 1}});
    let harness = TestHarness::builder()
        .schema(&supergraph)
        .configuration_json(json!({
            "demand_control": {"enabled": true, "mode": "measure", "strategy": strategy}
        }))?
        .with_subgraph_network_requests()
        .execution_hook(|_| service_fn(answer).boxed());
    Router::from_harness(harness).await
}

async fn estimate(router: &Router, operation: &Priced) -> Result<f64> {
    let body = json!({"query": operation.query, "variables": operation.variables}).to_string();
    let request = http::Request::post("/")
        .header(CONTENT_TYPE, "application/json")
        .body(Body::from(body.clone()))?;
    let reply = router.send(request).await?;
    let estimate = reply.data()["estimate"].as_f64();
    estimate.with_context(|| format!("the router has no estimate for {body}"))
}
