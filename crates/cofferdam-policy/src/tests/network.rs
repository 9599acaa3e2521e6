use std::collections::BTreeSet;

use super::Machine;
use crate::Scope::{Managed, Project, User};
use crate::{CredentialSource, HostChoices, NetworkPolicy};

fn open_ports(policy: &NetworkPolicy, host: &str) -> Vec<u16> {
    policy.open_ports(&host.parse().unwrap()).into_iter().collect()
}

#[test]
fn no_port_means_the_web_ports_to_allow_and_all_to_deny() {
    let text = "[network]\nallow = ['*.a.test', '*.a.test:22', 'localhost:5432']\ndeny = ['x.a.test', 'y.a.test:80']";
    let network = Machine::with(&[(User, text)]).load().network;
    assert_eq!(open_ports(&network, "w.a.test"), [22, 80, 443]);
    assert_eq!(open_ports(&network, "y.a.test"), [22, 443]);
    assert!(open_ports(&network, "x.a.test").is_empty());
    assert!(open_ports(&network, "localhost").is_empty());
}

#[test]
fn a_project_denies_at_once_and_opens_nothing_until_trusted() {
    let machine = Machine::with(&[(
        Project,
        "[network]\ndeny = ['x.test']\nallow = ['a.test']\nhost_ports = [5432]\npublish = 'auto'\n\
         routes = { 'a.test:80' = '127.0.0.1:8080' }\nextra_ca = 'ca.pem'\n\
         upstream_proxy = 'http://p.test:3128'\nno_proxy = ['a.test']",
    )]);
    let deny = BTreeSet::from(["x.test".parse().unwrap()]);
    assert_eq!(machine.load().network, NetworkPolicy { deny, ..NetworkPolicy::default() });
    let untrusted = machine.untrusted().unwrap();
    assert_eq!(untrusted.entries.len(), 7);
    untrusted.accept().unwrap();
    let network = machine.load().network;
    assert!(network.publish_all && network.host_ports.contains(&5432) && network.routes.len() == 1);
}

#[test]
fn the_managed_proxy_cannot_be_replaced_or_passed_by() {
    let user = "[network]\nupstream_proxy = ''\nno_proxy = '*'\nroutes = { 'a.test:80' = 'b.test:80' }";
    let policy = Machine::with(&[(Managed, "[network]\nupstream_proxy = 'http://p.test'"), (User, user)]).load();
    let upstream_proxy = Some("http://p.test".to_owned());
    assert_eq!(policy.network, NetworkPolicy { upstream_proxy, ..NetworkPolicy::default() });
    assert_eq!(policy.notices.len(), 3);
}

#[test]
fn credentials_are_never_read_from_a_project() {
    let entry = "[[credential]]\nhost = 'a.test'\nenv = 'TOKEN'\nfile = '~/token'";
    let policy = Machine::with(&[(User, entry), (Project, entry)]).load();
    let sources: Vec<_> = policy.credentials.into_iter().map(|credential| credential.source).collect();
    assert_eq!(sources, [CredentialSource::File("/home/a/token".into())]);
    assert!(policy.notices[0].contains("never read from a project"));
}

#[test]
fn mistakes_are_named() {
    for (text, expected) in [
        ("[network]\nallow = ['https://a.test/']", "leave out the scheme"),
        ("[network]\npublish = 'all'", "expected \"auto\""),
        ("[network]\nroutes = { 'a.test' = '127.0.0.1:80' }", "needs a port"),
        ("[network]\nupstream_proxy = 'socks5://p.test'", "expected a proxy"),
        ("[git]\nremotes = ['git@a.test:shop']", "not its address"),
        ("[[credential]]\nhost = '*.test'\nenv = 'A'", "for one `host`"),
        ("[[credential]]\nhost = 'a.test'\nenv = 'A'\nfiel = 'x'", "did you mean `file`"),
    ] {
        let error = Machine::with(&[(User, text)]).error();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_later_choice_replaces_an_earlier_one() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("repository/hosts.toml");
    let after = |edit: fn(&mut HostChoices, crate::HostPattern), entry: &str| {
        HostChoices::update(&file, |choices| edit(choices, entry.parse().unwrap())).unwrap();
        let mut policy = NetworkPolicy::default();
        HostChoices::load(&file).unwrap().apply(&mut policy);
        policy
    };
    assert_eq!(open_ports(&after(HostChoices::allow, "a.test"), "a.test"), [80, 443]);
    assert!(open_ports(&after(HostChoices::deny, "a.test"), "a.test").is_empty());
    assert_eq!(open_ports(&after(HostChoices::allow, "a.test:22"), "a.test"), [22]);
    assert_eq!(after(HostChoices::allow, "localhost:5432").open_host_ports().count(), 1);
    assert_eq!(after(HostChoices::deny, "localhost").open_host_ports().count(), 0);
}
