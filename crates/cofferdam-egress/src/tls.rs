//! Reads the name in a ClientHello, and ends TLS for the hosts that have a credential.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use cofferdam_policy::{Endpoint, Host};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::server::Acceptor;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::connection::check_name;
use crate::event::Cut;
use crate::{Authority, Refusal, Settings, certificates_in, dial, splice};

pub(crate) const HTTP2: &[u8] = b"h2";
pub(crate) const HTTP1: &[u8] = b"http/1.1";
const LONGEST_HELLO: usize = 128 << 10;

pub(crate) struct Hello {
    /// What the client offers to speak inside TLS.
    pub protocols: Vec<Vec<u8>>,
}

pub(crate) fn is_handshake(opening: &[u8]) -> bool {
    matches!(opening, [0x16] | [0x16, 0x03, ..])
}

/// Reads on until `opening` holds the whole hello, and checks its name.
pub(crate) async fn read_hello(client: &TcpStream, opening: &mut Vec<u8>, endpoint: &Endpoint) -> Result<Hello, Cut> {
    let malformed = |cause: String| Refusal::failed(format_args!("pass on a malformed TLS hello to {endpoint}"), cause);
    let (mut acceptor, mut fed) = (Acceptor::default(), 0);
    let accepted = loop {
        if opening.len() > LONGEST_HELLO {
            return Err(malformed("it is too long".to_owned()).into());
        } else if fed == opening.len() && !splice::read_more(client, opening).await? {
            return Err(Cut::Broken);
        }
        fed += acceptor.read_tls(&mut &opening[fed..]).map_err(|cause| malformed(cause.to_string()))?;
        if let Some(accepted) = acceptor.accept().map_err(|(cause, _)| malformed(cause.to_string()))? {
            break accepted;
        }
    };
    let hello = accepted.client_hello();
    hello.server_name().map_or(Ok(()), |name| check_name(name, endpoint))?;
    Ok(Hello { protocols: hello.alpn().into_iter().flatten().map(<[u8]>::to_vec).collect() })
}

/// Both ends of a terminated connection. Nothing is read or made until it is needed.
pub(crate) struct Terminator {
    authority: Option<Authority>,
    trusted: Vec<PathBuf>,
    client: OnceLock<Result<ClientConfig, rustls::Error>>,
    servers: Mutex<HashMap<Host, ServerConfig>>,
}

impl Terminator {
    pub fn new(Settings { authority, trusted, .. }: &Settings) -> Self {
        Self {
            authority: authority.clone(),
            trusted: trusted.clone(),
            client: OnceLock::new(),
            servers: Mutex::default(),
        }
    }

    pub async fn connect(
        &self,
        server: TcpStream,
        endpoint: &Endpoint,
        protocols: Vec<Vec<u8>>,
    ) -> Result<TlsStream<TcpStream>, Refusal> {
        let handshake = async {
            let mut config =
                self.client.get_or_init(|| client_config(&self.trusted)).clone().map_err(io::Error::other)?;
            config.alpn_protocols = protocols;
            let name = ServerName::try_from(endpoint.host.to_string()).map_err(io::Error::other)?;
            TlsConnector::from(Arc::new(config)).connect(name, server).await
        };
        dial::in_time(handshake).await.map_err(|cause| {
            let is_unknown = cause.get_ref().and_then(|cause| cause.downcast_ref())
                == Some(&rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer));
            let cause = match is_unknown {
                true => "its certificate's issuer is unknown; name that authority in `extra_ca` under [network]".into(),
                false => cause.to_string(),
            };
            Refusal::failed(format_args!("make a secure connection to {endpoint}"), cause)
        })
    }

    pub fn acceptor(&self, host: &Host, protocol: Option<&[u8]>) -> Result<TlsAcceptor, Refusal> {
        let mut servers = self.servers.lock().unwrap_or_else(PoisonError::into_inner);
        let mut config = match servers.get(host) {
            Some(config) => config.clone(),
            None => {
                let failed = |cause| Refusal::failed(format_args!("make a certificate for {host}"), cause);
                servers.entry(host.clone()).or_insert(self.server_config(host).map_err(failed)?).clone()
            }
        };
        config.alpn_protocols = protocol.into_iter().map(<[u8]>::to_vec).collect();
        Ok(TlsAcceptor::from(Arc::new(config)))
    }

    fn server_config(&self, host: &Host) -> Result<ServerConfig, Box<dyn std::error::Error>> {
        let (certificate, key) = self.authority.as_ref().ok_or("the sandbox has no authority")?.certify(host)?;
        let builder = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
        Ok(builder.with_no_client_auth().with_single_cert(vec![certificate], key)?)
    }
}

fn client_config(trusted: &[PathBuf]) -> Result<ClientConfig, rustls::Error> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(certificates_in(trusted).as_bytes()).flatten());
    let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds in a fraction of aws-lc's time")]
pub(crate) fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}
