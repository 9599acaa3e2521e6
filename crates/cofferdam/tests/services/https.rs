//! Credentials over TLS, with real clients.

use crate::servers::{self, Server};
use crate::support::Shop;

const CURL: &str = "curl -sS -H \"Authorization: Bearer $API_TOKEN\"";

fn shop_with_credential(extra_ca: &str) -> (Shop, Server) {
    let mut shop = Shop::new();
    let (server, token) = servers::https(&shop);
    shop.env.insert("API_TOKEN".into(), token.into());
    let to = format!("127.0.0.1:{}", server.port);
    shop.user_policy(&format!(
        "[network]\nallow = ['*.test']\nroutes = {{ 'api.test:443' = '{to}', 'other.test:443' = '{to}' }}\n{extra_ca}\n\
         [[credential]]\nhost = 'api.test'\nenv = 'API_TOKEN'"
    ));
    (shop, server)
}

fn trusting_shop() -> (Shop, Server) {
    shop_with_credential("extra_ca = '~/ca.pem'")
}

#[test]
fn the_placeholder_opens_its_host_from_inside_and_nothing_else() {
    let (shop, server) = trusting_shop();
    let placeholder = shop.stage("printf %s \"$API_TOKEN\"").ok();
    let request = |host: &str| {
        format!("curl -s -w '%{{http_code}}' -o /dev/null -H 'Authorization: Bearer {placeholder}' https://{host}/")
    };
    assert_eq!(shop.stage(&request("api.test")).ok(), "200");
    assert_eq!(
        shop.host(&format!("{} --cacert ~/ca.pem --connect-to ::127.0.0.1:{}", request("api.test"), server.port)),
        "401"
    );
    assert_eq!(shop.stage(&request("other.test")).ok(), "401");
}

#[test]
fn only_the_credentials_host_has_its_tls_ended() {
    let (shop, _server) = trusting_shop();
    let issuer =
        |host: &str| shop.stage(&format!("openssl s_client -connect {host}:443 </dev/null 2>&1 | grep ^issuer")).ok();
    assert!(issuer("api.test").contains("cofferdam sandbox"));
    assert_eq!(issuer("other.test").replace(' ', ""), "issuer=CN=ca\n");
    shop.stage(&format!("{CURL} -H 'Host: other.test' https://api.test/")).says("refused a request for other.test");
    shop.stage(&format!("{CURL} --connect-to ::api.test: https://other.test/"))
        .says("refused a request for other.test");
}

#[test]
fn curl_python_node_and_git_need_no_set_up() {
    let (shop, _server) = trusting_shop();
    let python = "import os, ssl, urllib.request as u; context = ssl.create_default_context(); \
        context.verify_flags |= ssl.VERIFY_X509_STRICT; request = u.Request('https://api.test/', headers={'x-api-key': os.environ['API_TOKEN']}); \
        print(u.urlopen(request, context=context).read().decode(), end='')";
    let node =
        "require('https').get('https://api.test/', {auth: 'me:' + process.env.API_TOKEN}, r => r.pipe(process.stdout))";
    let script = format!(
        "{CURL} --http2 https://api.test/; {CURL} --http1.1 https://api.test/; python3 -c \"{python}\"; node -e \"{node}\""
    );
    assert_eq!(shop.stage(&script).ok(), format!("hello over 2.0\n{}", "hello over 1.1\n".repeat(3)));
    shop.stage("url=https://me:$API_TOKEN@api.test/shop.git; git push -q $url main; git clone -q $url /tmp/copy; test -f /tmp/copy/README.md").ok();
}

#[test]
fn responses_stream_and_large_uploads_arrive_whole() {
    let (shop, _server) = trusting_shop();
    let digest = shop.stage("head -c 20M /dev/urandom | tee /tmp/large | sha256sum | cut -c-64").ok();
    for version in ["--http1.1", "--http2"] {
        let stream = format!(
            "{CURL} -N {version} https://api.test/stream | {{ read first; {CURL} https://api.test/finish; echo $first; cat; }}"
        );
        assert_eq!(shop.run(&["--timeout", "300s"], &stream).ok(), "first\nsecond\n");
        assert_eq!(shop.stage(&format!("{CURL} {version} -T - https://api.test/digest </tmp/large")).ok(), digest);
    }
}

#[test]
fn a_websocket_is_opened_with_the_credential_and_carries_both_ways() {
    let (shop, _server) = trusting_shop();
    let client = "const headers = {connection: 'Upgrade', upgrade: 'websocket', 'x-api-key': process.env.API_TOKEN};
        require('https').get('https://api.test/', {headers}).on('upgrade', (_, socket) => {
          socket.on('data', data => { console.log(data.toString('hex')); socket.end(); }).write(Buffer.from('81026869', 'hex'));
        })";
    assert_eq!(shop.cofferdam(&["run", "--timeout", "300s", "--", "node", "-e", client]).ok(), "81026869\n");
}

#[test]
fn a_server_that_is_not_trusted_gets_no_credential() {
    let (shop, _server) = shop_with_credential("");
    let done = shop.stage(&format!("{CURL} --insecure https://api.test/")).says("`extra_ca`");
    assert!(done.status != 0 && done.stdout.is_empty());
}
