//! The price is an upper bound on the work. e2e/work generates the operations, runs the sidecar and
//! the subgraphs, and judges. This test only carries its requests through the router.

use std::collections::BTreeMap;
use std::fs;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use axum::body::Body;
use http::header::CONTENT_TYPE;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

use crate::process::{coprocessor, output};
use crate::repo;
use crate::router::Router;

#[derive(Deserialize)]
struct Setup {
    supergraph: String,
    policy: String,
    sidecar: String,
    /// The header that subgraphs must get.
    header: String,
}

#[derive(Deserialize)]
struct Request {
    headers: BTreeMap<String, String>,
    body: String,
}

#[tokio::test(flavor = "multi_thread")]
async fn is_bounded_by_the_price() -> Result<()> {
    let mut judge = Command::new("go")
        .args(["run", "./work/pipe"])
        .current_dir(repo("e2e"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut responses = judge.stdin.take().context("no standard input")?;
    let mut lines = BufReader::new(judge.stdout.take().context("no standard output")?).lines();

    let setup = lines.next_line().await?.context("e2e/work did not start")?;
    let router = start(serde_json::from_str(&setup)?).await?;
    while let Some(line) = lines.next_line().await? {
        let response = send(&router, serde_json::from_str(&line)?).await?;
        let line = format!("{response}\n");
        responses.write_all(line.as_bytes()).await?;
    }
    ensure!(judge.wait().await?.success(), "e2e/work has said why");
    Ok(())
}

async fn start(setup: Setup) -> Result<Router> {
    let wiring = output(coprocessor()?.arg("router-config").arg(setup.policy)).await?;
    let mut config: Value = serde_yaml::from_str(&wiring)?;
    config["coprocessor"]["url"] = json!(setup.sidecar);
    // An unoptimised router on a busy machine can take more than the usual second itself.
    config["coprocessor"]["timeout"] = json!("20s");
    config["rhai"]["scripts"] = json!(repo("rhai"));
    config["headers"] = json!({"all": {"request": [{"propagate": {"named": setup.header}}]}});
    Router::start(&fs::read_to_string(setup.supergraph)?, &config).await
}

async fn send(router: &Router, request: Request) -> Result<Value> {
    let mut builder = http::Request::post("/").header(CONTENT_TYPE, "application/json");
    for (name, value) in request.headers {
        builder = builder.header(name, value);
    }
    let reply = router.send(builder.body(Body::from(request.body))?).await?;
    Ok(json!({
        "status": reply.status,
        "cost": reply.header("query-cost"),
        "quota": reply.header("ratelimit"),
        "body": reply.body,
    }))
}
