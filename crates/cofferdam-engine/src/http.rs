use std::sync::Arc;
use std::time::Duration;

use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};

/// A client for the service at `url`. It follows no redirect, which would take a key to a place that nobody named.
pub fn http_client(url: &str, timeout: Duration) -> Agent {
    let mut config = Agent::config_builder().timeout_global(Some(timeout)).max_redirects(0);
    if url.starts_with("https://") {
        let roots = rustls_native_certs::load_native_certs().certs;
        let roots = roots.iter().map(|root| ureq::tls::Certificate::from_der(root).to_owned());
        #[expect(deprecated, reason = "the same provider as the proxy's, so that only one is built")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        config = config.tls_config(
            TlsConfig::builder()
                .unversioned_rustls_crypto_provider(provider)
                .root_certs(RootCerts::from(roots))
                .build(),
        );
    } else {
        config = config.proxy(None);
    }
    config.build().into()
}
