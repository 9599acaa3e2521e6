//! The review page, over plain HTTP. The browser's part is in the `browser` test.

use nix::sys::signal::{Signal, kill};

use crate::review::{CI, edit_ci};
use crate::served::{Reply, Served, http};
use crate::support::*;

const FORM: &str = "Content-Type: application/x-www-form-urlencoded";

impl Served {
    fn as_reviewer(&self, request: &str, headers: &[&str], body: &str) -> Reply {
        let bearer = format!("Authorization: Bearer {}", self.token);
        http(&self.address, request, &[&[bearer.as_str(), FORM], headers].concat(), body)
    }
}

#[test]
fn every_page_and_ruling_needs_the_token_and_this_host() {
    let shop = Shop::new();
    let (id, served) = (shop.id_of(&edit_ci("push"), HELD), shop.serve());
    let pages = ["/", "/queue", &format!("/escalations/{id}"), "/sessions", "/timeline", "/outcomes"]
        .map(|path| format!("GET {path}"));
    let rulings = ["approve", "reject"].map(|verb| format!("POST /escalations/{id}/{verb}"));
    for request in pages.iter().chain(&rulings) {
        for headers in [&[FORM][..], &[FORM, "Authorization: Bearer wrong"]] {
            let reply = http(&served.address, request, headers, "");
            assert!(reply.status == 401 && !reply.body.contains(CI), "{request}");
        }
        for foreign in ["Host: shop.test", "Origin: http://shop.test", "Origin: http://127.0.0.1:1", "Origin: null"] {
            assert_eq!(served.as_reviewer(request, &[foreign], "").status, 403, "{request} {foreign}");
        }
    }
    assert!(pages.iter().all(|request| served.as_reviewer(request, &[], "").status == 200));
    assert_eq!(shop.queue(), [id]);
    assert_eq!(shop.host("stat -c %a ~/.local/state/cofferdam/workspaces/*/reviewer.token"), "600\n");
    kill(served.process.pid(), Signal::SIGTERM).unwrap();
    served.process.finish().ok();
}

#[test]
fn the_cookie_is_only_good_below_its_prefix() {
    let shop = Shop::new();
    let served = shop.serve();
    let signed_in = http(&served.address, &format!("GET /?token={}", served.token), &[], "");
    let (queue, cookie) = (signed_in.header("location").unwrap(), signed_in.header("set-cookie").unwrap());
    assert!(cookie.contains(&format!("Path={};", queue.trim_end_matches("/queue"))) && !cookie.contains(&served.token));
    let cookie = format!("Cookie: {}", cookie.split(';').next().unwrap());
    let status = |path: &str, headers: &[&str]| http(&served.address, &format!("GET {path}"), headers, "").status;
    assert_eq!([status(queue, &[&cookie]), status(queue, &[]), status("/queue", &[&cookie])], [200, 401, 401]);
}

#[test]
fn what_an_agent_wrote_is_shown_as_text_and_without_secrets() {
    let (shop, token) = (Shop::new(), fake_token());
    let id = shop.id_of(&format!("printf '<img src=x>\\u202e\\ntoken={token}\\n' > '<img>.txt'"), BLOCKED);
    shop.cofferdam(&["request", &id, "--why", "</blockquote><img src=x>"]).ok();
    let served = shop.serve();
    for path in ["/queue", &format!("/escalations/{id}"), "/sessions", "/timeline?session=default"] {
        let reply = served.as_reviewer(&format!("GET {path}"), &[], "");
        assert!(reply.header("content-security-policy").unwrap().starts_with("default-src 'none'"));
        let page = reply.body;
        assert!(
            page.contains("&lt;img") && !page.contains("<img") && !page.contains('\u{202e}') && !page.contains(&token),
            "{page}"
        );
    }
}

#[test]
fn a_conflict_and_a_second_ruling_are_explained() {
    let shop = Shop::new();
    let (id, served) = (shop.id_of(&edit_ci("push"), HELD), shop.serve());
    let rule = |verb: &str| served.as_reviewer(&format!("POST /escalations/{id}/{verb}"), &[], "note=Not+now&drift=on");
    shop.host(&edit_ci("tag"));
    let conflict = rule("approve");
    assert!(conflict.status == 409 && conflict.body.contains("merge-conflict"));
    assert_eq!(rule("reject").status, 303);
    let late = rule("approve");
    assert!(late.status == 409 && late.body.contains("Not now"));
    assert_eq!(served.as_reviewer("GET /escalations/nothing", &[], "").status, 404);
}

#[test]
fn a_session_counts_as_many_events_as_its_timeline_has() {
    let shop = Shop::new();
    let id = shop.id_of(BREAK_CART, BLOCKED);
    shop.cofferdam(&["request", &id, "--why", "A fixture"]).ok();
    shop.cofferdam(&["reject", &id]).ok();
    let served = shop.serve();
    let page = |path: &str| served.as_reviewer(&format!("GET {path}"), &[], "").body;
    assert_eq!(page("/timeline?session=default").matches("<li class=\"step").count(), 3);
    assert!(page("/sessions").contains(">3 events<"));
}
