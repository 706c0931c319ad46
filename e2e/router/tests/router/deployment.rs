//! Everything that one run of a scenario needs: subgraphs, a store, and routers with sidecars.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::policy::Policy;
use crate::process::{Sidecar, Store, coprocessor, output};
use crate::repo;
use crate::router::Router;
use crate::scenario::{Scenario, Transport};
use crate::subgraphs::Subgraphs;
use crate::wiring::{Wiring, localise, merge};

pub struct Deployment {
    pub routers: Vec<Arc<Router>>,
    pub sidecars: Vec<Sidecar>,
    pub store: Option<Store>,
    pub subgraphs: Subgraphs,
    tokens: BTreeMap<String, String>,
    folder: TempDir,
}

impl Deployment {
    pub async fn start(scenario: &Scenario, wiring: Wiring) -> Result<Self> {
        let folder = TempDir::new()?;
        let mut deployment = Self {
            routers: Vec::new(),
            sidecars: Vec::new(),
            store: None,
            subgraphs: Subgraphs::start(scenario.failing.clone()).await?,
            tokens: sign_tokens(scenario, folder.path()).await?,
            folder,
        };
        let folder = deployment.folder.path();
        let jwks = folder.join("jwks.json");

        let mut policy = Policy::of(scenario)?;
        policy.use_keys(&jwks);
        if policy.needs_store() {
            policy.use_store(&deployment.store.insert(Store::start(folder).await?).url);
        }
        let policy_file = policy.save(folder)?;

        let mut config = wiring.configuration(&policy_file).await?;
        localise(&mut config, &jwks, policy.manifest());
        if let Some(main) = &scenario.rhai {
            config["rhai"] = install_script(&scenario.folder.join(main), folder)?;
        }
        merge(&mut config, scenario.router.clone().into());

        for _ in 0..scenario.replicas.map_or(1, usize::from) {
            let replica = deployment.add_replica(&policy_file, config.clone(), scenario.transport);
            replica.await?;
        }
        Ok(deployment)
    }

    async fn add_replica(
        &mut self,
        policy: &Path,
        mut config: Value,
        transport: Transport,
    ) -> Result<()> {
        if let Some(settings) = config.get_mut("coprocessor") {
            let log = self
                .folder
                .path()
                .join(format!("{}.log", self.routers.len()));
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
        }
        let router = Router::start(&self.subgraphs.supergraph, &config).await?;
        self.routers.push(Arc::new(router));
        Ok(())
    }

    pub fn token(&self, caller: &str) -> Result<&str> {
        let token = self.tokens.get(caller).map(|token| token.trim());
        token.with_context(|| format!("{caller:?} is not one of callers"))
    }
}

/// Leaves a key set in the folder, and signs a token for each caller.
async fn sign_tokens(scenario: &Scenario, folder: &Path) -> Result<BTreeMap<String, String>> {
    let sign = async |claims: Value| {
        let mut command = coprocessor()?;
        command.arg("token").arg("--dir").arg(folder);
        output(command.arg("--claims").arg(claims.to_string())).await
    };
    if scenario.callers.is_empty() {
        sign(json!({})).await?;
    }
    let mut tokens = BTreeMap::new();
    for (name, claims) in &scenario.callers {
        tokens.insert(name.clone(), sign(claims.clone().into()).await?);
    }
    Ok(tokens)
}

/// Puts a main script beside our module, as an operator would, and returns the `rhai` settings.
fn install_script(main: &Path, folder: &Path) -> Result<Value> {
    fs::copy(main, folder.join("main.rhai")).with_context(|| main.display().to_string())?;
    fs::copy(repo("rhai/graphquota.rhai"), folder.join("graphquota.rhai"))?;
    Ok(json!({"scripts": folder, "main": "main.rhai"}))
}
