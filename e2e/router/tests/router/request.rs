//! The HTTP request that a client would send.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use axum::body::Body;
use flate2::{Compression, write::GzEncoder};
use http::header::{AUTHORIZATION, CONTENT_ENCODING, HOST};
use serde::Deserialize;
use serde_json::Value;
use url::form_urlencoded;

/// Numbers a request. The router passes it on, so subgraphs know whose fetch they serve, and
/// fetches of different numbers are never deduplicated.
pub const NUMBER_HEADER: &str = "x-scenario-request";

/// Carries a step's `context` as URL-encoded JSON, for the script that sets those keys in a test.
pub const CONTEXT_HEADER: &str = "x-scenario-context";

#[derive(Deserialize)]
pub struct Request {
    method: String,
    path: String,
    headers: BTreeMap<String, Vec<String>>,
    body: Vec<u8>,
    pub context: Option<Value>,
}

impl Request {
    pub fn post(body: &Value) -> Self {
        let json = vec!["application/json".to_owned()];
        Self {
            method: "POST".to_owned(),
            path: "/".to_owned(),
            headers: BTreeMap::from([("content-type".to_owned(), json)]),
            body: body.to_string().into_bytes(),
            context: None,
        }
    }

    pub fn build(&self, token: Option<&str>, number: usize) -> Result<http::Request<Body>> {
        let mut request = http::Request::builder()
            .method(self.method.as_str())
            .uri(&self.path)
            .header(HOST, "router.invalid")
            .header(NUMBER_HEADER, number);
        for (name, lines) in &self.headers {
            for line in lines {
                request = request.header(name, line);
            }
        }
        if let Some(context) = self.context.as_ref().map(Value::to_string) {
            let encoded = form_urlencoded::byte_serialize(context.as_bytes()).collect::<String>();
            request = request.header(CONTEXT_HEADER, encoded.replace('+', "%20"));
        }
        if let Some(token) = token {
            request = request.header(AUTHORIZATION, format!("Bearer {token}"));
        }
        let mut request = request.body(self.body.clone())?;
        let encoding = request.headers().get(CONTENT_ENCODING);
        if encoding.is_some_and(|e| e == "gzip") {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
            encoder.write_all(&self.body)?;
            *request.body_mut() = encoder.finish()?;
        }
        Ok(request.map(Body::from))
    }
}
