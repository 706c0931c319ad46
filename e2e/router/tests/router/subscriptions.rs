//! The events of a subscription are counted, and a refusal ends it with our error.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::body::Body;
use http::header::ACCEPT;
use http_body_util::BodyExt;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::OnceCell;
use tokio::time::timeout;

use crate::deployment::Deployment;
use crate::process::output;
use crate::repo;
use crate::request::Request;
use crate::scenario::Scenario;
use crate::wiring::Wiring;

const PATIENCE: Duration = Duration::from_secs(60);
const QUERY: &str = "{ products(first: 2) { name } }";

/// Starts e2e/feed, and returns its URL.
async fn start_feed() -> Result<(Child, String)> {
    static BUILT: OnceCell<String> = OnceCell::const_new();
    let binary = repo("bin/feed");
    let mut build = Command::new("go");
    build.args(["build", "-o"]).arg(&binary).arg("./feed");
    let built = BUILT.get_or_try_init(|| output(build.current_dir(repo("e2e"))));
    built.await?;
    let mut feed = Command::new(binary);
    feed.arg("--every=50ms").stdout(Stdio::piped());
    let mut feed = feed.kill_on_drop(true).spawn()?;
    let printed = feed.stdout.take().context("it has no output")?;
    let url = BufReader::new(printed).lines().next_line().await?;
    Ok((feed, url.context("the feed did not start")?))
}

async fn deploy(policy: &Value, wiring: Wiring) -> Result<(Deployment, Child)> {
    let (feed, url) = start_feed().await?;
    let router = json!({
        "override_subgraph_url": {"orders": url},
        "subscription": {"enabled": true, "mode": {"passthrough": {"all": {"path": "/ws"}}}},
    });
    let steps = json!([{"query": QUERY}]);
    let text = json!({"needs_router": true, "policy": policy, "router": router, "steps": steps});
    let scenario = Scenario::from_text(&text.to_string()).await?;
    Ok((Deployment::start(&scenario, wiring).await?, feed))
}

async fn subscribe(deployment: &Deployment) -> Result<Body> {
    let body = json!({"query": "subscription { orderPlaced { id } }"});
    let mut request = Request::post(&body).build(None, 0)?;
    let headers = request.headers_mut();
    headers.insert(ACCEPT, "multipart/mixed;subscriptionSpec=1.0".parse()?);
    headers.insert("x-forwarded-for", "192.0.2.7".parse()?);
    Ok(deployment.routers[0].open(request).await?.into_body())
}

/// Reads a stream to its end, and returns how many events it had, and its last part's error.
async fn read_to_end(stream: Body) -> Result<(usize, Value)> {
    let bytes = timeout(PATIENCE, stream.collect()).await??.to_bytes();
    let text = String::from_utf8(bytes.to_vec())?;
    assert!(text.ends_with("\r\n--graphql--\r\n"), "it ends in {text}");
    let parts: Vec<Value> = text.lines().flat_map(serde_json::from_str).collect();
    let last = parts.last().context("it has no part")?;
    assert!(last["errors"].is_array(), "it ends with no error: {text}");
    let events = text.matches("orderPlaced").count();
    Ok((events, last["errors"][0]["extensions"].clone()))
}

#[tokio::test(flavor = "multi_thread")]
async fn events_end_a_stream() -> Result<()> {
    let rules = json!([{"events": 3, "per": "1h"}, {"concurrent": 1}]);
    let policy = json!({"version": 1, "for_instance": {"streams": {"rules": rules}}});
    for wiring in [Wiring::Full, Wiring::Minimal] {
        let (deployment, _feed) = deploy(&policy, wiring).await?;
        for want in [3, 0] {
            let (events, error) = read_to_end(subscribe(&deployment).await?).await?;
            assert_eq!((events, &error["code"]), (want, &json!("RATE_LIMITED")));
            assert!(error["retryAfter"].as_u64() > Some(3000), "got {error}");
        }
        deployment.sidecars[0].check_faults().await?;
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_query_makes_one_call() -> Result<()> {
    let rules = json!([{"events": 3, "per": "1h"}]);
    let policy = json!({"version": 1, "for_instance": {"streams": {"rules": rules}}});
    let (deployment, _feed) = deploy(&policy, Wiring::Minimal).await?;
    let request = Request::post(&json!({"query": QUERY})).build(None, 0)?;
    assert!(!deployment.routers[0].send(request).await?.has_error());
    let calls = deployment.sidecars[0].calls().await?;
    assert_eq!(calls.values().sum::<usize>(), 1, "got {calls:?}");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_block_ends_a_stream() -> Result<()> {
    let policy = json!({
        "version": 1,
        "callers": {"trusted_proxies": 1},
        "store": {"url": "memory"},
        "accounts": {"grants": true},
    });
    for wiring in [Wiring::Full, Wiring::Minimal] {
        let (deployment, _feed) = deploy(&policy, wiring).await?;
        let stream = subscribe(&deployment).await?;
        let block = json!({"ip": "192.0.2.7", "block": true});
        deployment.grant("block", &block).await?;
        assert_eq!(read_to_end(stream).await?.1["code"], "CALLER_BLOCKED");
        deployment.sidecars[0].check_faults().await?;
    }
    Ok(())
}
