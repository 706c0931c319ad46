//! What a step expects, and how its responses are judged.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::pattern::{matches_json, matches_text};
use crate::reply::Reply;
use crate::scenario::{Fetch, Sending};

/// The router's private tag on subgraph errors, which the sidecar handles and no client may see.
const PRIVATE_TAG: &str = "apollo.private";

#[derive(Deserialize)]
pub struct Expect {
    /// How many responses have each status.
    statuses: BTreeMap<u16, usize>,
    code: Option<String>,
    quota: Option<String>,
    /// The least and the most seconds.
    retry_after: Option<(u64, u64)>,
    headers: BTreeMap<String, Option<String>>,
    calls: Option<BTreeMap<String, usize>>,
    extensions: Option<Value>,
    body: Option<String>,
}

/// A response, and the fetches that its request made.
pub struct Exchange {
    pub reply: Reply,
    pub fetches: Vec<Fetch>,
}

pub fn judge(step: &Sending, exchanges: &[Exchange]) -> Result<()> {
    let expect = &step.expect;
    expect.check_status(exchanges)?;
    expect.check_errors(exchanges)?;
    expect.check_calls(exchanges)?;
    if let Some(last) = exchanges.last() {
        expect.check_last(&last.reply)?;
    }
    exchanges.iter().try_for_each(|e| check_stated(step, e))
}

impl Expect {
    fn check_status(&self, exchanges: &[Exchange]) -> Result<()> {
        let got = tally(exchanges.iter().map(|e| e.reply.status));
        let want = &self.statuses;
        let too_common = |reply: &&Reply| got.get(&reply.status) > want.get(&reply.status);
        let mut replies = exchanges.iter().map(|e| &e.reply);
        if let Some(example) = replies.rfind(too_common) {
            bail!("statuses are {got:?}, want {want:?}\n{example}");
        }
        ensure!(&got == want, "statuses are {got:?}, want {want:?}");
        Ok(())
    }

    fn check_errors(&self, exchanges: &[Exchange]) -> Result<()> {
        let replies = exchanges.iter().map(|e| &e.reply);
        let failed: Vec<_> = replies.filter(|reply| reply.has_error()).collect();
        let wants_error = self.code.is_some() || self.quota.is_some() || self.retry_after.is_some();
        ensure!(
            !wants_error || !failed.is_empty(),
            "no response has an error"
        );
        failed.into_iter().try_for_each(|r| self.check_error(r))
    }

    fn check_error(&self, reply: &Reply) -> Result<()> {
        ensure!(
            reply.status != 200 || self.code.is_some() || self.body.is_some(),
            "an error was not expected\n{reply}"
        );
        ensure!(
            !reply.body.contains(PRIVATE_TAG),
            "the router's private tag reached the client\n{reply}"
        );
        for (key, want) in [("code", &self.code), ("quota", &self.quota)] {
            if let Some(want) = want {
                let got = reply.extension(key);
                ensure!(got == want, "{key} is {got}, want {want:?}\n{reply}");
            }
        }
        let Some((least, most)) = self.retry_after else {
            return Ok(());
        };
        let got = reply.retry_after();
        ensure!(
            got.is_some_and(|seconds| (least..=most).contains(&seconds)),
            "retry_after is {got:?}, want {least} to {most}\n{reply}"
        );
        Ok(())
    }

    fn check_calls(&self, exchanges: &[Exchange]) -> Result<()> {
        let Some(want) = &self.calls else {
            return Ok(());
        };
        let fetches = exchanges.iter().flat_map(|e| &e.fetches);
        let got = tally(fetches.map(|fetch| fetch.subgraph.clone()));
        ensure!(&got == want, "calls are {got:?}, want {want:?}");
        Ok(())
    }

    fn check_last(&self, reply: &Reply) -> Result<()> {
        for (name, want) in &self.headers {
            let got = reply.header(name);
            let holds = match (want, &got) {
                (Some(want), Some(got)) => matches_text(want, got),
                (want, got) => want == got,
            };
            let want = want.as_deref().unwrap_or("no such header");
            ensure!(holds, "header {name}: want {want}\n{reply}");
        }
        if let Some(want) = &self.extensions {
            let holds = matches_json(want, &reply.extensions());
            ensure!(holds, "extensions: want {want}\n{reply}");
        }
        if let Some(want) = &self.body {
            ensure!(
                matches_text(want, &reply.body),
                "body: want {want}\n{reply}"
            );
        }
        Ok(())
    }
}

/// Holds a step's `fetches` and `data`, which a run without a router takes on trust, to what the
/// router did. A request that failed or was deduplicated may have made only some of the fetches.
fn check_stated(step: &Sending, exchange: &Exchange) -> Result<()> {
    let Exchange { reply, fetches } = exchange;
    for (entry, operation) in step.entries.iter().enumerate() {
        if let (Some(want), false) = (&operation.data, reply.has_error()) {
            ensure!(reply.data_of(entry) == want, "data: want {want}\n{reply}");
        }
    }
    let stated: Option<Vec<_>> = step.entries.iter().map(|e| e.fetches.clone()).collect();
    let Some(stated) = stated.map(|entries| entries.concat()) else {
        return Ok(());
    };
    let count = |list: &[Fetch], fetch| list.iter().filter(|f| *f == fetch).count();
    let all_stated = fetches
        .iter()
        .all(|f| count(fetches, f) <= count(&stated, f));
    let complete = fetches.len() == stated.len() || reply.has_error() || step.identical;
    ensure!(
        all_stated && complete,
        "the router made the fetches {fetches:?}, but the step states {stated:?}"
    );
    Ok(())
}

fn tally<T: Ord>(items: impl Iterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    for item in items {
        *counts.entry(item).or_default() += 1;
    }
    counts
}
