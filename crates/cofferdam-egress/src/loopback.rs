//! Joins the host's loopback and the sandbox's, port by port. The bytes are not looked at.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use tokio::net::{TcpSocket, TcpStream};

use crate::rules::Context;
use crate::{Refusal, splice};

/// A server on `localhost` may listen on either.
pub(crate) const LOOPBACKS: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

pub(crate) async fn to_host(client: TcpStream, port: u16, context: Arc<Context>) {
    let is_open = |network: &cofferdam_policy::NetworkPolicy| network.open_host_ports().any(|open| open == port);
    if !is_open(&context.rules().network) {
        return splice::reset(&client);
    }
    match connect(port, TcpStream::connect).await {
        Ok(server) => tokio::select! {
            () = join(&client, &server) => {}
            () = context.revoked(is_open) => splice::reset(&client),
        },
        Err(cause) => {
            context.refuse(Refusal::failed(format_args!("reach port {port} of the host"), cause));
            splice::reset(&client);
        }
    }
}

pub(crate) async fn to_sandbox(client: TcpStream, port: u16, context: Arc<Context>) {
    let inside = |address| {
        let socket = context.inside.socket(address).map(std::net::TcpStream::from);
        async move {
            let socket = socket?;
            socket.set_nonblocking(true)?;
            TcpSocket::from_std_stream(socket).connect(address).await
        }
    };
    match connect(port, inside).await {
        Ok(server) => join(&client, &server).await,
        Err(_) => splice::reset(&client),
    }
}

async fn connect<F>(port: u16, to: impl Fn(SocketAddr) -> F) -> io::Result<TcpStream>
where
    F: Future<Output = io::Result<TcpStream>>,
{
    let server = match to((LOOPBACKS[0], port).into()).await {
        Ok(server) => server,
        Err(first) => to((LOOPBACKS[1], port).into()).await.or(Err(first))?,
    };
    server.set_nodelay(true)?;
    Ok(server)
}

async fn join(client: &TcpStream, server: &TcpStream) {
    if splice::both_ways(client, server).await.is_err() {
        splice::reset(client);
    }
}
