//! The microVM's own Docker daemon, with an image that is made here.

use crate::site::Site;
use crate::support::{BLOCKED, CART, fake_token};

const BUILD: &str = r#"mkdir /tmp/image; cd /tmp/image; cp /usr/libexec/cofferdam/busybox .
printf 'FROM scratch\nCOPY busybox /\nENTRYPOINT ["/busybox", "sh", "-c"]\n' >Dockerfile
docker build --quiet --tag tool ."#;

#[test]
fn a_containers_writes_are_judged_and_its_network_is_the_sandboxs() {
    let (mut site, token) = (Site::new("microvm"), fake_token());
    let (_, seen) = site.serve(&token);
    site.stage(BUILD).ok();

    let inside = r#"echo "def total(items:" >/w/src/cart.py
        wget -qO- --header "X-Api-Key: $API_TOKEN" http://api.test/; wget -qO- http://other.test/"#;
    let refused = site.transact(&format!("docker run --rm -e API_TOKEN -v \"$PWD:/w\" tool '{inside}'"));
    refused.ends_with(BLOCKED).says("blocked[syntax]").says("hello").says("refused other.test");
    assert_eq!(site.shop.read("src/cart.py"), CART);
    assert!(seen.lock().unwrap().contains(&token) && !seen.lock().unwrap().contains("other.test"));

    // A container that outlives its command keeps the stage in use, and goes when that is discarded.
    site.stage("docker run -d --network none -v \"$PWD:/w\" tool 'while :; do echo x >/w/beat; sleep 0.2; done'").ok();
    site.stage("until test -e beat; do sleep 0.1; done").ok();
    site.shop.cofferdam(&["discard"]).ok();
    site.transact("test ! -e beat").ok();
    assert_eq!(site.status()["staged"], 0);

    site.shop.cofferdam(&["sandbox", "stop"]).ok();
    assert_eq!(site.stage("docker images --format '{{.Repository}}' tool").ok(), "tool\n");
}
