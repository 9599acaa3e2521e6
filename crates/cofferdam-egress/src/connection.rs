//! One connection from the sandbox to an allowed endpoint.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use cofferdam_policy::{Endpoint, Host};
use tokio::net::TcpStream;

use crate::event::Cut;
use crate::mediate::Mediator;
use crate::rules::{Context, Rules};
use crate::{RELAY_HOST, Refusal, dial, http1, splice, tls};

const HTTP2_GREETING: &[u8] = b"PRI * HTTP/2.0";

pub(crate) async fn serve(client: TcpStream, endpoint: Endpoint, context: Arc<Context>) {
    let rules = context.rules();
    if endpoint.host.as_str() == RELAY_HOST {
        if let Err(cause) = relay(client, &rules.settings.relay, &rules.settings.environment).await {
            context.refuse(Refusal::failed("start the git relay", cause));
        }
        return;
    }
    let ended = tokio::select! {
        biased;
        () = context.revoked(|network| network.allows(&endpoint)) => {
            Err(Refusal::Closed { host: endpoint.host.clone(), port: Some(endpoint.port) }.into())
        }
        ended = carry(&client, &endpoint, &rules, &context) => ended,
    };
    if let Err(cut) = ended {
        if let Cut::Refused(refusal) = cut {
            context.refuse(refusal);
        }
        splice::reset(&client);
    }
}

async fn carry(client: &TcpStream, endpoint: &Endpoint, rules: &Rules, context: &Arc<Context>) -> Result<(), Cut> {
    let mediator = || Mediator::new(endpoint.clone(), context.clone());
    let reached = || (context.report)(crate::Event::Reached(endpoint.clone()));
    // Company proxies seldom open a tunnel to port 80. They want the requests themselves.
    if let Some(proxy) = rules.upstream_proxy(endpoint).filter(|_| endpoint.port == 80) {
        reached();
        return Box::pin(mediator().through_proxy(client, proxy)).await;
    }
    let server = dial::endpoint(endpoint, rules).await?;
    reached();
    let mut opening = Vec::new();
    tokio::select! {
        read = splice::read_more(client, &mut opening) => drop(read?),
        () = greeting(&server) => {}
    }
    if opening.is_empty() {
        return splice::both_ways(client, &server).await;
    }
    if tls::is_handshake(&opening) {
        let hello = tls::read_hello(client, &mut opening, endpoint).await?;
        if rules.vault.ends_tls(endpoint, &hello.protocols) {
            return Box::pin(mediator().tls(client, opening, server, hello.protocols)).await;
        }
        splice::write_all(&server, &opening).await?;
        return splice::both_ways(client, &server).await;
    }
    let is_http2 = opening.starts_with(HTTP2_GREETING);
    if is_http2 || rules.vault.serves_in_clear(endpoint, &rules.network) {
        return Box::pin(mediator().plain(client, opening, server, is_http2)).await;
    }
    splice::beside_download(client, &server, http1::upload(client, opening, &server, endpoint)).await
}

/// Returns once the server has spoken first, as with SSH or MySQL, or has hung up.
async fn greeting(server: &TcpStream) {
    let mut first = [0; 9];
    let is_http2_settings = |bytes: &[u8]| matches!(bytes, [0, 0, _, 4, 0, 0, 0, 0, 0]);
    if server.peek(&mut first).await.is_ok_and(|length| is_http2_settings(&first[..length])) {
        std::future::pending().await
    }
}

/// Refuses a TLS name or an HTTP authority that is not the host connected to.
pub(crate) fn check_name(claimed: &str, endpoint: &Endpoint) -> Result<(), Refusal> {
    let has_port = |(_, port): &(&str, &str)| port.bytes().all(|byte| byte.is_ascii_digit());
    let name = claimed.split_once(':').filter(has_port).map_or(claimed, |(name, _)| name);
    match name.parse::<Host>() {
        Ok(host) if host == endpoint.host => Ok(()),
        _ => Err(Refusal::misnamed(endpoint, claimed)),
    }
}

async fn relay(client: TcpStream, words: &[OsString], environment: &[(OsString, OsString)]) -> io::Result<()> {
    let (program, arguments) = words.split_first().ok_or(io::ErrorKind::NotFound)?;
    let client = client.into_std()?;
    client.set_nonblocking(false)?;
    let client = OwnedFd::from(client);
    // In one statement, so that our copies of the socket are closed before the wait.
    let mut child = tokio::process::Command::new(program)
        .args(arguments)
        .env_clear()
        .envs(environment.iter().cloned())
        .stdin(client.try_clone()?)
        .stdout(client)
        .spawn()?;
    child.wait().await.map(drop)
}
