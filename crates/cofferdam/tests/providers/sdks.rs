//! `cofferdam serve --e2b`, as E2B's own SDKs and other clients meet it.

use std::io::Write;
use std::net::TcpStream;
use std::path::Path;

use serde_json::json;

use crate::served::http;
use crate::site::{Service, Site};
use crate::support::{CART, Done, Shop, fake_token, wait_until};

/// Runs a script beside this file, with the SDK pointed at a service that can reach `api.test` and `other.test`.
fn run_with_sdk(interpreter: &str, script: &str) {
    let tools = std::env::var("COFFERDAM_API_TOOLS").expect("set COFFERDAM_API_TOOLS=$(scripts/install-api-tools)");
    let mut site = Site::new("e2b");
    site.serve(&fake_token());
    let Service { shop, served } = site.service.as_ref().unwrap();
    let policy = shop.read("../.config/cofferdam/policy.toml").replace("'*.test'", "'api.test'");
    shop.user_policy(&format!("{policy}\n[permissions]\ndeny = ['Read(.env)']"));
    shop.write(".env", "SECRET=1\n");
    let mut command = shop.command(format!("{tools}/{interpreter}"));
    command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/providers").join(script));
    command.envs(["E2B_API_URL", "E2B_SANDBOX_URL"].map(|name| (name, format!("http://{}", served.address))));
    command.env("E2B_API_KEY", &served.agent_token).env("NODE_PATH", format!("{tools}/node/node_modules"));
    // Were the other two ever ignored, this keeps the SDK on the loopback.
    command.env("E2B_DOMAIN", "localhost:1");
    let id = Done::of(&mut command).ok();

    // The script leaves one sandbox, with one file staged.
    assert!(!shop.exists("made/by/sdk.txt") && site.remote_states() == ["running"]);
    served.api(&format!("POST /v1/sandboxes/{}/apply", id.trim()), json!({}));
    assert_eq!((shop.read("made/by/sdk.txt"), shop.read("src/cart.py")), ("hello\n".to_owned(), CART.to_owned()));
    assert!(!shop.cofferdam(&["log", "--json"]).ok().contains("a-private-value"));
}

#[test]
fn the_python_sdk_works_behind_the_gate() {
    run_with_sdk("python/bin/python", "sdk.py");
}

#[test]
fn the_javascript_sdk_works_behind_the_gate() {
    run_with_sdk("bin/node", "sdk.cjs");
}

#[test]
fn each_route_needs_its_own_token_and_bad_requests_make_nothing() {
    let shop = Shop::new();
    assert_eq!(http(&shop.serve().address, "GET /v2/sandboxes", &[], "").status, 404);
    let service = Service::start();
    let (address, create) =
        (&service.served.address, |body| service.control("POST /v2/sandboxes", &["Idempotency-Key: k"], body));
    for (body, status) in [
        ("{", 400),
        (r#"{"templateID": "base", "timeout": -1}"#, 400),
        (r#"{"templateID": "base", "envVars": {"A=B": "c"}}"#, 400),
        (r#"{"templateID": "base", "network": {"allowOut": ["10.0.0.0/8"], "denyOut": ["0.0.0.0/0"]}}"#, 400),
        (r#"{"templateID": "base", "network": {"denyOut": ["192.0.2.1"]}}"#, 501),
        (r#"{"templateID": "base", "volumeMounts": []}"#, 501),
    ] {
        assert_eq!(create(body).status, status, "{body}");
    }
    assert!(service.sandboxes().is_empty());
    let made = create(r#"{"templateID": "base"}"#).json();
    assert_eq!(create(r#"{"templateID": "base"}"#).json(), made);
    assert_eq!(create(r#"{"templateID": "other"}"#).status, 422);

    let (id, token) = (made["sandboxID"].as_str().unwrap(), made["envdAccessToken"].as_str().unwrap());
    for request in ["GET /v2/sandboxes", "POST /v2/sandboxes", &format!("DELETE /sandboxes/{id}")] {
        assert_eq!(http(address, request, &[&format!("X-API-KEY: {token}")], "").status, 401);
    }
    let envd = |request, id: &str, token: &str| {
        http(address, request, &[&format!("E2b-Sandbox-Id: {id}"), &format!("X-Access-Token: {token}")], "").status
    };
    let others = service.control("POST /v2/sandboxes", &[], r#"{"templateID": "base"}"#).json();
    for request in ["GET /files?path=README.md", "POST /process.Process/List", "POST /filesystem.Filesystem/Stat"] {
        let statuses = [token, "", others["envdAccessToken"].as_str().unwrap()].map(|token| envd(request, id, token));
        assert_eq!((statuses, envd(request, "default", token)), ([200, 401, 401], 502));
    }
}

#[test]
fn sigterm_reaches_a_command_that_is_named_by_its_tag() {
    let service = Service::start();
    let made = service.control("POST /v2/sandboxes", &[], r#"{"templateID": "base"}"#).json();
    let (id, token) = (made["sandboxID"].as_str().unwrap(), made["envdAccessToken"].as_str().unwrap());
    let headers = [format!("E2b-Sandbox-Id: {id}"), format!("X-Access-Token: {token}")];
    let envd = |request, body: &str| http(&service.served.address, request, &[&headers[0], &headers[1]], body);
    let script = "trap 'touch caught; exit' TERM; touch ready; sleep 600";
    let start = json!({"process": {"cmd": "sh", "args": ["-c", script]}, "tag": "t"}).to_string();
    let frame = format!("\0\0\0\0{}{start}", char::from(u8::try_from(start.len()).unwrap()));
    let head = format!("Host: localhost\r\n{}\r\nContent-Length: {}", headers.join("\r\n"), frame.len());
    let mut stream = TcpStream::connect(&service.served.address).unwrap();
    write!(stream, "POST /process.Process/Start HTTP/1.1\r\n{head}\r\n\r\n{frame}").unwrap();

    wait_until("it is ready", || envd("GET /files?path=ready", "").status == 200);
    let signal = |name| json!({"process": {"tag": "t"}, "signal": name}).to_string();
    assert_eq!(envd("POST /process.Process/SendSignal", &signal("SIGNAL_UNSPECIFIED")).status, 400);
    envd("POST /process.Process/SendSignal", &signal("SIGNAL_SIGTERM")).json();
    wait_until("it has caught the signal", || envd("GET /files?path=caught", "").status == 200);
}

#[test]
fn a_sandbox_outlasts_a_restart_and_what_it_staged_outlasts_its_timeout() {
    let service = Service::start();
    let made = service.control("POST /v2/sandboxes", &[], r#"{"templateID": "base"}"#).json();
    let (id, token) = (made["sandboxID"].as_str().unwrap(), made["envdAccessToken"].as_str().unwrap());
    let Service { served, shop } = service;
    drop(served);
    let service = Service { served: shop.serve_with(&["--e2b"]), shop };
    let headers = [format!("E2b-Sandbox-Id: {id}"), format!("X-Access-Token: {token}")];
    http(&service.served.address, "POST /files?path=work.txt", &[&headers[0], &headers[1]], "work\n").json();

    service.control("POST /v2/sandboxes", &[], r#"{"templateID": "base", "timeout": 0}"#).json();
    service.control(&format!("POST /sandboxes/{id}/timeout"), &[], r#"{"timeout": 1}"#).json();
    wait_until("both have run out, and the empty one is gone", || {
        let left = service.shop.cofferdam(&["sandbox", "list"]).stdout;
        left.lines().count() == 1 && left.contains("expired")
    });
    assert!(service.sandboxes().is_empty());
    service.shop.cofferdam(&["diff", "--sandbox", &format!("api.{id}")]).says("+work");
}
