use crate::servers;
use crate::support::Shop;

#[test]
fn the_classifier_is_asked_over_https_only_if_its_certificate_is_trusted() {
    let mut shop = Shop::new();
    let (server, token) = servers::https(&shop);
    shop.env.insert("MODEL_KEY".into(), token.into());
    shop.user_policy(&format!(
        "[auto]\nsoft_deny = ['$defaults', 'Never seed data']\n\
         [classifier]\nurl = 'https://localhost:{}/v1'\nmodel = 'm'\nkey_env = 'MODEL_KEY'\ntimeout = '5m'",
        server.port
    ));
    shop.cofferdam(&["explain", "./seed"]).ends_with(3).says("certificate");
    shop.env.insert("SSL_CERT_FILE".into(), shop.path("../ca.pem").into());
    shop.cofferdam(&["explain", "./seed"]).ends_with(1).says("It seeds.");
    shop.env.insert("MODEL_KEY".into(), "wrong".into());
    shop.cofferdam(&["explain", "./seed --again"]).ends_with(3).says("401");
}
