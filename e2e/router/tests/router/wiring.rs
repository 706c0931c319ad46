//! The router's configuration: the one that we ship, with only what a test must change.

use std::fs;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use crate::process::{coprocessor, output};
use crate::repo;
use crate::request::NUMBER_HEADER;

/// Where the `coprocessor` and `rhai` settings come from.
#[derive(Clone, Copy)]
pub enum Wiring {
    /// config/router.yaml, which has every stage.
    Full,
    /// The same without the conditions that skip the stages of a fetch.
    Ungated,
    /// What `coprocessor router-config` prints for the policy.
    Minimal,
    /// What the latest release printed for any policy.
    Released,
    /// Nowhere: the router does not know of graphquota.
    Absent,
}

impl Wiring {
    pub async fn configuration(self, policy: &Path) -> Result<Value> {
        let mut config = read_yaml(&repo("config/router.yaml"))?;
        if matches!(self, Self::Ungated) {
            let always = json!({"condition": null});
            let fetches = json!({"all": {"request": always, "response": always}});
            let stages = json!({"subgraph": fetches, "connector": fetches});
            merge(&mut config, json!({"coprocessor": stages}));
        }
        if matches!(self, Self::Minimal | Self::Released | Self::Absent) {
            merge(&mut config, json!({"coprocessor": null, "rhai": null}));
        }
        if matches!(self, Self::Minimal) {
            let printed = output(coprocessor()?.arg("router-config").arg(policy)).await?;
            merge(&mut config, serde_yaml::from_str(&printed)?);
        }
        if matches!(self, Self::Released) {
            let printed = repo("e2e/release/testdata/pinned/wiring/apollo/all.yaml");
            merge(&mut config, read_yaml(&printed)?);
        }
        Ok(config)
    }
}

pub fn read_yaml(file: &Path) -> Result<Value> {
    Ok(serde_yaml::from_str(&fs::read_to_string(file)?)?)
}

/// Points a configuration at the test's files, and turns on what scenarios count on.
pub fn localise(config: &mut Value, jwks: &Path, manifests: &[String]) {
    config["authentication"]["router"]["jwt"]["jwks"][0]["url"] =
        json!(format!("file://{}", jwks.display()));
    if let Some(rhai) = config.get_mut("rhai") {
        rhai["scripts"] = json!(repo("rhai"));
    }
    let propagate = json!({"all": {"request": [{"propagate": {"named": NUMBER_HEADER}}]}});
    config["headers"] = json!({"all": propagate["all"], "connector": propagate});
    config["supergraph"]["introspection"] = json!(true);
    config["batching"] = json!({"enabled": true, "mode": "batch_http_link"});
    if !manifests.is_empty() {
        config["persisted_queries"] = json!({"enabled": true, "local_manifests": manifests});
    }
}

/// Lays `patch` over `base`, as a JSON merge patch does: null removes a key.
pub fn merge(base: &mut Value, patch: Value) {
    match (base, patch) {
        (Value::Object(base), Value::Object(patch)) => {
            for (key, value) in patch {
                if value.is_null() {
                    base.remove(&key);
                } else {
                    merge(base.entry(key).or_insert(Value::Null), value);
                }
            }
        }
        (base, patch) => *base = patch,
    }
}
