//! Finds the web addresses in a text of any format.

use std::ops::Range;

use cofferdam_policy::{Endpoint, HostPattern};

pub(super) struct Url {
    pub endpoint: Endpoint,
    /// Where in the text its password is, or its user name if that stands alone, as a token does.
    pub secret: Option<Range<usize>>,
}

pub(super) fn urls_in(text: &str) -> impl Iterator<Item = Url> {
    text.match_indices("://").filter_map(|(at, _)| {
        let default_port = [("https", 443), ("http", 80)].iter().find(|(scheme, _)| text[..at].ends_with(scheme))?.1;
        let start = at + "://".len();
        let authority = text[start..].split(|c: char| c.is_whitespace() || "/\"'?#,|<>\\".contains(c)).next()?;
        let (login, address) = authority.rsplit_once('@').unwrap_or(("", authority));
        let address: HostPattern = address.parse().ok()?;
        let endpoint = Endpoint { host: address.single()?.clone(), port: address.port.unwrap_or(default_port) };
        let secret = match login.split_once(':') {
            Some((user, "")) => start..start + user.len(),
            Some((user, _)) => start + user.len() + 1..start + login.len(),
            None => start..start + login.len(),
        };
        Some(Url { endpoint, secret: Some(secret).filter(|secret| !secret.is_empty()) })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_ports_and_secrets_are_found() {
        let text =
            "a = \"sparse+https://me:p@ss@A.test/x\" http://token@b.test:81,https://c.test ssh://d.test https://$X/";
        let found: Vec<_> =
            urls_in(text).map(|url| (url.endpoint.to_string(), url.secret.map(|at| &text[at]))).collect();
        let expected = [("a.test:443", Some("p@ss")), ("b.test:81", Some("token")), ("c.test:443", None)];
        assert_eq!(found, expected.map(|(endpoint, secret)| (endpoint.to_owned(), secret)));
    }
}
