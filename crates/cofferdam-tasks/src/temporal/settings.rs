//! Where Temporal is. The variables are those of its own command line.

use std::time::Duration;

use temporalio_client::{Client, ClientOptions, ClientTlsOptions, Connection, ConnectionOptions, TlsOptions, Url};

use super::trouble;
use crate::error::variable;
use crate::fleet::ADDRESS;
use crate::forge::is_loopback;
use crate::{Result, TaskError};

const TLS: &str = "TEMPORAL_TLS";
const CERTIFICATE: &str = "TEMPORAL_TLS_CLIENT_CERT_PATH";
const KEY: &str = "TEMPORAL_TLS_CLIENT_KEY_PATH";
const HEARTBEAT_TIMEOUT: &str = "COFFERDAM_HEARTBEAT_TIMEOUT";
const USUAL_HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(30);
const SHORTEST_HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(3);
const LONGEST_CONNECT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(super) struct Settings {
    connection: ConnectionOptions,
    namespace: String,
    pub queue: String,
    /// After this long without a sign of life, a worker is given up.
    pub heartbeat_timeout: Duration,
}

impl Settings {
    pub fn from_env() -> Result<Self> {
        Self::read(&variable)
    }

    fn read(variable: &dyn Fn(&str) -> Option<String>) -> Result<Self> {
        let address = variable(ADDRESS).unwrap_or_default();
        let unfit = || TaskError::Invalid(format!("{ADDRESS} is {address:?}: expected HOST:PORT"));
        let (host, _) = address.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).ok_or_else(unfit)?;
        let tls = tls_for(host, variable)?;
        let url = Url::parse(&format!("{}://{address}", if tls.is_some() { "https" } else { "http" }));
        let url = url.ok().filter(|url| url.path() == "/" && url.username().is_empty()).ok_or_else(unfit)?;
        let heartbeat_timeout = variable(HEARTBEAT_TIMEOUT).map_or(Ok(USUAL_HEARTBEAT_TIMEOUT), |text| {
            let fit = humantime::parse_duration(&text).ok().filter(|it| *it >= SHORTEST_HEARTBEAT_TIMEOUT);
            fit.ok_or_else(|| TaskError::Invalid(format!("{HEARTBEAT_TIMEOUT} is {text:?}: expected 3s or more")))
        })?;
        let connection = ConnectionOptions::new(url).connect_timeout(LONGEST_CONNECT).dns_load_balancing(None);
        Ok(Self {
            connection: connection.maybe_tls_options(tls).maybe_api_key(variable("TEMPORAL_API_KEY")).build(),
            namespace: variable("TEMPORAL_NAMESPACE").unwrap_or_else(|| "default".to_owned()),
            queue: variable("TEMPORAL_TASK_QUEUE").unwrap_or_else(|| "cofferdam".to_owned()),
            heartbeat_timeout,
        })
    }

    pub async fn connect(&self) -> Result<Client> {
        let connection = Connection::connect(self.connection.clone()).await.map_err(trouble)?;
        Client::new(connection, ClientOptions::new(&self.namespace).build()).map_err(trouble)
    }
}

/// A server on another machine gets TLS unless that is turned off.
fn tls_for(host: &str, variable: &dyn Fn(&str) -> Option<String>) -> Result<Option<TlsOptions>> {
    let file = |name| {
        let read =
            |path| std::fs::read(path).map_err(|cause| TaskError::Invalid(format!("cannot read {name}: {cause}")));
        variable(name).map(read).transpose()
    };
    let own = match (file(CERTIFICATE)?, file(KEY)?) {
        (Some(cert), Some(key)) => Some(ClientTlsOptions::builder().client_cert(cert).client_private_key(key).build()),
        (None, None) => None,
        _ => return Err(TaskError::Invalid(format!("set both {CERTIFICATE} and {KEY}, or neither"))),
    };
    let (authority, name) = (file("TEMPORAL_TLS_SERVER_CA_CERT_PATH")?, variable("TEMPORAL_TLS_SERVER_NAME"));
    let is_on = match variable(TLS).as_deref() {
        None => !is_loopback(host) || own.is_some() || authority.is_some() || name.is_some(),
        Some("true" | "1") => true,
        Some("false" | "0") => false,
        Some(other) => return Err(TaskError::Invalid(format!("{TLS} is {other:?}: expected true or false"))),
    };
    let tls = TlsOptions::builder().maybe_server_root_ca_cert(authority).maybe_domain(name);
    Ok(is_on.then(|| tls.maybe_client_tls_options(own).build()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(settings: &[(&str, &str)]) -> Result<String> {
        let variable = |name: &str| settings.iter().find(|(set, _)| *set == name).map(|(_, value)| value.to_string());
        Settings::read(&variable).map(|settings| settings.connection.target.to_string())
    }

    #[test]
    fn only_loopback_goes_without_tls_unasked() {
        assert_eq!(target(&[(ADDRESS, "[::1]:7233")]).unwrap(), "http://[::1]:7233/");
        assert_eq!(target(&[(ADDRESS, "localhost:7233"), (TLS, "true")]).unwrap(), "https://localhost:7233/");
        assert_eq!(target(&[(ADDRESS, "temporal.test:7233")]).unwrap(), "https://temporal.test:7233/");
        assert_eq!(target(&[(ADDRESS, "temporal.test:7233"), (TLS, "false")]).unwrap(), "http://temporal.test:7233/");
    }

    #[test]
    fn a_setting_that_cannot_be_used_is_named() {
        let addresses = ["temporal.test", "http://temporal.test:7233", "me@temporal.test:7233"].map(|it| (ADDRESS, it));
        for (name, value) in [(TLS, "no"), (KEY, "/dev/null"), (HEARTBEAT_TIMEOUT, "1s")].into_iter().chain(addresses) {
            let error = target(&[(name, value), (ADDRESS, "localhost:7233")]).unwrap_err().to_string();
            assert!(error.contains(name), "{error}");
        }
    }
}
