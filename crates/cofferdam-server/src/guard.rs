//! Keeps other web pages out: those that point a name of theirs at this address, and those that post to it.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::App;
use crate::api::Problem;

pub(crate) async fn refuse_foreign(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let host = request.headers().get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    if !is_own_host(host, app.address.ip()) {
        return Problem::new(StatusCode::FORBIDDEN, "this server answers only to localhost and its own address")
            .into_response();
    }
    if request.headers().get_all(ORIGIN).iter().any(|origin| *origin != format!("http://{host}")) {
        return Problem::new(StatusCode::FORBIDDEN, "this server takes no requests from other sites").into_response();
    }
    next.run(request).await
}

/// With any port, since a tunnel may lead here.
fn is_own_host(header: &str, own: IpAddr) -> bool {
    let Some(authority) = header.parse::<Authority>().ok().filter(|_| !header.contains('@')) else { return false };
    match authority.host().trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.is_loopback() || address == own || own.is_unspecified(),
        Err(_) => authority.host().eq_ignore_ascii_case("localhost"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_is_this_host() {
        let is_own = |header| is_own_host(header, [127, 0, 0, 1].into());
        assert!(["localhost", "LOCALHOST:7717", "127.0.0.1:9", "[::1]:7717"].into_iter().all(is_own));
        assert!(
            !["", "shop.test", "localhost.shop.test", "127.0.0.1.shop.test", "a@localhost", "192.0.2.1"]
                .into_iter()
                .any(is_own)
        );
    }
}
