//! Our depth, height and aliases are the router's, which also shows that the two parsers see one
//! operation in a text. Our root fields are at least the router's, which leave out those in fragments.

use std::collections::BTreeSet;
use std::fs::{self, File};

use anyhow::{Result, ensure};
use apollo_router::TestHarness;
use apollo_router::services::execution;
use axum::body::Body;
use http::header::{ACCEPT, CONTENT_TYPE};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tempfile::NamedTempFile;
use tokio::process::Command;
use tower::{BoxError, ServiceExt, service_fn};

use crate::process::output;
use crate::repo;
use crate::router::Router;
use crate::scenario::Scenario;

/// Lets deferred operations and subscriptions be planned.
const ANY_RESPONSE: &str =
    "application/json, multipart/mixed;deferSpec=20220824, multipart/mixed;subscriptionSpec=1.0";

#[derive(Debug, Deserialize)]
struct Shape {
    depth: u64,
    height: u64,
    aliases: u64,
    root_fields: u64,
}

/// A line that e2e/opgen prints.
#[derive(Deserialize)]
struct Measured {
    #[serde(flatten)]
    ours: Shape,
    #[serde(rename = "cost")]
    _cost: u64,
    #[serde(flatten)]
    request: Map<String, Value>,
}

/// Some are not planned: the router rejects a comma before a colon or after `...`, as GraphQL does not.
#[tokio::test(flavor = "multi_thread")]
async fn of_generated_operations() -> Result<()> {
    let operations = measure(opgen().args(["-count", "300"])).await?;
    let compared = compare(&planner().await?, operations).await?;
    ensure!(compared >= 200, "the router planned only {compared}");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn of_scenario_operations() -> Result<()> {
    let router = planner().await?;
    let mut planned = Vec::new();
    for request in scenario_requests().await? {
        if plan(&router, &request).await?.is_some() {
            planned.push(request);
        }
    }
    ensure!(planned.len() > 50, "only {} were planned", planned.len());

    let lines = NamedTempFile::new()?;
    fs::write(&lines, planned.join("\n"))?;
    let operations = measure(opgen().arg("-stdin").stdin(File::open(&lines)?)).await?;
    assert_eq!(compare(&router, operations).await?, planned.len());
    Ok(())
}

/// Fails at the first difference, or says how many operations the router had figures for.
async fn compare(router: &Router, operations: Vec<Measured>) -> Result<usize> {
    let mut compared = 0;
    for Measured { ours, request, .. } in operations {
        let request = json!(request).to_string();
        if let Some(theirs) = plan(router, &request).await? {
            ensure!(
                (ours.depth, ours.height, ours.aliases)
                    == (theirs.depth, theirs.height, theirs.aliases)
                    && ours.root_fields >= theirs.root_fields,
                "{request}\nours: {ours:?}\nthe router's: {theirs:?}"
            );
            compared += 1;
        }
    }
    Ok(compared)
}

pub fn opgen() -> Command {
    let mut command = Command::new("go");
    command.args(["run", "./opgen"]).current_dir(repo("e2e"));
    command
}

async fn measure(opgen: &mut Command) -> Result<Vec<Measured>> {
    let lines = output(opgen).await?;
    Ok(lines
        .lines()
        .map(serde_json::from_str)
        .collect::<Result<_, _>>()?)
}

/// The JSON bodies of the operations in our own scenarios.
async fn scenario_requests() -> Result<BTreeSet<String>> {
    let mut requests = BTreeSet::new();
    for entry in fs::read_dir(repo("e2e/scenarios"))? {
        let file = entry?.path();
        if file.extension().is_some_and(|e| e == "yaml") {
            let scenario = Scenario::load(&file).await?;
            let entries = scenario.sendings().flat_map(|step| &step.entries);
            let operations = entries.map(|entry| &entry.operation);
            let texts = operations.filter(|o| o["extensions"]["persistedQuery"].is_null());
            requests.extend(texts.map(ToString::to_string));
        }
    }
    Ok(requests)
}

/// A router that runs nothing, and answers with its plan's `query_metrics` as the data.
async fn planner() -> Result<Router> {
    async fn metrics(request: execution::Request) -> Result<execution::Response, BoxError> {
        let metrics = serde_json::to_value(&request.query_plan)?["query_metrics"].take();
        execution::Response::builder()
            .data(metrics)
            .context(request.context)
            .build()
    }
    let supergraph = fs::read_to_string(repo("e2e/graph/supergraph.graphql"))?;
    let harness = TestHarness::builder()
        .schema(&supergraph)
        .configuration_json(json!({"subscription": {"enabled": true}}))?
        .with_subgraph_network_requests()
        .execution_hook(|_| service_fn(metrics).boxed());
    Router::from_harness(harness).await
}

/// The router's figures. It has none for an error, for introspection, or if every field is skipped.
async fn plan(router: &Router, body: &str) -> Result<Option<Shape>> {
    let request = http::Request::post("/")
        .header(CONTENT_TYPE, "application/json")
        .header(ACCEPT, ANY_RESPONSE)
        .body(Body::from(body.to_owned()))?;
    Ok(Shape::deserialize(router.send(request).await?.data()).ok())
}
