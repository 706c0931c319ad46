//! The real router's pipeline, HTTP layer included, called in memory. It listens on no port.

use anyhow::{Result, anyhow};
use apollo_router::TestHarness;
use apollo_router::test_harness::HttpService;
use axum::body::Body;
use http_body_util::BodyExt;
use serde_json::Value;
use tokio::sync::Mutex;
use tower::{Service, ServiceExt};

use crate::reply::Reply;

pub struct Router(Mutex<HttpService>);

impl Router {
    pub async fn start(supergraph: &str, config: &Value) -> Result<Self> {
        let yaml = serde_yaml::to_string(config)?;
        let harness = TestHarness::builder()
            .schema(supergraph)
            .configuration_yaml(&yaml)?
            .with_subgraph_network_requests();
        Self::from_harness(harness).await
    }

    pub async fn from_harness(harness: TestHarness<'_>) -> Result<Self> {
        let service = harness.build_http_service().await;
        let service = service.map_err(|cause| anyhow!("the router did not start: {cause}"))?;
        Ok(Self(Mutex::new(service)))
    }

    pub async fn send(&self, request: http::Request<Body>) -> Result<Reply> {
        Reply::read(self.open(request).await?).await
    }

    /// Returns a response as soon as it has begun.
    pub async fn open(&self, request: http::Request<Body>) -> Result<http::Response<Body>> {
        let request = request.map(BodyExt::boxed_unsync);
        let response = self.0.lock().await.ready().await?.call(request);
        Ok(response.await?)
    }
}
