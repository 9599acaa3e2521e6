//! The services, as those who build their own agent meet them: real clients, and outside test suites.

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::client::CLIENT;
use crate::support::*;

impl Shop {
    /// Runs one of the client's test scripts.
    fn with_client(&self, script: &str, args: &[&str]) -> Done {
        self.install_client(std::fs::read(format!("{CLIENT}/test/{script}")).unwrap());
        Done::of(self.in_app("node").arg("script.mjs").args(args).env("SHOP", &self.repo))
    }
}

#[test]
fn the_packed_client_works_outside_the_checkout() {
    Shop::new().with_client("client.test.mjs", &[]).ends_with(0).says("leaving a stream kills its command");
}

#[test]
fn every_way_in_gives_the_same_verdict() {
    let shop = Shop::new();
    shop.write("web/plan.ts", "export const plan = 1;\n");
    shop.write(
        "cofferdam.toml",
        "[[rule]]\nid = 'boundary'\nkind = 'forbid-import'\npaths = ['billing/**']\nto = ['web/**']\n",
    );
    shop.host("git add -A && git commit -qm rules");
    let secret = format!("TOKEN = '{}'\n", fake_token());
    let changes = [
        ("src/tax.py", "RATE = 20\n"),
        ("src/cart.py", "def total(items:\n"),
        ("src/keys.py", secret.as_str()),
        ("billing/invoice.ts", "import { plan } from '../web/plan';\n"),
        (".github/workflows/ci.yml", "on: push\n"),
    ];
    let gist = |verdict: &Value| json!([verdict["decision"], verdict["findings"]]);
    let (served, mut mcp) = (shop.serve(), shop.mcp(json!({})));
    served.api("POST /v1/sandboxes", json!({ "name": "a" }));
    let by_client = shop.with_client("verdicts.mjs", &[&json!(changes).to_string()]).ends_with(0).json();
    let mut decisions = Vec::new();
    for (number, (path, content)) in changes.into_iter().enumerate() {
        shop.write("../content", content);
        shop.stage(&format!("install -D -m 644 ../content {path}")).ok();
        let by_command_line = shop.cofferdam(&["check", "--json"]).json();
        shop.cofferdam(&["discard"]).ok();

        let input = json!({ "file_path": shop.path(path), "content": content });
        let event = json!({
            "hook_event_name": "PreToolUse", "session_id": "hooked", "cwd": shop.repo, "tool_name": "Write", "tool_input": input,
        });
        shop.write("../event.json", event.to_string());
        shop.shell("cofferdam hook claude-code < ../event.json");
        let log = served.send(&served.token, "GET /v1/log?session=hooked&kind=verdict", &Value::Null).json();

        let others = [
            log["events"][number]["body"]["verdict"].clone(),
            mcp.tool("write_file", json!({ "path": path, "content": content }))["structuredContent"].clone(),
            served.api("POST /v1/decide", json!({ "kind": "write", "path": path, "content": content })),
            served.api(&format!("PUT /v1/sandboxes/a/file?path={path}"), json!({ "content": content })),
            by_client[number].clone(),
        ];
        assert_eq!(others.each_ref().map(gist), [(); 5].map(|()| gist(&by_command_line)), "{path}");
        decisions.push(by_command_line["decision"].clone());
    }
    assert_eq!(decisions, ["allow", "block", "block", "block", "escalate"]);
}

#[test]
fn claude_code_completes_an_edit_through_the_mcp_tools_alone() {
    let mut agent = Agent::new("claude-code");
    let servers = json!({ "mcpServers": { "cofferdam": { "command": "cofferdam", "args": ["mcp"] } } }).to_string();
    let flags = ["--tools", "", "--strict-mcp-config", "--mcp-config", &servers, "--allowedTools", "mcp__cofferdam"];
    agent.words = [&["claude"][..], &flags, &["-p", "fix the cart"]].concat().into_iter().map(str::to_owned).collect();
    let call = |tool: &str, input: Value| json!({ "tool": format!("mcp__cofferdam__{tool}"), "input": input });
    let edit =
        |new: &str| call("edit_file", json!({ "path": "src/cart.py", "old_text": "sum(items)", "new_text": new }));
    let played = agent.play(&[
        call("read_file", json!({ "path": "src/cart.py" })),
        edit("round(sum(items)"),
        edit("round(sum(items))"),
        call(
            "exec",
            json!({ "command": "cd src && python3 -B -c 'import cart; print(cart.total([40.1, 1.2]), \"in all\")'" }),
        ),
        call("apply", json!({})),
    ]);
    played.saw(1, &["return sum(items)"]);
    played.saw(2, &["syntax", "block"]);
    played.saw(4, &["41 in all"]);
    assert_eq!(agent.shop.read("src/cart.py"), CART.replace("sum(items)", "round(sum(items))"));
}
