//! The host in a URL or an `scp` address.

use std::net::IpAddr;

/// In lower case, without user or port. Also takes `user@host:path` and a bare host.
pub(super) fn host_of(address: &str) -> String {
    let rest =
        address.split_once("://").filter(|(scheme, _)| !scheme.contains(['/', '?'])).map_or(address, |(_, rest)| rest);
    let authority = rest.split(['/', '?', '#', '\\']).next().unwrap_or_default();
    let host = authority.rsplit('@').next().unwrap_or_default();
    let host = match host.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next(),
        None if host.parse::<IpAddr>().is_ok() => Some(host),
        None => host.split(':').next(),
    };
    host.unwrap_or_default().trim_end_matches('.').to_ascii_lowercase()
}

pub(super) fn is_loopback(host: &str) -> bool {
    matches!(host, "localhost" | "host.docker.internal")
        || host.ends_with(".localhost")
        || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback() || address.is_unspecified())
}

/// Whether `scp`, `rsync` or git would take this for a place on another machine.
pub(super) fn is_remote_path(text: &str) -> bool {
    text.split_once(':').is_some_and(|(host, _)| !host.is_empty() && !host.contains('/') && host != "file")
}

/// The same for every spelling of one repository's address.
pub(super) fn repository_of(url: &str) -> (String, &str) {
    let path = match url.split_once("://") {
        Some((_, rest)) => rest.split_once('/'),
        None => url.split_once(':'),
    };
    (host_of(url), path.map_or("", |(_, path)| path.trim_matches('/').trim_end_matches(".git")))
}
