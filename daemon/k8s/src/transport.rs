//! The HTTP client under kube, with what kube's own builder does not offer.

use http::{Response, StatusCode, header};
use http_body_util::Either;
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::{
    Config,
    client::{ClientBuilder, ConfigExt},
};
use serde_json::json;
use tokio::sync::Mutex;
use tower::{BoxError, ServiceBuilder, util::MapResponseLayer};

use crate::{Error, Result};

/// A long list grows a connection's buffer to the limit, and the watch that follows on it keeps that for good.
const LARGEST_BUFFER: usize = 16 << 10;
/// So that a certificate does not expire on its way to the API server.
const RENEW_AHEAD: SignedDuration = SignedDuration::from_secs(2);

pub(crate) struct Transport {
    config: Config,
    client: Mutex<kube::Client>,
}

impl Transport {
    pub fn new(config: Config) -> kube::Result<Self> {
        Ok(Self { client: Mutex::new(client(config.clone())?), config })
    }

    pub fn default_namespace(&self) -> &str {
        &self.config.default_namespace
    }

    /// kube renews an exec plugin's tokens by itself, but a certificate only with a new client.
    pub async fn client(&self) -> Result<kube::Client> {
        let mut current = self.client.lock().await;
        if current.valid_until().is_some_and(|end| end.duration_since(Timestamp::now()) < RENEW_AHEAD) {
            let config = self.config.clone();
            let renewed = tokio::task::spawn_blocking(|| client(config)).await;
            *current = renewed.map_err(|error| Error::NoAnswer(error.to_string()))??;
        }
        Ok(current.clone())
    }
}

/// It makes no retries: it would repeat a create that it cannot know has failed. Proxies and exec plugins are left to
/// kube's builder.
fn client(mut config: Config) -> kube::Result<kube::Client> {
    if config.proxy_url.is_some() || config.auth_info.exec.is_some() {
        config.default_retry = false;
        return Ok(ClientBuilder::try_from(config)?.with_layer(&MapResponseLayer::new(with_delay_in_body)).build());
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    // Otherwise the first request on each connection waits 40 ms for the handshake's last acknowledgement.
    tcp.set_nodelay(true);
    let http = Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .http1_max_buf_size(LARGEST_BUFFER)
        .build(config.rustls_https_connector_with_connector(tcp)?);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_response(with_delay_in_body)
        .map_err(BoxError::from)
        .service(http);
    Ok(kube::Client::new(service, config.default_namespace))
}

/// An overloaded API server has `Retry-After` only in a header, and kube's errors keep only the body.
fn with_delay_in_body<B>(response: Response<B>) -> Response<Either<B, String>> {
    let status = response.status();
    let delay = response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse::<u32>().ok());
    match delay.filter(|_| matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE)) {
        None => response.map(Either::Left),
        Some(seconds) => response.map(|_| {
            let message = format!("the API server is busy ({status}), and asks for a pause of {seconds} s");
            let details = json!({"retryAfterSeconds": seconds});
            Either::Right(
                json!({"status": "Failure", "code": status.as_u16(), "message": message, "details": details})
                    .to_string(),
            )
        }),
    }
}
