//! Plays a scenario's steps against a deployment.

use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result};
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::deployment::Deployment;
use crate::expect::{Exchange, judge};
use crate::process::{POLL_INTERVAL, Sidecar};
use crate::reply::Reply;
use crate::scenario::{Action, Scenario, Sending, Step};
use crate::wiring::Wiring;

const REPLY_TIMEOUT: Duration = Duration::from_secs(90);

/// How long identical requests get to join the held one, since a subgraph cannot see them do it.
const TIME_TO_JOIN: Duration = Duration::from_millis(500);

/// Runs a scenario file as a test.
pub fn check(file: &Path, wiring: Wiring) {
    let runtime = Runtime::new().expect("a runtime");
    let hour = || UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / 3600;
    let started = hour();
    let mut outcome = runtime.block_on(run(file, wiring));
    if outcome.is_err() && hour() != started {
        // Fixed windows started afresh midway.
        outcome = runtime.block_on(run(file, wiring));
    }
    if let Err(cause) = outcome {
        panic!("{}: {cause:#}", file.display());
    }
}

async fn run(file: &Path, wiring: Wiring) -> Result<()> {
    let scenario = Scenario::load(file).await?;
    println!("{}", scenario.description);
    let mut player = Player {
        deployment: Deployment::start(&scenario, wiring).await?,
        scenario: &scenario,
        sent: 0,
        retry_after: None,
        held: Vec::new(),
    };
    let outcome = player.play().await;
    // Cargo shows what a test printed only if it fails.
    let logs: String = player
        .deployment
        .sidecars
        .iter()
        .map(Sidecar::log)
        .collect();
    println!("The sidecars logged:\n{logs}");
    outcome
}

struct Player<'a> {
    deployment: Deployment,
    scenario: &'a Scenario,
    sent: usize,
    retry_after: Option<u64>,
    held: Vec<Held<'a>>,
}

/// A step whose requests wait at a subgraph.
struct Held<'a> {
    label: &'a str,
    step: &'a Sending,
    flights: Vec<Flight>,
}

struct Flight {
    number: usize,
    reply: JoinHandle<Result<Reply>>,
}

impl<'a> Player<'a> {
    async fn play(&mut self) -> Result<()> {
        for step in &self.scenario.steps {
            self.take(step).await.context(step.label.clone())?;
        }
        for sidecar in &self.deployment.sidecars {
            sidecar.check_faults().await?;
        }
        Ok(())
    }

    async fn take(&mut self, step: &'a Step) -> Result<()> {
        match &step.action {
            Action::Send(sending) => self.start(&step.label, sending).await?,
            Action::WaitMs(time) => sleep(Duration::from_millis(*time)).await,
            Action::WaitAsTold => {
                let seconds = self.retry_after.context("no Retry-After yet")?;
                sleep(Duration::from_secs(seconds)).await;
            }
            Action::Release(subgraph) => self.release(subgraph).await?,
            Action::StopStore => {
                let store = self.deployment.store.as_mut();
                store.context("the policy has no store")?.stop().await?;
            }
            Action::Grant { id, body } => self.deployment.grant(id, body).await?,
            Action::Record { path_name, body } => self.deployment.record(path_name, body).await?,
            Action::Schema { file, replica } => {
                let replica = replica.map(|replica| replica - 1);
                self.deployment.set_schema(file, replica).await?;
            }
        }
        Ok(())
    }

    /// Sends a step's requests, and judges them unless they are held.
    async fn start(&mut self, label: &'a str, step: &'a Sending) -> Result<()> {
        let flights = self.send(step).await?;
        if step.hold.is_none() {
            return self.finish(step, flights).await;
        }
        for flight in &flights {
            self.settle(flight).await?;
        }
        if step.identical {
            sleep(TIME_TO_JOIN).await;
        }
        self.held.push(Held {
            label,
            step,
            flights,
        });
        Ok(())
    }

    async fn release(&mut self, subgraph: &str) -> Result<()> {
        let is_there = |held: &mut Held| held.step.hold.as_deref() == Some(subgraph);
        let released: Vec<_> = self.held.extract_if(.., is_there).collect();
        self.deployment.subgraphs.release(subgraph);
        for held in released {
            let outcome = self.finish(held.step, held.flights).await;
            outcome.context(held.label.to_owned())?;
        }
        Ok(())
    }

    async fn send(&mut self, step: &Sending) -> Result<Vec<Flight>> {
        let first = self.sent;
        let mut flights = Vec::new();
        for _ in 0..step.repeat {
            let number = if step.identical { first } else { self.sent };
            let flight = self.launch(step, number)?;
            self.sent += 1;
            if !step.parallel {
                self.settle(&flight).await?;
            }
            flights.push(flight);
        }
        Ok(flights)
    }

    fn launch(&self, step: &Sending, number: usize) -> Result<Flight> {
        let deployment = &self.deployment;
        let turn = self.sent % deployment.routers.len();
        let router = deployment.routers[step.replica.map_or(turn, |replica| replica - 1)].clone();
        let token = step.caller.as_ref().map(|c| &*self.scenario.tokens[c]);
        let request = step.request.build(token, number)?;
        if let Some(subgraph) = &step.hold {
            deployment.subgraphs.hold(number, subgraph);
        }
        let reply = tokio::spawn(async move { router.send(request).await });
        Ok(Flight { number, reply })
    }

    /// Waits until a request is answered or held.
    async fn settle(&self, flight: &Flight) -> Result<()> {
        let subgraphs = &self.deployment.subgraphs;
        let poll = async {
            while !flight.reply.is_finished() && !subgraphs.is_holding(flight.number) {
                sleep(POLL_INTERVAL).await;
            }
        };
        timeout(REPLY_TIMEOUT, poll).await.context("no response")
    }

    async fn finish(&mut self, step: &Sending, flights: Vec<Flight>) -> Result<()> {
        let mut exchanges = Vec::new();
        for flight in flights {
            let reply = timeout(REPLY_TIMEOUT, flight.reply).await;
            let reply = reply.context("no response")???;
            self.retry_after = reply.retry_after().or(self.retry_after);
            let fetches = self.deployment.subgraphs.take_fetches(flight.number);
            exchanges.push(Exchange { reply, fetches });
        }
        judge(step, &exchanges)
    }
}
