//! One client floods the router with documents that are expensive to price. Another client's
//! requests must all succeed, and a third must be refused at exactly its limit.
//!
//! The test counts and does not time. `make flood` measures how quickly the others are answered.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::deployment::Deployment;
use crate::reply::Reply;
use crate::request::Request;
use crate::scenario::Scenario;
use crate::wiring::Wiring;

/// How many of the flood's requests are in flight at once.
const FLOOD_IN_FLIGHT: usize = 16;
/// The limit of the tier `limited` in the policy below.
const LIMIT: usize = 10;

/// The flood is over the cap on cost, which the sidecar can know only by pricing it. So the sidecar
/// does all of the work, and the unoptimised router none. The flooding client has quota to spare.
const SCENARIO: &str = "
policy:
  version: 1
  caps: {cost: 50}
  store: {url: 'redis://replaced.invalid', on_failure: open}
  for_environment:
    callers:
      by: [caller]
      rules:
        - {requests: 1000000, per: 1d}
      overrides:
        - when: {tier: limited}
          rules:
            - {requests: 10, per: 1d, algorithm: sliding_window}
callers:
  flooding: {azp: flooding}
  steady: {azp: steady}
  limited: {azp: limited, tier: limited}
steps: [{query: '{ __typename }'}]
";

#[tokio::test(flavor = "multi_thread")]
async fn a_flood_harms_no_other_client() -> Result<()> {
    let scenario = Scenario::from_text(SCENARIO).await?;
    let run = Run {
        deployment: Deployment::start(&scenario, Wiring::Full).await?,
        scenario,
        flood_replies: watch::Sender::new(0),
        finished: AtomicBool::new(false),
    };
    let flood = try_join_all((0..FLOOD_IN_FLIGHT).map(|sender| run.flood(sender)));
    tokio::try_join!(flood, run.other_clients())?;
    run.deployment.sidecars[0].check_faults().await
}

struct Run {
    deployment: Deployment,
    scenario: Scenario,
    flood_replies: watch::Sender<usize>,
    /// Tells the flood to stop.
    finished: AtomicBool,
}

impl Run {
    /// Sends one new request after another: by turns a batch of ten documents of 8 kB, and one
    /// document of 60 kB.
    async fn flood(&self, sender: usize) -> Result<()> {
        let mut sent = 0;
        while !self.finished.load(Ordering::Relaxed) {
            let document = |entry: usize, fields: usize| {
                let names = "name ".repeat(fields);
                let query =
                    format!("{{ n{sender}_{sent}_{entry}: products(first: 100) {{ {names} }} }}");
                json!({"query": query})
            };
            let body = if (sender + sent).is_multiple_of(2) {
                (0..10).map(|entry| document(entry, 1_600)).collect()
            } else {
                document(0, 12_000)
            };
            let reply = self.send("flooding", &body).await?;
            let refusal = (reply.status, reply.extension("code").as_str());
            ensure!(
                matches!(
                    refusal,
                    (400, Some("OPERATION_TOO_LARGE")) | (429, Some("LIMITER_BUSY"))
                ),
                "the flood must be over the cap, or get no turn\n{reply}"
            );
            self.flood_replies.send_modify(|replies| *replies += 1);
            sent += 1;
        }
        Ok(())
    }

    async fn other_clients(&self) -> Result<()> {
        let mut flood_replies = self.flood_replies.subscribe();
        for round in 1..=2 * LIMIT {
            // Each round waits for more of the flood, so that the two overlap on any machine.
            flood_replies
                .wait_for(|&replies| replies >= 2 * round)
                .await?;
            let body = json!({"query": format!("{{ n{round}: products(first: 2) {{ name }} }}")});
            let (steady, limited) =
                tokio::try_join!(self.send("steady", &body), self.send("limited", &body))?;

            ensure!(
                !steady.has_error(),
                "round {round}: steady was not served\n{steady}"
            );
            if round <= LIMIT {
                ensure!(
                    !limited.has_error(),
                    "round {round}: limited was refused early\n{limited}"
                );
            } else {
                ensure!(
                    limited.status == 429 && limited.extension("code") == "RATE_LIMITED",
                    "round {round}: limited is over its limit, but got\n{limited}"
                );
            }
        }
        self.finished.store(true, Ordering::Relaxed);
        Ok(())
    }

    async fn send(&self, caller: &str, body: &Value) -> Result<Reply> {
        let request = Request::post(body).build(Some(&self.scenario.tokens[caller]), 0)?;
        self.deployment.routers[0].send(request).await
    }
}
