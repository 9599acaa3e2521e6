//! The HTTP API.

use nix::sys::signal::{Signal, kill};
use serde_json::Value::Null;
use serde_json::{Value, json};

use crate::review::{CI, edit_ci};
use crate::served::{Served, http};
use crate::support::*;

impl Shop {
    /// With the sandbox `a`.
    fn serve_sandbox(&self, flags: &[&str]) -> Served {
        let served = self.serve_with(flags);
        served.api("POST /v1/sandboxes", json!({ "name": "a" }));
        served
    }
}

impl Served {
    fn events(&self, request: &str, body: Value) -> impl Iterator<Item = Value> + use<> {
        self.stream(request, body).map(|line| serde_json::from_str(&line).unwrap())
    }

    /// The last event.
    fn exec(&self, command: &str) -> Value {
        self.events("POST /v1/sandboxes/a/exec", json!({ "command": command })).last().unwrap()
    }

    /// Returns the process's route.
    fn spawn(&self, body: Value) -> String {
        let started = self.api("POST /v1/sandboxes/a/processes", body);
        format!("/v1/sandboxes/a/processes/{}", started["result"]["id"].as_str().unwrap())
    }

    /// The status of a request by the agent, which must be answered with a problem.
    #[track_caller]
    fn problem(&self, request: &str, body: Value) -> u16 {
        let reply = self.send(&self.agent_token, request, &body);
        assert_eq!(reply.header("content-type"), Some("application/problem+json"), "{request}: {}", reply.body);
        let problem: Value = serde_json::from_str(&reply.body).unwrap();
        assert!(problem["status"] == reply.status && problem["detail"] != "", "{request}: {problem}");
        reply.status
    }
}

#[test]
fn every_route_but_the_health_check_needs_a_token() {
    let shop = Shop::new();
    let served = shop.serve();
    assert_eq!(http(&served.address, "GET /healthz", &[], "").status, 200);
    assert_eq!(served.send("wrong", "GET /openapi.json", &Null).status, 401);
    let document = served.api("GET /openapi.json", Null);
    for (path, methods) in document["paths"].as_object().unwrap().iter().filter(|(path, _)| *path != "/healthz") {
        for method in methods.as_object().unwrap().keys() {
            let request = format!("{} {}", method.to_uppercase(), path.replace(['{', '}'], ""));
            assert_eq!(served.send("wrong", &request, &Null).status, 401, "{request}");
        }
    }
    let metrics = served.send(&served.agent_token, "GET /metrics", &Null).body;
    assert!(metrics.contains("_count{route=\"/v1/decide\",status=\"401\"} 1\n"), "{metrics}");
    assert_eq!(shop.host("stat -c %a ~/.local/state/cofferdam/workspaces/*/agent.token"), "600\n");
    shop.shell("COFFERDAM_AGENT_TOKEN=x COFFERDAM_REVIEWER_TOKEN=x cofferdam serve").ends_with(2).says("the same");
}

#[test]
fn an_agent_neither_rules_nor_sees_the_work_of_others() {
    let shop = Shop::new();
    let (others, served) = (shop.id_of(&edit_ci("fork"), HELD), shop.serve_sandbox(&[]));
    served.exec(&edit_ci("push"));
    let own = served.api("POST /v1/sandboxes/a/apply", Null)["id"].as_str().unwrap().to_owned();
    assert_eq!(served.problem(&format!("POST /v1/escalations/{own}/approve"), Null), 403);
    assert_eq!(served.problem(&format!("POST /v1/escalations/{own}/reject"), Null), 403);
    assert_eq!(served.problem("GET /v1/stats", Null), 403);
    assert_eq!(served.problem(&format!("GET /v1/escalations/{others}"), Null), 404);
    assert_eq!(served.problem(&format!("POST /v1/escalations/{others}/request"), json!({ "why": "x" })), 404);
    assert_eq!(served.problem("GET /v1/sandboxes/default/diff", Null), 404);
    for list in ["GET /v1/log", "GET /v1/escalations"] {
        let [agents, reviewers] =
            [&served.agent_token, &served.token].map(|token| served.send(token, list, &Null).body);
        assert!(agents.contains(&own) && !agents.contains(&others) && reviewers.contains(&others), "{list}");
    }

    let rule =
        |id: &str, verb: &str, body| served.send(&served.token, &format!("POST /v1/escalations/{id}/{verb}"), &body);
    assert_eq!(rule(&others, "reject", Null).json()["state"], "rejected");
    assert_eq!(rule(&others, "approve", Null).status, 409);
    assert_eq!(rule(&own, "approve", json!({ "note": "fine by me" })).json()["decision"], "allow");
    assert!(shop.read(CI).contains("push"));
    assert_eq!(served.api("POST /v1/decide", json!({ "kind": "read", "path": "README.md" }))["notes"], json!([]));
    assert!(served.api("GET /v1/sandboxes/a/files", Null)["notes"][0].as_str().unwrap().ends_with("fine by me"));
}

#[test]
fn bad_input_and_each_limit_get_a_problem() {
    let shop = Shop::new();
    let served = shop.serve_sandbox(&["--max-sandboxes", "1", "--max-commands", "1"]);
    let write = |path: &str| json!({ "kind": "write", "path": path, "content": "x" });
    let edit = |old: &str| json!({ "path": "notes.txt", "old_text": old, "new_text": "" });
    for (request, body, status) in [
        ("GET /v1/nothing", Null, 404),
        ("PUT /v1/decide", Null, 405),
        ("POST /v1/decide", Null, 415),
        ("POST /v1/decide", json!({ "kind": "dance" }), 422),
        ("POST /v1/decide", json!({ "kind": "read", "path": "x", "cwd": ".." }), 422),
        ("POST /v1/decide", json!({ "kind": "patch", "diff": "x" }), 422),
        ("POST /v1/decide", write(&"x".repeat(300)), 422),
        ("POST /v1/decide", write(&"x".repeat(8 << 20)), 413),
        ("POST /v1/decide?workspace=/etc", write("x"), 404),
        ("POST /v1/sandboxes", json!({ "name": "../b" }), 422),
        ("POST /v1/sandboxes", json!({ "name": "a" }), 409),
        ("POST /v1/sandboxes", json!({}), 429),
        ("POST /v1/sandboxes/a/fork", json!({}), 429),
        ("GET /v1/sandboxes/a/file?path=absent", Null, 404),
        ("GET /v1/sandboxes/a/file?path=src", Null, 422),
        ("GET /v1/sandboxes/a/search?pattern=(", Null, 422),
        ("POST /v1/sandboxes/a/edit", edit("line"), 422),
        ("POST /v1/sandboxes/a/edit", edit("absent"), 422),
        ("GET /v1/log?limit=0", Null, 422),
        ("GET /v1/log?limit=many", Null, 400),
    ] {
        assert_eq!(served.problem(request, body), status, "{request}");
    }
    assert!(served.exec("yes $(seq 100)")["exit"]["reason"].as_str().unwrap().contains("more than 16 MiB"));
    served.spawn(json!({ "command": "sleep 600" }));
    assert_eq!(served.problem("POST /v1/sandboxes/a/exec", json!({ "command": "true" })), 429);
}

#[test]
fn a_sandbox_is_forked_paused_expired_and_removed() {
    let shop = Shop::new();
    let served = shop.serve_sandbox(&[]);
    served.api("PUT /v1/sandboxes/a/file?path=new.txt", json!({ "content": "new" }));
    assert_eq!(served.api("POST /v1/sandboxes/a/fork", json!({ "name": "b" }))["staged"], 1);
    assert_eq!(served.api("POST /v1/sandboxes/a/discard", Null)["discarded"], true);
    assert_eq!(served.api("GET /v1/sandboxes/b/file?path=new.txt", Null)["result"]["content"], "new");

    let process = served.spawn(json!({ "command": "echo up; sleep 600" }));
    let mut events = served.events(&format!("GET {process}/output"), Null);
    assert_eq!(events.next().unwrap()["text"], "up\n");
    assert_eq!(served.api("POST /v1/sandboxes/a/pause", Null)["state"], "paused");
    assert_eq!(served.api("POST /v1/sandboxes/a/resume", Null)["state"], "running");
    served.api("PUT /v1/sandboxes/a/expiry", json!({ "ttl_seconds": 1 }));
    assert_eq!(events.next().unwrap()["exit"]["status"], 137);
    wait_until("it has expired", || served.api("GET /v1/sandboxes/a", Null)["state"] == "expired");
    assert_eq!(served.problem("POST /v1/sandboxes/a/exec", json!({ "command": "true" })), 410);
    served.api("PUT /v1/sandboxes/a/expiry", json!({ "ttl_seconds": 600 }));
    assert_eq!(served.exec("true")["exit"]["status"], 0);

    served.api("DELETE /v1/sandboxes/a", Null);
    assert_eq!(served.api("GET /v1/sandboxes", Null)["sandboxes"].as_array().unwrap().len(), 1);
}

#[test]
fn a_process_takes_input_signals_and_a_timeout() {
    let shop = Shop::new();
    let served = shop.serve_sandbox(&[]);
    let process = served.spawn(json!({ "command": "read word; echo $word >&2; exec sleep 600", "stdin": true }));
    served.api(&format!("POST {process}/input"), json!({ "text": "ping\n", "close": true }));
    assert_eq!(served.problem(&format!("POST {process}/input"), json!({ "text": "more" })), 409);
    let mut events = served.events(&format!("GET {process}/output"), Null);
    assert_eq!(events.next().unwrap(), json!({ "type": "stderr", "text": "ping\n" }));
    served.api(&format!("POST {process}/kill"), json!({ "signal": "TERM" }));
    assert_eq!(events.next().unwrap()["exit"]["status"], 143);

    let slow = json!({ "command": "sleep 600", "timeout_seconds": 1 });
    assert_eq!(served.events("POST /v1/sandboxes/a/exec", slow).last().unwrap()["exit"]["status"], 124);
    assert_eq!(served.exec("cofferdam approve x")["verdict"]["decision"], "block");
}

#[test]
fn no_process_outlives_its_client_or_a_killed_server() {
    let shop = Shop::new();
    let (served, attended, background) = (shop.serve_sandbox(&[]), unique_sleep(), unique_sleep());
    served.spawn(json!({ "command": background }));
    let connection =
        served.stream("POST /v1/sandboxes/a/exec", json!({ "command": format!("setsid {attended} & wait") }));
    wait_until("both run", || is_running(&attended) && is_running(&background));
    drop(connection);
    wait_until("the client's has ended", || !is_running(&attended));
    assert!(is_running(&background));
    drop(served);
    wait_until("the other has ended", || !is_running(&background));
}

#[test]
fn the_stats_page_their_days_and_keep_their_totals() {
    let shop = Shop::new();
    shop.transact("touch new").ok();
    let served = shop.serve();
    let get = |query: &str| served.send(&served.token, &format!("GET /v1/stats?{query}"), &Null);
    let first = get("limit=1").json();
    let day = first["by_day"].as_object().unwrap().keys().next().unwrap();
    let rest = get(&format!("after={day}")).json();
    assert_eq!([&rest["by_day"], &rest["next"], &rest["verdicts"]], [&json!({}), &Null, &first["verdicts"]]);
    assert_eq!(get("limit=0").status, 422);
}

#[test]
fn evidence_ends_with_its_client_and_then_nothing_lands() {
    let (shop, sleep) = (Shop::new(), unique_sleep());
    shop.user_policy(&format!("[[rule]]\nid = 'tests'\nkind = 'evidence'\ncommand = 'setsid {sleep} & wait'\n"));
    let served = shop.serve_sandbox(&["--max-commands", "1"]);
    served.exec("echo x > new.txt");
    let connection = served.stream("POST /v1/sandboxes/a/apply?run_evidence=true", Null);
    wait_until("it runs", || is_running(&sleep));
    drop(connection);
    wait_until("it has ended", || !is_running(&sleep));
    let start = || served.send(&served.agent_token, "POST /v1/sandboxes/a/processes", &json!({ "command": "true" }));
    wait_until("it has made room", || start().status < 300);
    assert!(!shop.exists("new.txt"));
    assert_eq!(served.api("GET /v1/sandboxes/a/diff", Null)["changes"][0]["path"], "new.txt");
}

#[test]
fn sigterm_lets_a_request_finish_and_then_ends_all() {
    let shop = Shop::new();
    let (served, left_behind) = (shop.serve_sandbox(&[]), unique_sleep());
    served.exec(&format!("{left_behind} &"));
    let waiting = json!({ "command": "echo up; until [ -e ~/shop/go ]; do sleep 0.1; done" });
    let mut events = served.events("POST /v1/sandboxes/a/exec", waiting);
    assert_eq!(events.nth(1).unwrap()["text"], "up\n");
    kill(served.process.pid(), Signal::SIGTERM).unwrap();
    wait_until("it takes no more", || std::net::TcpStream::connect(&served.address).is_err());
    shop.cofferdam(&["run", "--sandbox", "api.a", "--", "touch", "go"]).ok();
    assert_eq!(events.last().unwrap()["exit"]["status"], 0);
    served.process.finish().ok();
    wait_until("nothing is left", || !is_running(&left_behind));
}

#[test]
fn other_workspaces_are_served_if_the_user_lists_them_and_policy_is_read_afresh() {
    let shop = Shop::new();
    shop.host("git clone -q . ../depot; git clone -q . ../unlisted");
    shop.user_policy("[serve]\nworkspaces = ['~/depot']\n");
    shop.write("cofferdam.toml", "[serve]\nworkspaces = ['~/unlisted']\n");
    let served = shop.serve();
    assert_eq!(served.api("GET /v1/workspaces", Null)["workspaces"], json!([shop.repo, shop.path("../depot")]));
    let in_depot = format!("?workspace={}", shop.path("../depot").display());
    let decide =
        |place: &str| served.api(&format!("POST /v1/decide{place}"), json!({ "kind": "shell", "command": "make" }));
    assert_eq!(decide(&in_depot)["decision"], "allow");
    shop.write("../depot/cofferdam.toml", "[permissions]\ndeny = ['Bash(make)']\n");
    assert_eq!([&decide(&in_depot)["decision"], &decide("")["decision"]], ["block", "allow"]);
}

#[test]
fn an_expired_sandbox_uses_no_approval_up() {
    let shop = Shop::new();
    shop.user_policy("[permissions]\nask = ['Bash(echo ship)']\n");
    let served = shop.serve_sandbox(&[]);
    shop.cofferdam(&["approve", served.exec("echo ship")["verdict"]["id"].as_str().unwrap()]).ok();
    served.api("PUT /v1/sandboxes/a/expiry", json!({ "ttl_seconds": 1 }));
    wait_until("it has expired", || served.api("GET /v1/sandboxes/a", Null)["state"] == "expired");
    assert_eq!(served.problem("POST /v1/sandboxes/a/exec", json!({ "command": "echo ship" })), 410);
    served.api("PUT /v1/sandboxes/a/expiry", json!({ "ttl_seconds": 600 }));
    assert_eq!(served.exec("echo ship")["exit"]["status"], 0);
}

#[test]
fn a_server_whose_program_is_replaced_runs_hooks_and_commands_and_asks_for_a_restart() {
    let shop = Shop::new();
    shop.user_policy("[[hook]]\nid = 'quiet'\non = 'pre-tool'\ncommand = ['true']\ntimeout = '5m'\n");
    shop.host("ln -L ~/bin/cofferdam ~/old || cp -L ~/bin/cofferdam ~/old");
    let served = shop.serve_from(&shop.path("../old"), &[]);
    served.api("POST /v1/sandboxes", json!({ "name": "a" }));
    shop.host("rm ~/old; touch ~/old");
    assert_eq!(served.exec("true")["exit"]["status"], 0);
    let reply = served.send(&served.agent_token, "GET /v1/sandboxes/a/file?path=README.md", &Null);
    assert!(reply.body.contains("restart it"), "{}", reply.body);
}
