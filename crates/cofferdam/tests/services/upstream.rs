//! A company's proxy, played by tinyproxy. Only it knows where the names lead.

use crate::servers::{self, Server};
use crate::support::{Shop, free_port};

/// The server has the proxy's own `hosts` file to thank for its name.
fn proxy() -> Server {
    let settings = "printf 'Port %s\\nListen 127.0.0.1\\nBasicAuth dev letmein\\nLogLevel Connect\\n' $PORT > settings";
    let serve = "NSS_WRAPPER_HOSTS=$PWD/hosts exec tinyproxy -d -c settings";
    Server::start(&[("hosts", "127.0.0.1 api.test\n")], settings, serve)
}

#[test]
fn tls_is_tunnelled_with_the_proxys_login_which_stays_outside() {
    let (mut shop, proxy) = (Shop::new(), proxy());
    let (server, token) = servers::https(&shop);
    shop.env.insert("HTTPS_PROXY".into(), format!("http://dev:letmein@127.0.0.1:{}", proxy.port).into());
    shop.env.insert("API_TOKEN".into(), token.into());
    let host = format!("api.test:{}", server.port);
    shop.user_policy(&format!(
        "[network]\nallow = ['{host}']\nextra_ca = '~/ca.pem'\n[[credential]]\nhost = 'api.test'\nenv = 'API_TOKEN'"
    ));
    let request = format!("! env | grep -i _proxy; curl -sS -H \"x-api-key: $API_TOKEN\" https://{host}/");
    assert_eq!(shop.stage(&request).ok(), "hello over 2.0\n");

    shop.env.insert("HTTPS_PROXY".into(), format!("http://127.0.0.1:{}", proxy.port).into());
    shop.stage(&request).says("through the proxy: it answered 407");
    shop.env.insert("HTTPS_PROXY".into(), format!("http://127.0.0.1:{}", free_port()).into());
    shop.stage(&request).says("cannot reach the proxy");
}

#[test]
fn plain_http_is_sent_to_the_proxy_as_requests() {
    // Tinyproxy answers for this name by itself, and only to a request that it has accepted as a proxy.
    let (shop, proxy) = (Shop::new(), proxy());
    let url = format!("http://dev:letmein@127.0.0.1:{}", proxy.port);
    shop.user_policy(&format!("[network]\nallow = ['tinyproxy.stats']\nupstream_proxy = '{url}'"));
    assert_eq!(shop.stage("curl -sS -o /dev/null -w '%{http_code}' http://tinyproxy.stats/").ok(), "200");
    assert!(!shop.cofferdam(&["network", "list"]).ok().contains("letmein"));
}
