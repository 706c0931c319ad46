//! Charging by outcome, with the backend, the policy and the cases of e2e/metered.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;
use tokio::sync::OnceCell;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::deployment::Deployment;
use crate::process::{POLL_INTERVAL, go_program};
use crate::reply::Reply;
use crate::repo;
use crate::request::Request;
use crate::scenario::Scenario;
use crate::wiring::{Wiring, read_yaml};

const PATIENCE: Duration = Duration::from_secs(30);

/// Two routers on one store, in front of the backend.
struct Metered {
    scenario: Scenario,
    deployment: Deployment,
    _backend: Child,
}

impl Metered {
    async fn start(place: &str, wiring: Wiring) -> Result<Self> {
        static BUILT: OnceCell<String> = OnceCell::const_new();
        let supergraph = NamedTempFile::new()?;
        let mut command = go_program(&BUILT, "metered/backend").await?;
        command.arg(place).arg(supergraph.path()).kill_on_drop(true);
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut backend = piped.spawn()?;
        let mut lines = BufReader::new(backend.stdout.take().context("no pipe")?).lines();
        lines.next_line().await?.context("the backend has ended")?;

        let policy = fs::read_to_string(repo("e2e/metered/testdata/policy.yaml"))?;
        let policy = policy.replace("from: FROM", &format!("from: {place}"));
        let text = json!({
            "needs_router": true,
            "replicas": 2,
            "policy": serde_yaml::from_str::<Value>(&policy)?,
            "callers": {"cases": {"sub": "cases"}, "small": {"sub": "small", "tokens": 1000}},
            "steps": [{"query": "{ ask }"}],
        });
        let scenario = Scenario::from_text(&text.to_string()).await?;
        let mut deployment = Deployment::start(&scenario, wiring).await?;
        deployment.set_schema(supergraph.path(), None).await?;
        Ok(Self {
            scenario,
            deployment,
            _backend: backend,
        })
    }

    /// The future borrows nothing, so that it can be spawned.
    fn send(
        &self,
        account: &str,
        number: usize,
        body: &Value,
    ) -> impl Future<Output = Result<Reply>> + use<> {
        let router = self.deployment.routers[number % 2].clone();
        let request = Request::post(body).build(Some(&self.scenario.tokens[account]), number);
        let accept = "multipart/mixed;deferSpec=20220824, application/json";
        let defers = body.to_string().contains("@defer");
        async move {
            let mut request = request?;
            request.headers_mut().insert("x-tokens-used", 0.into());
            if defers {
                request.headers_mut().insert("accept", accept.parse()?);
            }
            router.send(request).await
        }
    }

    async fn used(&self, account: &str, unit: &str) -> Result<i64> {
        self.deployment.sidecars[0].used(account, unit).await
    }

    /// Sends a query so many times at once, and says how many were admitted.
    async fn burst(&self, account: &str, requests: usize, query: &str) -> Result<i64> {
        let body = json!({"query": query});
        let sends = (0..requests).map(|number| self.send(account, number, &body));
        let mut admitted = 0;
        for reply in sends.collect::<JoinSet<_>>().join_all().await {
            let reply = reply?;
            assert!([200, 429].contains(&reply.status), "{}", reply.body);
            admitted += i64::from(reply.status == 200);
        }
        Ok(admitted)
    }

    async fn cases(&self, place: &str) -> Result<()> {
        let cases = read_yaml(&repo("e2e/metered/testdata/cases.yaml"))?;
        let deferred = json!({
            "name": "deferred parts", "unit": "cost", "adds": 700,
            "query": "{ a: notes(size: 200) { id } ... @defer { notes(size: 500) { id } } }",
        });
        let deferred_report = json!({
            "name": "a deferred report", "unit": "tokens", "adds": 15,
            "query": "{ ask(act: {use: 7}) ... @defer { translate(act: {use: 8, wait: 50}) } }",
        });
        let cases = cases.as_array().context("the cases are a list")?.iter();
        for (number, case) in cases.chain([&deferred, &deferred_report]).enumerate() {
            if case["only"].as_str().is_some_and(|p| !place.contains(p)) {
                continue;
            }
            let operation = |query: &Value| json!({"query": query});
            let body = match case["batch"].as_array() {
                Some(batch) => batch.iter().map(operation).collect(),
                None => operation(&case["query"]),
            };
            let unit = case["unit"].as_str().context("a case has a unit")?;
            let before = self.used("cases", unit).await?;
            let reply = self.send("cases", number, &body).await?;
            let added = self.used("cases", unit).await? - before;
            assert_eq!(json!(added), case["adds"], "{case}: {:.200}", reply.body);
            let shown = reply.header("x-tokens-used").is_some() || reply.body.contains("usage");
            assert!(!shown, "{case}: the client got the report");
        }
        Ok(())
    }

    async fn fifty_in_parallel(&self) -> Result<()> {
        let query = "{ ask(act: {use: 130, wait: 200}) }";
        let admitted = self.burst("small", 50, query).await?;
        let used = self.used("small", "tokens").await?;
        println!("{admitted} were admitted, and {used} tokens used");
        assert_eq!(used, admitted * 130);
        assert!(used > 900 && used - 1000 <= admitted * 30, "{used}");
        assert_eq!(self.burst("small", 1, "{ ask }").await?, 0);
        Ok(())
    }

    /// The router goes on without its client, and so the report still arrives.
    async fn hang_up(&self) -> Result<()> {
        let before = self.used("cases", "tokens").await?;
        let reaches = async |amount: i64| {
            while self.used("cases", "tokens").await? != before + amount {
                sleep(POLL_INTERVAL).await;
            }
            anyhow::Ok(())
        };
        let body = json!({"query": "{ ask(act: {use: 7, wait: 2000}) }"});
        let sidecar = &self.deployment.sidecars[0];
        let fetches = sidecar.calls().await?["SubgraphRequest"];
        let client = tokio::spawn(self.send("cases", 0, &body));
        timeout(PATIENCE, reaches(100)).await.context("no hold")??;
        // The router begins no fetch once its client has gone.
        while sidecar.calls().await?["SubgraphRequest"] == fetches && !client.is_finished() {
            sleep(POLL_INTERVAL).await;
        }
        client.abort();
        let settled = timeout(PATIENCE, reaches(7)).await;
        let log = sidecar.log();
        let added = self.used("cases", "tokens").await? - before;
        settled.with_context(|| format!("{added} are used, and not the report:\n{log}"))?
    }

    async fn logins(&self) -> Result<()> {
        let login = |email: &str, password: &str| {
            let input = format!(r#"{{email: "{email}", password: "{password}"}}"#);
            format!("mutation {{ login(input: {input}) {{ token }} }}")
        };
        let (wrong, right) = (login("victim", "wrong"), login("owner", "right"));
        assert_eq!(self.burst("cases", 100, &wrong).await?, 5);
        for _ in 0..100 {
            assert_eq!(self.burst("cases", 1, &right).await?, 1);
        }
        Ok(())
    }
}

async fn check(place: &str, wiring: Wiring) -> Result<()> {
    let metered = Metered::start(place, wiring).await?;
    metered.cases(place).await?;
    metered.fifty_in_parallel().await?;
    metered.hang_up().await?;
    metered.logins().await?;
    for sidecar in &metered.deployment.sidecars {
        sidecar.check_faults().await?;
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_report_in_a_header() -> Result<()> {
    check("{header: x-tokens-used}", Wiring::Full).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_report_in_extensions() -> Result<()> {
    check("{extension: usage.tokens}", Wiring::Minimal).await
}
