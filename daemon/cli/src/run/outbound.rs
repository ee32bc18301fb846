//! HTTP to an address that the user has given. Such a URL may hold a password, so it appears in no message.

use std::time::Duration;

use ureq::{
    Agent,
    http::Uri,
    tls::{Certificate, RootCerts, TlsConfig},
};

const DEADLINE: Duration = Duration::from_secs(10);

pub fn address(url: &str) -> Option<Uri> {
    url.parse().ok().filter(|url: &Uri| matches!(url.scheme_str(), Some("http" | "https")) && url.host().is_some())
}

pub fn agent() -> Agent {
    // Fails only if there is one already.
    #[expect(deprecated, reason = "kube uses ring too, and the other provider needs a C toolchain")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let settings = Agent::config_builder().timeout_global(Some(DEADLINE)).max_redirects(0).http_status_as_error(false);
    settings.tls_config(TlsConfig::builder().root_certs(trusted()).build()).user_agent("kbheal").build().into()
}

/// The library's own messages can quote the address.
pub fn cause(error: &ureq::Error) -> String {
    match error {
        ureq::Error::Timeout(_) => "no answer in time".to_owned(),
        ureq::Error::HostNotFound => "the host is not known".to_owned(),
        ureq::Error::BodyExceedsLimit(_) => "the answer is too large".to_owned(),
        ureq::Error::Io(error) if error.kind() == std::io::ErrorKind::InvalidData => "TLS failed".to_owned(),
        ureq::Error::Io(error) => error.kind().to_string(),
        _ => "the connection failed".to_owned(),
    }
}

/// The system's authorities, which `SSL_CERT_FILE` can replace; on a system with none, the public ones.
fn trusted() -> RootCerts {
    match rustls_native_certs::load_native_certs().certs.as_slice() {
        [] => RootCerts::WebPki,
        found => found.iter().map(|der| Certificate::from_der(der).to_owned()).into(),
    }
}
