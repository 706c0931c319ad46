//! An authenticating coprocessor gives clients the same results wired directly and through `chain`.

use std::collections::BTreeMap;
use std::fs;
use std::future::pending;

use anyhow::{Context, Result};
use axum::Json;
use axum::body::Body;
use axum::routing::post;
use futures::future::try_join_all;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::process::{Sidecar, coprocessor, output};
use crate::reply::Reply;
use crate::repo;
use crate::request::NUMBER_HEADER;
use crate::router::Router;
use crate::subgraphs::Subgraphs;
use crate::wiring::merge;

const QUERY: &str = "{ products(first: 1) { id } }";
const REWRITTEN: &str = "{ rewritten: products(first: 2) { id } }";
/// The number that the coprocessor gives to a request which it changes.
const RENUMBERED: usize = 77;

const POLICY: &str = "
version: 1
callers: {id: {context: user}}
for_instance:
  users:
    by: [caller]
    rules: [{requests: 1000, per: 1h}, {concurrent: 100}]
    overrides:
      - when: {caller: [ann, bob]}
        rules: [{requests: 2, per: 1h}, {concurrent: 1}]
  pricing:
    when: {subgraph: legacy_pricing}
    rules: [{fetches: 1, per: 1h}]
";

/// The team's coprocessor. It echoes each call with its own changes, as most do. The header `x-key`
/// names the user, and `x-act` says what to do at which stage, as in "refuse SubgraphRequest".
async fn theirs(Json(mut call): Json<Value>) -> String {
    let stage = call["stage"].as_str().unwrap_or_default().to_owned();
    if stage == "RouterRequest" {
        let [user, act] = ["x-key", "x-act"].map(|name| call["headers"][name][0].clone());
        if user.is_null() {
            return refusal(&stage);
        }
        call["context"]["entries"]["user"] = user;
        call["context"]["entries"]["act"] = act;
    }
    let [user, act] = ["user", "act"].map(|key| call["context"]["entries"][key].clone());
    if stage == "RouterResponse" {
        call["headers"]["X-User"] = json!([user.as_str().unwrap_or("nobody")]);
    }
    if stage.ends_with("Response") {
        // This drops every other key, the sidecar's too.
        call["context"] = json!({"entries": {"user": user, "act": act}});
    }
    let act = act.as_str().and_then(|act| act.strip_suffix(&stage));
    match act.map(str::trim) {
        Some("refuse") => return refusal(&stage),
        Some("garble") => return "not JSON".to_owned(),
        Some("misname") => call["stage"] = json!("OtherRequest"),
        Some("stall") => pending().await,
        Some("change") if stage == "RouterRequest" => {
            call["body"] = json!(json!({"query": REWRITTEN}).to_string());
            call["headers"][NUMBER_HEADER] = json!([RENUMBERED.to_string()]);
        }
        Some("change") if stage == "SubgraphRequest" => {
            call["headers"][NUMBER_HEADER] = json!([RENUMBERED.to_string()]);
        }
        Some("change") => call["body"]["extensions"] = json!({"stamp": user}),
        _ => {}
    }
    call.to_string()
}

fn refusal(stage: &str) -> String {
    let mut body = json!({"errors": [{"message": "no", "extensions": {"code": "NO_KEY"}}]});
    if stage == "RouterRequest" {
        body = json!(body.to_string());
    }
    let headers = json!({"content-type": ["application/json"], "www-authenticate": ["Key"]});
    let control = json!({"break": 401});
    json!({"version": 1, "stage": stage, "control": control, "headers": headers, "body": body})
        .to_string()
}

/// The team's router.yaml, before it has the sidecar.
fn direct_wiring(url: &str) -> Value {
    let fields = json!({"headers": true, "body": true, "context": "all"});
    let both = json!({"request": fields, "response": fields});
    json!({
        "headers": {"all": {"request": [{"propagate": {"named": NUMBER_HEADER}}]}},
        "coprocessor": {
            // An unoptimised router on a busy machine can take more than the usual second itself.
            "url": url, "timeout": "8s",
            "router": {
                "request": {"headers": true, "context": {"selective": ["user"]}},
                "response": {"headers": true, "context": "all"},
            },
            "supergraph": both, "execution": both, "subgraph": {"all": both},
        },
    })
}

struct Routers {
    direct: Router,
    chained: Router,
    subgraphs: Subgraphs,
    sidecar: Sidecar,
    _theirs: JoinSet<std::io::Result<()>>,
    _folder: TempDir,
}

impl Routers {
    /// Follows the guide: the second router has what `router-config --merge` makes of the first one's file.
    async fn start() -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let mut config = direct_wiring(&format!("http://{}/auth", listener.local_addr()?));
        let mut server = JoinSet::new();
        let app = axum::Router::new().route("/auth", post(theirs));
        server.spawn(axum::serve(listener, app).into_future());
        let subgraphs = Subgraphs::start(BTreeMap::new()).await?;
        let supergraph = fs::read_to_string(repo("e2e/graph/supergraph.graphql"))?;
        let supergraph = subgraphs.publish(&supergraph)?;
        let direct = Router::start(&supergraph, &config).await?;

        let folder = TempDir::new()?;
        let [policy, before, socket, log] = ["policy.yaml", "router.yaml", "sidecar.sock", "log"]
            .map(|name| folder.path().join(name));
        let url = format!("unix://{}?path=/a-secret-for-this-test", socket.display());
        fs::write(&policy, POLICY)?;
        fs::write(&before, serde_yaml::to_string(&config)?)?;
        let mut command = coprocessor()?;
        command.args(["router-config", "--url", &url]).arg(&policy);
        let printed = output(command.arg("--merge").arg(&before)).await?;
        let mut comments = printed.lines().map(|line| line.trim_matches(['#', ' ']));
        let chain = comments.find(|line| line.starts_with("chain:"));
        fs::write(&policy, POLICY.to_owned() + chain.context("no chain")?)?;

        let sidecar = Sidecar::start(&policy, &url, &log).await?;
        merge(&mut config, json!({"coprocessor": null}));
        merge(&mut config, serde_yaml::from_str(&printed)?);
        config["rhai"]["scripts"] = json!(repo("rhai"));
        Ok(Self {
            direct,
            chained: Router::start(&supergraph, &config).await?,
            subgraphs,
            sidecar,
            _theirs: server,
            _folder: folder,
        })
    }

    /// Sends a request to both routers, and returns the chained one's reply if the two agree.
    async fn compare(&self, user: Option<&str>, act: &str) -> Result<Reply> {
        let (direct, chained) = tokio::try_join!(
            ask(&self.direct, user, act, QUERY),
            ask(&self.chained, user, act, QUERY)
        )?;
        let seen = |reply: &Reply| {
            let headers = ["content-type", "www-authenticate", "x-user"].map(|h| reply.header(h));
            let code = reply.extension("code").clone();
            (reply.status, headers, reply.data().clone(), code)
        };
        assert_eq!(seen(&direct), seen(&chained), "{act}");
        // At these stages the router shows clients why it could not read a coprocessor's reply.
        let shows_cause = act.contains("Execution") || act.contains("Subgraph");
        if !(shows_cause && (act.starts_with("garble") || act.starts_with("misname"))) {
            assert_eq!(direct.body, chained.body, "{act}");
        }
        Ok(chained)
    }
}

async fn ask(router: &Router, user: Option<&str>, act: &str, query: &str) -> Result<Reply> {
    let mut request = http::Request::post("/")
        .header("host", "router.invalid")
        .header("content-type", "application/json")
        .header(NUMBER_HEADER, 1)
        .header("x-act", act);
    if let Some(user) = user {
        request = request.header("x-key", user);
    }
    let body = Body::from(json!({"query": query}).to_string());
    router.send(request.body(body)?).await
}

#[tokio::test(flavor = "multi_thread")]
async fn admits_changes_and_refuses_as_when_wired_directly() -> Result<()> {
    let routers = Routers::start().await?;
    let user = Some("eve");

    let admitted = routers.compare(user, "").await?;
    assert!(!admitted.has_error(), "{admitted}");
    assert_eq!(admitted.header("x-user").as_deref(), user);
    assert!(admitted.header("ratelimit").is_some(), "{admitted}");

    let changed = routers.compare(user, "change RouterRequest").await?;
    assert!(changed.data()["rewritten"].is_array(), "{changed}");
    assert_eq!(routers.subgraphs.take_fetches(RENUMBERED).len(), 2);
    routers.compare(user, "change SubgraphRequest").await?;
    assert_eq!(routers.subgraphs.take_fetches(RENUMBERED).len(), 2);
    for act in ["change ExecutionResponse", "change SupergraphResponse"] {
        assert_eq!(
            routers.compare(user, act).await?.extensions()["stamp"],
            "eve"
        );
    }

    assert_eq!(routers.compare(None, "").await?.status, 401);
    for act in ["refuse SupergraphRequest", "refuse ExecutionRequest"] {
        assert_eq!(routers.compare(user, act).await?.status, 401, "{act}");
    }
    assert!(
        routers
            .compare(user, "refuse SubgraphRequest")
            .await?
            .has_error()
    );
    routers.sidecar.check_faults().await
}

#[tokio::test(flavor = "multi_thread")]
async fn answers_wrongly_and_late_as_when_wired_directly() -> Result<()> {
    let routers = Routers::start().await?;
    // The first request of a router is slow, and must not use up the time of those below.
    assert!(!routers.compare(Some("eve"), "").await?.has_error());
    let cases = [
        ("garble RouterRequest", 500),
        ("misname RouterRequest", 500),
        ("garble SupergraphResponse", 500),
        ("garble ExecutionRequest", 500),
        ("garble SubgraphRequest", 200),
        ("stall RouterRequest", 504),
        ("stall SupergraphResponse", 504),
        ("stall SubgraphRequest", 200),
    ];
    let replies = cases.map(|(act, _)| routers.compare(Some("eve"), act));
    for (reply, (act, status)) in try_join_all(replies).await?.iter().zip(cases) {
        let failed = reply.status == status && reply.has_error() && reply.data().is_null();
        assert!(failed, "{act}\n{reply}");
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_caller_that_it_names_is_limited_by_that_name() -> Result<()> {
    let routers = Routers::start().await?;
    // Each second request also shows that the first one's lease was freed.
    for (user, status) in [("ann", 200), ("ann", 200), ("ann", 429), ("bob", 200)] {
        let reply = ask(&routers.chained, Some(user), "", QUERY).await?;
        assert_eq!(reply.status, status, "{user}\n{reply}");
    }

    // A refused fetch is a 429 although the coprocessor drops the context and echoes the body.
    let rate = r#"{ rate(currency: "EUR") }"#;
    let first = ask(&routers.chained, Some("eve"), "", rate).await?;
    assert!(!first.has_error(), "{first}");
    let refused = ask(&routers.chained, Some("eve"), "", rate).await?;
    assert_eq!(refused.status, 429, "{refused}");
    assert_eq!(refused.extension("quota"), "pricing", "{refused}");
    assert!(refused.retry_after().is_some(), "{refused}");
    assert_eq!(refused.header("x-user").as_deref(), Some("eve"));
    routers.sidecar.check_faults().await
}
