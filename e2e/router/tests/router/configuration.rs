//! Every router configuration that we ship or render passes the router's own validation.

use anyhow::{Context, Result};
use apollo_router::Configuration;
use serde_json::Value;
use tokio::process::Command;

use crate::process::{coprocessor, output};
use crate::repo;
use crate::wiring::read_yaml;

/// Validates without starting a router, so no key set is fetched.
fn validate(config: &Value) -> Result<()> {
    assert!(config["coprocessor"].is_object(), "no wiring in {config}");
    // The router's pod gets this variable from a Secret.
    serde_yaml::to_string(config)?
        .replace("${env.GRAPHQUOTA_STAGE_SECRET}", "0123456789abcdef")
        .parse::<Configuration>()?;
    Ok(())
}

/// A YAML file in one of the chart's ConfigMaps.
async fn rendered(template: &str, file: &str, values: Option<&str>) -> Result<Value> {
    let mut helm = Command::new("helm");
    helm.current_dir(repo("charts/graphquota"));
    helm.args(["template", "graph", ".", "--show-only", template]);
    helm.args(values.map(|values| format!("--values={values}")));
    let config_map: Value = serde_yaml::from_str(&output(&mut helm).await?)?;
    let yaml = config_map["data"][file].as_str();
    Ok(serde_yaml::from_str(yaml.context("no such file")?)?)
}

#[tokio::test]
async fn shipped_with_its_defaults() -> Result<()> {
    validate(&read_yaml(&repo("config/router.yaml"))?)
}

#[tokio::test]
async fn with_a_misspelled_setting_is_refused() -> Result<()> {
    let mut config: Value = read_yaml(&repo("config/router.yaml"))?;
    config["coprocessor"]["router"]["request"]["bodies"] = true.into();
    assert!(validate(&config).is_err());
    Ok(())
}

#[tokio::test]
async fn shipped_has_the_stages_that_router_config_prints() -> Result<()> {
    let printed = output(coprocessor()?.args(["router-config", "--all"])).await?;
    let printed: Value = serde_yaml::from_str(&printed)?;
    let mut shipped: Value = read_yaml(&repo("config/router.yaml"))?;
    shipped["coprocessor"]["url"] = printed["coprocessor"]["url"].clone();
    assert_eq!(shipped["coprocessor"], printed["coprocessor"]);
    Ok(())
}

#[tokio::test]
async fn with_subgraphs_behind_the_proxy() -> Result<()> {
    let mut command = coprocessor()?;
    command.args(["router-config", "--all", "--router", "apollo"]);
    for name in ["pricing", "legacy-stock"] {
        command.arg(format!("--subgraph={name}=http://127.0.0.1:4001/graphql"));
    }
    let printed = output(&mut command).await?;
    printed.parse::<Configuration>()?;
    // The same text with one fault shows that these settings are looked at.
    let misspelled = printed.replace("named:", "called:");
    assert!(misspelled.parse::<Configuration>().is_err());
    Ok(())
}

#[tokio::test]
async fn of_the_chart_in_sidecar_mode() -> Result<()> {
    for values in [None, Some("ci/sidecar-values.yaml")] {
        validate(&rendered("templates/configmap-router.yaml", "router.yaml", values).await?)?;
    }
    Ok(())
}

#[tokio::test]
async fn of_the_overlay_for_apollos_chart() -> Result<()> {
    for values in ["ci/overlay-values.yaml", "ci/service-values.yaml"] {
        let overlay = rendered(
            "templates/configmap-overlay.yaml",
            "values.yaml",
            Some(values),
        );
        validate(&overlay.await?["router"]["configuration"])?;
    }
    Ok(())
}
