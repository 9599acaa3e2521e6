//! The review page in headless Chromium. It needs `chromium` and `chromedriver`, which scripts/test installs.
//!
//! With `COFFERDAM_SCREENSHOTS` set to a folder, it also leaves a picture of every page there, light and dark.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test fails by panicking")]

#[path = "e2e/served.rs"]
mod served;
#[path = "e2e/support.rs"]
mod support;

use std::path::Path;

use base64::Engine;
use serde_json::{Value, json};

use crate::served::http;
use crate::support::*;

const TAB: &str = "\u{e004}";
const ENTER: &str = "\u{e007}";

const POLICY: &str = r#"
[[rule]]
id = "payments-contract"
kind = "protected-paths"
paths = ["contracts/**"]
why = "Billing, the mobile apps and two partners build against this interface"
instead = "Add an optional field, or a new version beside this one"
owners = ["@acme/payments"]
"#;
const CONTRACT: &str =
    "export interface Invoice {\n  id: string;\n  customer: string;\n  total: number;\n  issuedAt: Date;\n}\n";
const EDIT_CONTRACT: &str =
    r#"sed -i 's/total: number/total: Money/; 1i import type { Money } from "./money";\n' contracts/invoice.ts"#;

struct Browser {
    address: String,
    session: String,
    _driver: Underway,
}

impl Browser {
    fn start(shop: &Shop) -> Self {
        let mut driver = Underway::start(shop.command("chromedriver").arg("--port=0"));
        let mut lines = std::iter::repeat_with(|| driver.line()).take(20);
        let port =
            lines.find_map(|line| Some(line.split_once("successfully on port ")?.1.trim_end_matches('.').to_owned()));
        let address = format!("127.0.0.1:{}", port.expect("chromedriver did not start; scripts/test installs it"));
        let quiet = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
            --disable-component-update --disable-sync --hide-scrollbars";
        let mut flags: Vec<String> = quiet.split_whitespace().map(str::to_owned).collect();
        flags.push("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1".to_owned());
        flags.push(format!("--user-data-dir={}", shop.path("../chromium").display()));
        flags.extend(is_root().then(|| "--no-sandbox".to_owned()));
        let wanted = json!({"goog:chromeOptions": {"args": flags}, "timeouts": {"implicit": 30_000}});
        let opened = call(&address, "POST /session", &json!({"capabilities": {"alwaysMatch": wanted}}));
        Self { address, session: opened["sessionId"].as_str().unwrap().to_owned(), _driver: driver }
    }

    fn post(&self, path: &str, body: Value) -> Value {
        call(&self.address, &format!("POST /session/{}/{path}", self.session), &body)
    }

    /// Waits for it to appear.
    fn find(&self, xpath: &str) -> String {
        let found = self.post("element", json!({"using": "xpath", "value": xpath}));
        found.as_object().unwrap().values().next().unwrap().as_str().unwrap().to_owned()
    }

    fn sees(&self, text: &str) {
        self.find(&format!("//main[contains(., '{text}')]"));
    }

    fn click(&self, text: &str) {
        let element = self.find(&format!("(//a | //button)[contains(., '{text}')]"));
        self.post(&format!("element/{element}/click"), json!({}));
    }

    fn press(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        self.post(
            "actions",
            json!({"actions": [{"type": "key", "id": "keyboard", "actions": strokes.collect::<Vec<_>>()}]}),
        );
    }

    fn evaluate(&self, expression: &str) -> Value {
        self.post("execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    fn tab_to(&self, text: &str) {
        let is_there = |_| {
            self.press(TAB);
            self.evaluate("document.activeElement.matches('a, button') && document.activeElement.textContent")
                .to_string()
                .contains(text)
        };
        assert!((0..30).any(is_there), "the keyboard does not reach {text}");
    }

    fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.post("goog/cdp/execute", json!({"cmd": command, "params": parameters}))
    }

    /// Checks that the page follows the colour scheme and loads nothing from elsewhere.
    fn look_at(&self, name: &str) {
        let size = json!({"width": 1180, "height": 760, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", size);
        let [light, dark] = ["light", "dark"].map(|scheme| {
            self.devtools(
                "Emulation.setEmulatedMedia",
                json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
            );
            if let Some(folder) = std::env::var_os("COFFERDAM_SCREENSHOTS") {
                let picture = self.devtools("Page.captureScreenshot", json!({"captureBeyondViewport": true}));
                let picture = base64::prelude::BASE64_STANDARD.decode(picture["data"].as_str().unwrap()).unwrap();
                std::fs::write(Path::new(&folder).join(format!("{name}-{scheme}.png")), picture).unwrap();
            }
            self.evaluate("getComputedStyle(document.body).backgroundColor")
        });
        assert_ne!(light, dark);
        assert_eq!(
            self.evaluate("performance.getEntriesByType('resource').every(it => it.name.startsWith(origin))"),
            true
        );
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        http(&self.address, &format!("DELETE /session/{}", self.session), &[], "");
    }
}

fn call(address: &str, request: &str, body: &Value) -> Value {
    let reply = http(address, request, &["Content-Type: application/json"], &body.to_string());
    assert_eq!(reply.status, 200, "{request} {body}: {}", reply.body);
    serde_json::from_str::<Value>(&reply.body).unwrap()["value"].take()
}

fn shop_with_two_escalations() -> Shop {
    let shop = Shop::new();
    shop.write("cofferdam.toml", POLICY);
    shop.write("contracts/invoice.ts", CONTRACT);
    shop.host("git add -A; git commit -qm contracts");
    let id = |script: &str, status| shop.report(&["--apply"], script, status)["id"].as_str().unwrap().to_owned();
    shop.transact("echo 'Prices are in cents.' >> README.md").ok();
    shop.run(
        &["--amend", &id(BREAK_CART, BLOCKED)],
        "sed -i 's/items:/items):/; s/sum(items)/sum(items, 0)/' src/cart.py",
    )
    .ok();
    let why = "Refunds in other currencies need the currency on the total. Billing is updated in the next step.";
    shop.cofferdam(&["request", &id(EDIT_CONTRACT, HELD), "--why", why]).ok();
    id("mkdir -p .github/workflows; echo 'on: push' > .github/workflows/ci.yml", HELD);
    shop
}

#[test]
fn a_reviewer_opens_the_queue_approves_a_change_and_sees_it_land() {
    let shop = shop_with_two_escalations();
    let (served, browser) = (shop.serve(), Browser::start(&shop));
    browser.post("url", json!({"url": format!("http://{}/", served.address)}));
    browser.look_at("sign-in");
    browser.press(&format!("{}{ENTER}", served.token));
    browser.sees("Waiting for review 2");
    browser.look_at("queue");

    browser.tab_to("contracts/invoice.ts");
    browser.press(ENTER);
    ["@acme/payments", "two partners", "other currencies", "+  total: Money"]
        .into_iter()
        .for_each(|text| browser.sees(text));
    browser.look_at("escalation");
    assert_eq!(shop.read("contracts/invoice.ts"), CONTRACT);
    browser.tab_to("Approve and land");
    browser.press(ENTER);
    browser.sees("Approved and landed");
    assert!(shop.read("contracts/invoice.ts").contains("total: Money"));
    browser.look_at("approved");

    browser.click("Queue");
    browser.click("ci.yml");
    browser.post(&format!("element/{}/value", browser.find("//textarea")), json!({"text": "Use the shared workflow"}));
    browser.click("Reject");
    browser.sees("Rejected by");
    shop.transact("true").says("Use the shared workflow");
    assert!(!shop.exists(".github"));

    for (link, text, name) in [
        ("Sessions", "Recent sessions", "sessions"),
        ("default", "repaired, with no person", "timeline"),
        ("Outcomes", "Verdicts by day", "outcomes"),
        ("Queue", "Nothing waits", "empty-queue"),
    ] {
        browser.click(link);
        browser.sees(text);
        browser.look_at(name);
    }
}
