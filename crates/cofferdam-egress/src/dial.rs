//! Makes the host's side of a connection: by a route, through the company's proxy, or by DNS.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use cofferdam_policy::{Endpoint, Host, NetworkPolicy};
use hyper_util::client::proxy::matcher::Intercept;
use rustix::net::sockopt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, lookup_host};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::Refusal;
use crate::rules::Rules;

const TIME_TO_CONNECT: Duration = Duration::from_secs(30);
const HEAD_START: Duration = Duration::from_millis(250);
const QUIET_BEFORE_PROBE: Duration = Duration::from_secs(60);
const LONGEST_PROXY_REPLY: usize = 16 << 10;
/// Cloud machines hand out their credentials here, as most do on a link-local address.
const METADATA_SERVICES: [IpAddr; 2] =
    [IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)), IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254))];

pub(crate) async fn endpoint(endpoint: &Endpoint, rules: &Rules) -> Result<TcpStream, Refusal> {
    if let Some(proxy) = rules.upstream_proxy(endpoint) {
        let stream = upstream_proxy(&proxy).await?;
        let tunnel = in_time(tunnel(stream, endpoint, &proxy)).await;
        return tunnel.map_err(|cause| Refusal::failed(format_args!("reach {endpoint} through the proxy"), cause));
    }
    let failed = |cause| Refusal::failed(format_args!("reach {endpoint}"), cause);
    let route = rules.network.routes.get(endpoint);
    let Endpoint { host, port } = route.unwrap_or(endpoint);
    if rules.network.denial(host, *port).is_some() {
        return Err(Refusal::Closed { host: host.clone(), port: Some(*port) });
    }
    let mut addresses = resolve(host.as_str(), *port).await.map_err(failed)?;
    // An address that a person wrote down is meant. One from DNS is whatever the name's owner likes.
    if route.is_none() && host.address().is_none() {
        addresses = screen(addresses, endpoint, &rules.network)?;
    }
    in_time(first_to_answer(addresses)).await.map_err(failed)
}

pub(crate) async fn upstream_proxy(proxy: &Intercept) -> Result<TcpStream, Refusal> {
    let url = proxy.uri();
    let (host, port) = (url.host().unwrap_or_default(), url.port_u16().unwrap_or(80));
    let connect = async {
        if url.scheme_str() != Some("http") {
            return Err(io::Error::other("only an http:// proxy is supported; set `upstream_proxy` under [network]"));
        }
        first_to_answer(resolve(host.trim_matches(['[', ']']), port).await?).await
    };
    in_time(connect).await.map_err(|cause| Refusal::failed(format_args!("reach the proxy {host}:{port}"), cause))
}

async fn resolve(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    Ok(in_time(lookup_host((host, port))).await?.collect())
}

pub(crate) fn screen(
    addresses: Vec<SocketAddr>,
    endpoint: &Endpoint,
    network: &NetworkPolicy,
) -> Result<Vec<SocketAddr>, Refusal> {
    let is_denied = |address| network.denial(&Host::from(address), endpoint.port).is_some();
    let is_closed = |address: &SocketAddr| match address.ip().to_canonical() {
        any if any.is_loopback() || any.is_unspecified() || METADATA_SERVICES.contains(&any) => true,
        IpAddr::V4(address) => address.is_link_local() || is_denied(address),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    match addresses.into_iter().partition::<Vec<_>, _>(is_closed) {
        (closed, open) if open.is_empty() && !closed.is_empty() => {
            Err(Refusal::Misdirected { endpoint: endpoint.clone(), address: closed[0].ip() })
        }
        (_, open) => Ok(open),
    }
}

/// Each address gets a head start on the next, so that a dead one costs little.
async fn first_to_answer(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    let (mut waiting, mut attempts) = (addresses.into_iter(), JoinSet::new());
    let mut failure = io::Error::other("it has no address");
    loop {
        if let Some(address) = waiting.next() {
            attempts.spawn(TcpStream::connect(address));
        }
        match timeout(HEAD_START, attempts.join_next()).await {
            Ok(Some(Ok(Ok(stream)))) => return tune(stream),
            Ok(Some(Ok(Err(cause)))) => failure = cause,
            Ok(None) => return Err(failure),
            Ok(Some(Err(_))) | Err(_) => {}
        }
    }
}

/// The probes find a server that vanished without a word.
fn tune(stream: TcpStream) -> io::Result<TcpStream> {
    stream.set_nodelay(true)?;
    sockopt::set_socket_keepalive(&stream, true)?;
    sockopt::set_tcp_keepidle(&stream, QUIET_BEFORE_PROBE)?;
    Ok(stream)
}

async fn tunnel(mut stream: TcpStream, endpoint: &Endpoint, proxy: &Intercept) -> io::Result<TcpStream> {
    let login = proxy.basic_auth().and_then(|value| value.to_str().ok());
    let login = login.map(|value| format!("Proxy-Authorization: {value}\r\n")).unwrap_or_default();
    stream.write_all(format!("CONNECT {endpoint} HTTP/1.1\r\nHost: {endpoint}\r\n{login}\r\n").as_bytes()).await?;
    // Byte by byte, because the server's own greeting may follow at once.
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") && !head.ends_with(b"\n\n") && head.len() < LONGEST_PROXY_REPLY {
        head.push(stream.read_u8().await?);
    }
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut reply = httparse::Response::new(&mut headers);
    match (reply.parse(&head).is_ok_and(|status| status.is_complete()), reply.code) {
        (true, Some(200..300)) => Ok(stream),
        (true, Some(code)) => Err(io::Error::other(format!("it answered {code} {}", reply.reason.unwrap_or_default()))),
        _ => Err(io::Error::other("its answer is not HTTP")),
    }
}

pub(crate) async fn in_time<T>(step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    timeout(TIME_TO_CONNECT, step).await?
}
