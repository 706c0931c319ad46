//! What the sidecar adds to a request through the real router pipeline: `make bench-router`.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::deployment::Deployment;
use crate::scenario::{Scenario, Transport};
use crate::wiring::Wiring;

const ROUNDS: usize = 20;
const REQUESTS_A_ROUND: usize = 50;

/// Three stacked shared rules, one of which counts cost, with room for the whole run.
const SCENARIO: &str = "
policy:
  version: 1
  store: {url: 'redis://replaced.invalid', on_failure: closed}
  for_environment:
    callers:
      by: [caller]
      rules:
        - {requests: 1000000, per: 1s}
        - {requests: 10000000, per: 1m}
        - {cost: 1000000000, per: 1m}
callers:
  acme: {azp: acme, tier: pro}
steps:
  - query: '{ products(first: 2) { name price } }'
";

const SET_UPS: [(&str, Wiring, Transport); 5] = [
    ("no coprocessor, no Rhai", Wiring::Absent, Transport::Tcp),
    ("minimal wiring, TCP", Wiring::Minimal, Transport::Tcp),
    ("minimal wiring, unix", Wiring::Minimal, Transport::Unix),
    ("any policy, unix", Wiring::Full, Transport::Unix),
    ("the same with no skips", Wiring::Ungated, Transport::Unix),
];

struct Subject {
    name: &'static str,
    scenario: Scenario,
    deployment: Deployment,
    times: Vec<Duration>,
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "a measurement: make bench-router"]
async fn overhead() -> Result<()> {
    let mut subjects = Vec::new();
    for (name, wiring, transport) in SET_UPS {
        subjects.push(Subject::start(name, wiring, transport).await?);
    }
    for _ in 0..ROUNDS {
        for subject in &mut subjects {
            let times = subject.round().await?;
            subject.times.extend(times);
        }
    }

    println!(
        "\nAn unoptimised router; {ROUNDS} interleaved rounds of {REQUESTS_A_ROUND} requests, one at a time, in ms"
    );
    println!("{:26}     p50     p99   added p50   added p99", "");
    let (base_p50, base_p99) = (subjects[0].percentile(50), subjects[0].percentile(99));
    for subject in &subjects {
        let (name, p50, p99) = (subject.name, subject.percentile(50), subject.percentile(99));
        let (added_p50, added_p99) = (p50 - base_p50, p99 - base_p99);
        println!("{name:26}{p50:8.2}{p99:8.2}{added_p50:12.2}{added_p99:12.2}");
    }
    Ok(())
}

impl Subject {
    async fn start(name: &'static str, wiring: Wiring, transport: Transport) -> Result<Self> {
        let mut scenario = Scenario::from_text(SCENARIO).await?;
        scenario.transport = transport;
        let subject = Self {
            name,
            deployment: Deployment::start(&scenario, wiring).await?,
            scenario,
            times: Vec::new(),
        };
        // Opens connections, and fills the caches of plans and documents.
        subject.round().await?;
        Ok(subject)
    }

    async fn round(&self) -> Result<Vec<Duration>> {
        let token = &self.scenario.tokens["acme"];
        let step = self.scenario.sendings().next().context("no step")?;
        let mut times = Vec::new();
        for number in 0..REQUESTS_A_ROUND {
            let request = step.request.build(Some(token), number)?;
            let started = Instant::now();
            let reply = self.deployment.routers[0].send(request).await?;
            times.push(started.elapsed());
            ensure!(!reply.has_error(), "{}: not admitted\n{reply}", self.name);
        }
        Ok(times)
    }

    /// In milliseconds.
    fn percentile(&self, percent: usize) -> f64 {
        let mut times = self.times.clone();
        times.sort();
        times[times.len() * percent / 100].as_secs_f64() * 1000.0
    }
}
