//! A scenario as the Go program e2e/resolve hands it over: checked, with its requests written out.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Map, Value};
use tempfile::{NamedTempFile, TempDir};
use tokio::process::Command;
use tokio::sync::OnceCell;

use crate::expect::Expect;
use crate::process::{go_program, output};
use crate::request::Request;

#[derive(Deserialize)]
pub struct Scenario {
    pub description: String,
    /// It lacks the URL of its store.
    pub policy: Value,
    pub needs_store: bool,
    #[serde(default)]
    pub manifests: Vec<String>,
    pub key_set: PathBuf,
    /// The token of each caller.
    pub tokens: BTreeMap<String, String>,
    pub replicas: usize,
    pub shared_sidecar: bool,
    pub steps: Vec<Step>,
    #[serde(default)]
    pub router: Map<String, Value>,
    #[serde(default)]
    pub transport: Transport,
    pub rhai: Option<PathBuf>,
    #[serde(default)]
    pub failing: BTreeMap<String, String>,
    /// The folder of the key set, which is deleted with its last user.
    #[serde(skip)]
    pub keys: Option<Arc<TempDir>>,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Transport {
    #[default]
    Tcp,
    H2c,
    Unix,
}

#[derive(Deserialize)]
pub struct Step {
    pub label: String,
    pub action: Action,
}

/// Replicas count from 1.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Send(Box<Sending>),
    WaitMs(u64),
    WaitAsTold,
    Release(String),
    StopStore,
    Grant {
        id: String,
        body: Value,
    },
    Record {
        path_name: String,
        body: Value,
    },
    Schema {
        file: PathBuf,
        replica: Option<usize>,
    },
}

#[derive(Deserialize)]
pub struct Sending {
    pub request: Request,
    pub caller: Option<String>,
    pub entries: Vec<Entry>,
    pub repeat: usize,
    pub parallel: bool,
    pub identical: bool,
    pub replica: Option<usize>,
    pub hold: Option<String>,
    pub expect: Expect,
}

/// One operation of a request, and what the scenario says that the graph does for it.
#[derive(Deserialize)]
pub struct Entry {
    pub operation: Value,
    pub fetches: Option<Vec<Fetch>>,
    pub data: Option<Value>,
}

/// One call to a subgraph. A root fetch has no entities.
#[derive(Clone, Debug, Deserialize, PartialEq)]
pub struct Fetch {
    pub subgraph: String,
    pub entities: u64,
}

impl Scenario {
    pub async fn load(file: &Path) -> Result<Self> {
        let keys = TempDir::new()?;
        let json = output(resolver().await?.arg(file).arg(keys.path())).await?;
        let mut scenario: Self = serde_json::from_str(&json)?;
        scenario.keys = Some(Arc::new(keys));
        Ok(scenario)
    }

    /// Loads a scenario that a test has written out.
    pub async fn from_text(text: &str) -> Result<Self> {
        let file = NamedTempFile::new()?;
        fs::write(&file, text)?;
        Self::load(file.path()).await
    }

    pub fn sendings(&self) -> impl Iterator<Item = &Sending> {
        self.steps.iter().filter_map(|step| match &step.action {
            Action::Send(sending) => Some(&**sending),
            _ => None,
        })
    }
}

/// Builds e2e/resolve, once for all the tests.
async fn resolver() -> Result<Command> {
    static BUILT: OnceCell<String> = OnceCell::const_new();
    go_program(&BUILT, "resolve").await
}
