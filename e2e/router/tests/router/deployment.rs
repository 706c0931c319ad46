//! Everything that one run of a scenario needs: subgraphs, a store, and routers with sidecars.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::process::{Sidecar, Store};
use crate::repo;
use crate::request::CONTEXT_HEADER;
use crate::router::Router;
use crate::scenario::{Scenario, Transport};
use crate::subgraphs::Subgraphs;
use crate::wiring::{Wiring, localise, merge};

pub struct Deployment {
    pub routers: Vec<Arc<Router>>,
    pub sidecars: Vec<Sidecar>,
    pub store: Option<Store>,
    pub subgraphs: Subgraphs,
    /// The configuration of each router.
    configs: Vec<Value>,
    folder: TempDir,
    _keys: Option<Arc<TempDir>>,
}

impl Deployment {
    pub async fn start(scenario: &Scenario, wiring: Wiring) -> Result<Self> {
        let mut deployment = Self {
            routers: Vec::new(),
            sidecars: Vec::new(),
            configs: Vec::new(),
            store: None,
            subgraphs: Subgraphs::start(scenario.failing.clone()).await?,
            folder: TempDir::new()?,
            _keys: scenario.keys.clone(),
        };
        let folder = deployment.folder.path();
        let mut policy = scenario.policy.clone();
        if scenario.needs_store {
            let store = deployment.store.insert(Store::start(folder).await?);
            policy["store"]["url"] = json!(store.url);
        }
        let policy_file = deployment.save_policy(&policy)?;

        let mut config = wiring.configuration(&policy_file).await?;
        localise(&mut config, &scenario.key_set, &scenario.manifests);
        if let Some(rhai) = install_script(scenario, folder)? {
            config["rhai"] = rhai;
        }
        merge(&mut config, scenario.router.clone().into());

        let supergraph = fs::read_to_string(repo("e2e/graph/supergraph.graphql"))?;
        let supergraph = deployment.subgraphs.publish(&supergraph)?;
        for replica in 0..scenario.replicas {
            if replica == 0 || !scenario.shared_sidecar {
                let sidecar = deployment.add_sidecar(&policy_file, &mut config, scenario.transport);
                sidecar.await?;
            }
            let router = Router::start(&supergraph, &config).await?;
            deployment.routers.push(Arc::new(router));
            deployment.configs.push(config.clone());
        }
        Ok(deployment)
    }

    /// Starts a sidecar and points the configuration at it, unless that has no coprocessor.
    async fn add_sidecar(
        &mut self,
        policy: &Path,
        config: &mut Value,
        transport: Transport,
    ) -> Result<()> {
        let Some(settings) = config.get_mut("coprocessor") else {
            return Ok(());
        };
        let name = format!("{}.log", self.sidecars.len());
        let log = self.folder.path().join(name);
        let listen = match transport {
            Transport::Unix => format!("unix://{}", log.with_extension("sock").display()),
            Transport::Tcp | Transport::H2c => "127.0.0.1:0".to_owned(),
        };
        let sidecar = Sidecar::start(policy, &listen, &log).await?;
        // An unoptimised router on a busy machine can take more than the usual second itself.
        merge(settings, json!({"url": sidecar.url(), "timeout": "20s"}));
        if transport == Transport::H2c {
            settings["client"]["experimental_http2"] = json!("http2only");
        }
        self.sidecars.push(sidecar);
        Ok(())
    }

    /// Gives one replica, counted from 0, or all of them a new pipeline for a supergraph, as a
    /// router does when one is published. Requests in flight finish on the old pipeline.
    pub async fn set_schema(&mut self, file: &Path, replica: Option<usize>) -> Result<()> {
        let supergraph = fs::read_to_string(file).with_context(|| file.display().to_string())?;
        let supergraph = self.subgraphs.publish(&supergraph)?;
        for replica in replica.map_or(0..self.routers.len(), |one| one..one + 1) {
            let config = self.configs.get(replica);
            let router = Router::start(&supergraph, config.context("there is no such replica")?);
            self.routers[replica] = Arc::new(router.await?);
        }
        Ok(())
    }

    /// Writes the policy's file, which running sidecars then reload.
    pub fn save_policy(&self, policy: &Value) -> Result<PathBuf> {
        let file = self.folder.path().join("policy.yaml");
        fs::write(&file, serde_yaml::to_string(policy)?)?;
        Ok(file)
    }

    /// Puts a grant through every sidecar, so that none has to learn of it from the store first.
    pub async fn grant(&self, id: &str, grant: &Value) -> Result<()> {
        for sidecar in &self.sidecars {
            sidecar.put("grants", id, grant).await?;
        }
        Ok(())
    }

    /// Puts a record through one sidecar, and gives the others the two seconds that are promised.
    pub async fn record(&self, path_name: &str, record: &Value) -> Result<()> {
        self.sidecars[0].put("accounts", path_name, record).await?;
        if self.sidecars.len() > 1 {
            tokio::time::sleep(std::time::Duration::from_secs(2)).await;
        }
        Ok(())
    }
}

/// The `rhai` settings for a scenario that needs another main script than ours. The script is put
/// beside our module, as an operator would put it.
fn install_script(scenario: &Scenario, folder: &Path) -> Result<Option<Value>> {
    let sets_context = scenario.sendings().any(|s| s.request.context.is_some());
    let main = match &scenario.rhai {
        Some(main) => main.clone(),
        None if sets_context => repo("rhai/main.rhai"),
        None => return Ok(None),
    };
    let mut script = fs::read_to_string(&main).with_context(|| main.display().to_string())?;
    if sets_context {
        script = with_step_context(&script)?;
    }
    fs::write(folder.join("main.rhai"), script)?;
    fs::copy(repo("rhai/graphquota.rhai"), folder.join("graphquota.rhai"))?;
    Ok(Some(json!({"scripts": folder, "main": "main.rhai"})))
}

/// Makes a script set the keys of a step's `context`, once it has named the caller.
fn with_step_context(script: &str) -> Result<String> {
    const CALL: &str = "graphquota::attribute(request);";
    ensure!(
        script.contains(CALL),
        "`context` needs a script with {CALL}"
    );
    let extended = format!(
        r#"{CALL}
        if "{CONTEXT_HEADER}" in request.headers {{
            let entries = json::decode(urldecode(request.headers["{CONTEXT_HEADER}"]));
            for key in entries.keys() {{
                request.context[key] = entries[key];
            }}
        }}"#
    );
    Ok(script.replace(CALL, &extended))
}
