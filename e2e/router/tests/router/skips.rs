//! The wiring for any policy skips the stages of a fetch when the sidecar allows it, and only then.

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use crate::deployment::Deployment;
use crate::process::POLL_INTERVAL;
use crate::request::Request;
use crate::scenario::Scenario;
use crate::wiring::Wiring;

const RELOAD_TIMEOUT: Duration = Duration::from_secs(60);

const TWO_FETCHES: &str = "{ products(first: 2) { name price } }";
const CONNECTOR: &str = "{ carriers { id } }";

/// A policy with quotas on requests and cost, and perhaps a rule for fetches.
fn policy(fetch_rule: Option<Value>) -> Value {
    let rules = json!([{"requests": 100000, "per": "1m"}, {"cost": 1000000, "per": "1m"}]);
    let mut policy = json!({"version": 1, "for_instance": {"callers": {"rules": rules}}});
    if let Some(rule) = fetch_rule {
        policy["for_instance"]["subgraphs"] = json!({"by": ["subgraph"], "rules": [rule]});
    }
    policy
}

async fn deploy(policy: Value, router: Value) -> Result<Deployment> {
    let steps = json!([{"query": TWO_FETCHES}]);
    let text = json!({"needs_router": true, "policy": policy, "router": router, "steps": steps});
    let scenario = Scenario::from_text(&text.to_string()).await?;
    Deployment::start(&scenario, Wiring::Full).await
}

/// Sends a query, and returns its status and the stage of each call that it caused, sorted.
async fn send(deployment: &Deployment, query: &str) -> Result<(u16, String)> {
    let sidecar = &deployment.sidecars[0];
    let before = sidecar.calls().await?;
    let request = Request::post(&json!({"query": query})).build(None, 0)?;
    let reply = deployment.routers[0].send(request).await?;
    let mut stages = Vec::new();
    for (stage, calls) in sidecar.calls().await? {
        stages.extend(vec![stage.clone(); calls - before[&stage]]);
    }
    Ok((reply.status, stages.join(" ")))
}

async fn assert_calls(deployment: &Deployment, query: &str, stages: &str) -> Result<()> {
    assert_eq!(send(deployment, query).await?, (200, stages.to_owned()));
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn without_a_quota_on_fetches() -> Result<()> {
    let deployment = deploy(policy(None), json!({})).await?;
    assert_calls(&deployment, TWO_FETCHES, "ExecutionRequest RouterRequest").await?;
    let stages = "ConnectorResponse ExecutionRequest RouterRequest";
    assert_calls(&deployment, CONNECTOR, stages).await
}

#[tokio::test(flavor = "multi_thread")]
async fn with_a_shadow_quota_on_fetches() -> Result<()> {
    let mut policy = policy(Some(json!({"fetches": 100, "per": "1m"})));
    policy["mode"] = json!("shadow");
    let deployment = deploy(policy, json!({})).await?;
    let stages = "ExecutionRequest RouterRequest SubgraphRequest SubgraphRequest";
    assert_calls(&deployment, TWO_FETCHES, stages).await?;
    let stages = "ConnectorRequest ConnectorResponse ExecutionRequest RouterRequest";
    assert_calls(&deployment, CONNECTOR, stages).await
}

/// The stages that would set the keys are left out.
#[tokio::test(flavor = "multi_thread")]
async fn without_the_keys_nothing_is_skipped() -> Result<()> {
    let router = json!({"coprocessor": {"router": null, "execution": null}});
    let deployment = deploy(policy(None), router).await?;
    let stages = "SubgraphRequest SubgraphRequest SubgraphResponse SubgraphResponse";
    assert_calls(&deployment, TWO_FETCHES, stages).await?;
    assert_calls(&deployment, CONNECTOR, "ConnectorRequest ConnectorResponse").await
}

/// The router sends its first call to a sidecar that has no quota on fetches, and the rest to one that has.
#[tokio::test(flavor = "multi_thread")]
async fn another_policy_takes_a_skip_back() -> Result<()> {
    let first = deploy(policy(None), json!({})).await?;
    let url = first.sidecars[0].url();
    let router = json!({"coprocessor": {"router": {"request": {"url": url}}}});
    let rest = deploy(policy(Some(json!({"concurrent_fetches": 9}))), router).await?;
    let stages =
        "ExecutionRequest SubgraphRequest SubgraphRequest SubgraphResponse SubgraphResponse";
    assert_calls(&rest, TWO_FETCHES, stages).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reload_adds_a_quota_on_fetches() -> Result<()> {
    let deployment = deploy(policy(None), json!({})).await?;
    assert_calls(&deployment, TWO_FETCHES, "ExecutionRequest RouterRequest").await?;

    let rule = json!({"fetches": 1, "per": "1h", "algorithm": "sliding_window"});
    deployment.save_policy(&policy(Some(rule)))?;
    let first_counted = async {
        loop {
            let (status, stages) = send(&deployment, TWO_FETCHES).await?;
            if stages.contains("SubgraphRequest") {
                return anyhow::Ok(status);
            }
            sleep(POLL_INTERVAL).await;
        }
    };
    let status = timeout(RELOAD_TIMEOUT, first_counted).await;
    assert_eq!(status.context("no fetch was ever counted")??, 200);
    assert_eq!(send(&deployment, TWO_FETCHES).await?.0, 429);
    Ok(())
}
