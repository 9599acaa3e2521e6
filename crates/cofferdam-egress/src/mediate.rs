//! Stands between client and server as an HTTP peer of both, where bytes can't simply be passed on.
//!
//! Both sides speak the same version of HTTP, and bodies are streamed.

use std::io::Cursor;
use std::sync::Arc;

use cofferdam_policy::Endpoint;
use hyper::body::Incoming;
use hyper::header::{HOST, PROXY_AUTHORIZATION};
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper::{Request, Response, StatusCode, client, server};
use hyper_util::client::proxy::matcher::Intercept;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::Mutex;

use crate::connection::check_name;
use crate::event::Cut;
use crate::rules::Context;
use crate::tls::{HTTP1, HTTP2};
use crate::{Refusal, dial};

trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for T {}

enum Sender {
    Http1(client::conn::http1::SendRequest<Incoming>),
    Http2(client::conn::http2::SendRequest<Incoming>),
}

/// How the server is reached.
enum Way {
    Plain,
    Tls,
    Proxy(Intercept),
}

pub(crate) struct Mediator {
    endpoint: Endpoint,
    context: Arc<Context>,
    way: Way,
    is_http2: bool,
    sender: Mutex<Option<Sender>>,
    /// The two sides of a connection that has left HTTP, as for a WebSocket.
    upgraded: Mutex<Option<(OnUpgrade, OnUpgrade)>>,
}

impl Mediator {
    pub fn new(endpoint: Endpoint, context: Arc<Context>) -> Self {
        let (sender, upgraded) = Default::default();
        Self { endpoint, context, way: Way::Plain, is_http2: false, sender, upgraded }
    }

    pub async fn through_proxy(self, client: &TcpStream, proxy: Intercept) -> Result<(), Cut> {
        Self { way: Way::Proxy(proxy), ..self }.serve(rewound(client, Vec::new())?).await
    }

    pub async fn plain(
        self,
        client: &TcpStream,
        opening: Vec<u8>,
        server: TcpStream,
        is_http2: bool,
    ) -> Result<(), Cut> {
        let sender = Some(handshake(Box::new(server), is_http2).await?).into();
        Self { is_http2, sender, ..self }.serve(rewound(client, opening)?).await
    }

    /// The server is asked first, so that the client is offered just what the server speaks.
    pub async fn tls(
        self,
        client: &TcpStream,
        opening: Vec<u8>,
        server: TcpStream,
        mut protocols: Vec<Vec<u8>>,
    ) -> Result<(), Cut> {
        protocols.retain(|protocol| [HTTP1, HTTP2].contains(&protocol.as_slice()));
        let terminator = self.context.rules().terminator.clone();
        let server = terminator.connect(server, &self.endpoint, protocols).await?;
        let agreed = server.get_ref().1.alpn_protocol();
        let is_http2 = agreed == Some(HTTP2);
        let client = terminator.acceptor(&self.endpoint.host, agreed)?.accept(rewound(client, opening)?).await?;
        let sender = Some(handshake(Box::new(server), is_http2).await?).into();
        Self { way: Way::Tls, is_http2, sender, ..self }.serve(Box::new(client)).await
    }

    async fn serve(self, client: Box<dyn Stream>) -> Result<(), Cut> {
        let (this, client) = (Arc::new(self), TokioIo::new(client));
        let shared = this.clone();
        let service = service_fn(move |request| shared.clone().answer(request));
        if this.is_http2 {
            let mut builder = server::conn::http2::Builder::new(TokioExecutor::new());
            return Ok(builder.auto_date_header(false).serve_connection(client, service).await?);
        }
        let mut builder = server::conn::http1::Builder::new();
        builder.preserve_header_case(true).auto_date_header(false).half_close(true);
        builder.serve_connection(client, service).with_upgrades().await?;
        let upgraded = this.upgraded.lock().await.take();
        if let Some((client, server)) = upgraded {
            tokio::io::copy_bidirectional(&mut TokioIo::new(client.await?), &mut TokioIo::new(server.await?)).await?;
        }
        Ok(())
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Incoming>, Cut> {
        self.forward(request).await.inspect_err(|cut| {
            if let Cut::Refused(refusal) = cut {
                self.context.refuse(refusal.clone());
            }
        })
    }

    async fn forward(&self, mut request: Request<Incoming>) -> Result<Response<Incoming>, Cut> {
        for host in request.headers().get_all(HOST) {
            check_name(&String::from_utf8_lossy(host.as_bytes()), &self.endpoint)?;
        }
        request.uri().authority().map_or(Ok(()), |authority| check_name(authority.as_str(), &self.endpoint))?;
        let rules = self.context.rules();
        let swaps = rules.vault.swap(&mut request, &self.endpoint, matches!(self.way, Way::Tls), &rules).await?;
        if let Way::Proxy(proxy) = &self.way {
            address_to_proxy(&mut request, &self.endpoint, proxy)?;
        }
        let client_side = hyper::upgrade::on(&mut request);
        let mut response = self.send(request).await?;
        swaps.conceal(response.headers_mut());
        match response.status() {
            StatusCode::UNAUTHORIZED => swaps.expire(),
            StatusCode::SWITCHING_PROTOCOLS => {
                *self.upgraded.lock().await = Some((client_side, hyper::upgrade::on(&mut response)));
            }
            _ => {}
        }
        Ok(response)
    }

    /// Connects anew if the server has hung up since the last request.
    async fn send(&self, request: Request<Incoming>) -> Result<Response<Incoming>, Cut> {
        let mut slot = self.sender.lock().await;
        let is_ready = match slot.as_mut() {
            Some(Sender::Http1(sender)) => sender.ready().await.is_ok(),
            Some(Sender::Http2(sender)) => sender.ready().await.is_ok(),
            None => false,
        };
        let sender = match slot.take().filter(|_| is_ready) {
            Some(sender) => sender,
            None => handshake(self.dial().await?, self.is_http2).await?,
        };
        match slot.insert(sender) {
            Sender::Http1(sender) => Ok(sender.send_request(request).await?),
            Sender::Http2(sender) => {
                let response = sender.send_request(request);
                drop(slot);
                Ok(response.await?)
            }
        }
    }

    async fn dial(&self) -> Result<Box<dyn Stream>, Refusal> {
        let rules = self.context.rules();
        Ok(match &self.way {
            Way::Proxy(proxy) => Box::new(dial::upstream_proxy(proxy).await?),
            Way::Plain => Box::new(dial::endpoint(&self.endpoint, &rules).await?),
            Way::Tls => {
                let protocol = if self.is_http2 { HTTP2 } else { HTTP1 };
                let server = dial::endpoint(&self.endpoint, &rules).await?;
                Box::new(rules.terminator.connect(server, &self.endpoint, vec![protocol.to_vec()]).await?)
            }
        })
    }
}

/// A stream of the client's that starts over with what has been read from it.
fn rewound(client: &TcpStream, opening: Vec<u8>) -> Result<Box<dyn Stream>, Cut> {
    let copy = std::os::fd::AsFd::as_fd(client).try_clone_to_owned()?;
    let (reader, writer) = TcpStream::from_std(copy.into())?.into_split();
    Ok(Box::new(tokio::io::join(Cursor::new(opening).chain(reader), writer)))
}

async fn handshake(server: Box<dyn Stream>, is_http2: bool) -> Result<Sender, Cut> {
    let server = TokioIo::new(server);
    if is_http2 {
        let (sender, connection) = client::conn::http2::handshake(TokioExecutor::new(), server).await?;
        tokio::spawn(connection);
        return Ok(Sender::Http2(sender));
    }
    let (sender, connection) = client::conn::http1::Builder::new().preserve_header_case(true).handshake(server).await?;
    tokio::spawn(connection.with_upgrades());
    Ok(Sender::Http1(sender))
}

/// The proxy is told the host that was allowed, whatever port or login the client wrote.
fn address_to_proxy<B>(request: &mut Request<B>, endpoint: &Endpoint, proxy: &Intercept) -> Result<(), Refusal> {
    let failed = |cause: &str| Refusal::failed(format_args!("pass on a request to {endpoint}"), cause);
    let path = request.uri().path_and_query().map(|path| path.as_str()).filter(|path| path.starts_with('/'));
    let path = path.filter(|_| request.method() != hyper::Method::CONNECT).ok_or_else(|| failed("it has no path"))?;
    *request.uri_mut() =
        format!("http://{}{path}", endpoint.host).parse().map_err(|_| failed("its path is invalid"))?;
    request.headers_mut().remove(PROXY_AUTHORIZATION);
    request.headers_mut().extend(proxy.basic_auth().map(|login| (PROXY_AUTHORIZATION, login.clone())));
    Ok(())
}
