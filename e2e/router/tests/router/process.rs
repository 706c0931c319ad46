//! The programs that tests run: our binary and the store. Servers end when they are dropped.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use std::{env, io};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::process::{Child, Command};
use tokio::sync::OnceCell;
use tokio::time::{sleep, timeout};

use crate::repo;

const START_TIMEOUT: Duration = Duration::from_secs(60);
const ADMIN_TOKEN: &str = "a-token-for-these-scenarios";
pub const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Our binary, with none of the settings that the developer's environment may hold.
pub fn coprocessor() -> Result<Command> {
    let binary =
        env::var_os("COPROCESSOR").context("COPROCESSOR is unset: run make test-router")?;
    let mut command = Command::new(binary);
    for (name, _) in env::vars().filter(|(name, _)| name.starts_with("GRAPHQUOTA_")) {
        command.env_remove(name);
    }
    Ok(command)
}

/// Runs a command to its end, and returns what it printed.
pub async fn output(command: &mut Command) -> Result<String> {
    let shown = format!("{:?}", command.as_std());
    let output = command.output().await.context(shown.clone())?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{shown} failed:\n{stderr}");
    Ok(String::from_utf8(output.stdout)?)
}

/// Builds the Go program in a folder of e2e, unless `built` says that this has been done.
pub async fn go_program(built: &OnceCell<String>, folder: &str) -> Result<Command> {
    let binary = repo(&format!("bin/{}", folder.replace('/', "-")));
    let mut build = Command::new("go");
    build.args(["build", "-o"]).arg(&binary);
    build.arg(format!("./{folder}")).current_dir(repo("e2e"));
    built.get_or_try_init(|| output(&mut build)).await?;
    Ok(Command::new(binary))
}

struct Server {
    child: Child,
    log: PathBuf,
}

impl Server {
    fn spawn(command: &mut Command, log: &Path) -> io::Result<Self> {
        let file = File::create(log)?;
        command.stdin(Stdio::null()).kill_on_drop(true);
        Ok(Self {
            child: command.stdout(file.try_clone()?).stderr(file).spawn()?,
            log: log.to_owned(),
        })
    }

    /// Waits for a line of the log that `read` accepts.
    async fn announcement<T>(&mut self, read: impl Fn(&str) -> Option<T>) -> Result<T> {
        let poll = async {
            loop {
                let exited = self.child.try_wait()?;
                let log = fs::read_to_string(&self.log)?;
                if let Some(status) = exited {
                    bail!("a server ended with {status}:\n{log}");
                }
                if let Some(found) = log.lines().find_map(&read) {
                    return Ok(found);
                }
                sleep(POLL_INTERVAL).await;
            }
        };
        let found = timeout(START_TIMEOUT, poll).await;
        found.context("a server did not start")?
    }
}

pub struct Store {
    server: Server,
    pub url: String,
}

impl Store {
    /// Starts Valkey, or Redis where there is no Valkey.
    pub async fn start(folder: &Path) -> Result<Self> {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let spawn = |program| {
            let mut command = Command::new(program);
            command.args(["--bind", "127.0.0.1", "--save", "", "--port"]);
            command.arg(port.to_string()).current_dir(folder);
            Server::spawn(&mut command, &folder.join("store.log"))
        };
        let server = spawn("valkey-server").or_else(|_| spawn("redis-server"));
        let mut server = server.context("no valkey-server or redis-server on PATH")?;
        let is_ready = |line: &str| line.contains("Ready to accept").then_some(());
        server.announcement(is_ready).await?;
        let url = format!("redis://127.0.0.1:{port}");
        Ok(Self { server, url })
    }

    pub async fn stop(&mut self) -> Result<()> {
        Ok(self.server.child.kill().await?)
    }
}

pub struct Sidecar {
    server: Server,
    addresses: Addresses,
}

/// The log line in which the sidecar says where it listens.
#[derive(Deserialize)]
struct Addresses {
    listen: String,
    ops_listen: String,
}

impl Sidecar {
    /// A socket's `?path=/SECRET` becomes the stage secret.
    pub async fn start(policy: &Path, listen: &str, log: &Path) -> Result<Self> {
        let (listen, secret) = listen.split_once("?path=/").unwrap_or((listen, "none"));
        let mut command = coprocessor()?;
        command.arg("serve").arg("--config").arg(policy);
        command.args(["--listen", listen, "--ops-listen", "127.0.0.1:0"]);
        command.args(["--admin-token", ADMIN_TOKEN, "--stage-secret", secret]);
        let mut server = Server::spawn(command.args(["--log-format", "json"]), log)?;
        let addresses = server
            .announcement(|l| serde_json::from_str(l).ok())
            .await?;
        Ok(Self { server, addresses })
    }

    /// What the router's `coprocessor.url` must be.
    pub fn url(&self) -> String {
        match &self.addresses.listen {
            socket if socket.starts_with("unix://") => socket.clone(),
            address => format!("http://{address}"),
        }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.server.log).unwrap_or_default()
    }

    /// Sends a request to the ops port, and returns the whole response, which must be a success.
    async fn call_ops(&self, method: &str, path: &str, body: &str) -> Result<String> {
        let length = body.len();
        let request = format!(
            "{method} {path} HTTP/1.0\r\nauthorization: Bearer {ADMIN_TOKEN}\r\n\
             content-type: application/json\r\ncontent-length: {length}\r\n\r\n{body}"
        );
        let mut stream = TcpStream::connect(&self.addresses.ops_listen).await?;
        stream.write_all(request.as_bytes()).await?;
        let mut response = String::new();
        stream.read_to_string(&mut response).await?;
        let succeeded = response.starts_with("HTTP/1.0 2");
        ensure!(succeeded, "{method} {path} got\n{response}");
        Ok(response)
    }

    pub async fn put(&self, collection: &str, name: &str, item: &Value) -> Result<()> {
        let path = format!("/admin/{collection}/{name}");
        self.call_ops("PUT", &path, &item.to_string()).await?;
        Ok(())
    }

    /// Adds up an account's statements of a unit.
    pub async fn used(&self, account: &str, unit: &str) -> Result<i64> {
        let path = format!("/admin/statements?account={account}");
        let response = self.call_ops("GET", &path, "").await?;
        let (_, body) = response.split_once("\r\n\r\n").context("no body")?;
        let page: Value = serde_json::from_str(body)?;
        let rows = page["statements"].as_array().into_iter().flatten();
        let rows = rows.filter(|row| row["unit"] == unit);
        Ok(rows.filter_map(|row| row["used"].as_i64()).sum())
    }

    /// How many calls the sidecar has answered at each stage.
    pub async fn calls(&self) -> Result<BTreeMap<String, usize>> {
        let metrics = self.call_ops("GET", "/metrics", "").await?;
        let read = |line: &str| {
            let rest = line.strip_prefix("graphquota_request_duration_seconds_count{stage=\"")?;
            let (stage, calls) = rest.split_once("\"} ")?;
            Some((stage.to_owned(), calls.parse().ok()?))
        };
        Ok(metrics.lines().filter_map(read).collect())
    }

    /// Fails if the sidecar has counted a fault, which a client may never have noticed.
    pub async fn check_faults(&self) -> Result<()> {
        let metrics = self.call_ops("GET", "/metrics", "").await?;
        for fault in ["wiring_faults", "bad_calls", "panics"] {
            let name = format!("graphquota_{fault}_total");
            let series: Vec<_> = metrics.lines().filter(|l| l.starts_with(&name)).collect();
            ensure!(!series.is_empty(), "the sidecar has no metric {name}");
            if let Some(counted) = series.iter().find(|line| !line.ends_with(" 0")) {
                bail!("the sidecar counted a fault: {counted}");
            }
        }
        Ok(())
    }
}
