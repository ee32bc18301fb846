//! The HTTP client under kube, with two settings that kube's own builder does not offer.

use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use kube::{Config, client::ConfigExt};
use tower::{BoxError, ServiceBuilder};

/// A long list grows a connection's buffer to the limit, and the watch that follows on it keeps that for good.
const LARGEST_BUFFER: usize = 64 << 10;

/// It makes no retries: it would repeat a create that it cannot know has failed. Proxies are left to kube's builder.
pub(crate) fn client(mut config: Config) -> kube::Result<kube::Client> {
    if config.proxy_url.is_some() {
        config.default_retry = false;
        return kube::Client::try_from(config);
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
        .map_err(BoxError::from)
        .service(http);
    Ok(kube::Client::new(service, config.default_namespace))
}
