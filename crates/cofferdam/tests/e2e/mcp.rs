//! `cofferdam mcp`, and `/mcp`.

use serde_json::{Value, json};

use crate::review::CI;
use crate::support::*;

fn write(path: &str, content: &str) -> Value {
    json!({ "path": path, "content": content })
}

fn rule_of(result: &Value) -> &str {
    assert_eq!(result["isError"], true, "{result}");
    result["structuredContent"]["findings"][0]["rule"].as_str().unwrap_or_default()
}

#[test]
fn every_tool_works_on_one_stage() {
    let shop = Shop::new();
    let mut mcp = shop.mcp(json!({}));
    mcp.text("write_file", write("src/tax.py", "print(19)\n"));
    mcp.text("edit_file", json!({ "path": "src/tax.py", "old_text": "19", "new_text": "20" }));
    mcp.text(
        "apply_patch",
        json!({ "patch": "--- a/src/tax.py\n+++ b/src/tax.py\n@@ -1 +1,2 @@\n print(20)\n+print(21)\n" }),
    );
    mcp.text("delete_file", json!({ "path": "docs/guide/more.md" }));
    assert!(mcp.text("exec", json!({ "command": "python3 src/tax.py | tee out.txt" })).contains(r"20\n21\n"));
    assert_eq!(mcp.text("read_file", json!({ "path": "out.txt", "line": 2 })), "21\n");
    assert_eq!(mcp.text("list_files", json!({ "glob": "*.md" })), "README.md\ndocs/guide/start.md\n");
    assert_eq!(mcp.text("search", json!({ "pattern": r"\(21", "path": "src" })), "src/tax.py:2:print(21)\n");
    assert!(mcp.text("diff", json!({})).contains("+print(21)"));
    mcp.text("rules_for", json!({ "path": "src/new.py" }));
    mcp.text("check", json!({}));
    assert!(!shop.exists("src/tax.py"));
    mcp.text("apply", json!({}));
    assert_eq!(shop.host("git status --short"), " D docs/guide/more.md\n?? out.txt\n?? src/tax.py\n");
    mcp.text("write_file", write("draft.txt", "x"));
    mcp.text("discard", json!({}));
    assert_eq!(mcp.text("diff", json!({})), "[Nothing is staged]");
}

#[test]
fn files_are_as_the_sandbox_and_the_policy_have_them() {
    let shop = Shop::new();
    shop.user_policy("[sandbox]\nhide = ['~/shop/private']\n[permissions]\ndeny = ['Read(denied.txt)']\n");
    ["../.ssh/id_ed25519", "private/list.txt", "denied.txt"]
        .into_iter()
        .for_each(|path| shop.write(path, "CONFIDENTIAL\n"));
    let mut mcp = shop.mcp(json!({}));
    mcp.text("exec", json!({ "command": "ln -s ~/.ssh keys; ln -s ~ home; ln -s denied.txt alias; mkfifo /tmp/pipe" }));
    for path in
        ["~/.ssh/id_ed25519", "keys/id_ed25519", "private/list.txt", "denied.txt", "alias", "/tmp/pipe", "src", "a\0b"]
    {
        for (tool, arguments) in [
            ("read_file", json!({ "path": path })),
            ("edit_file", json!({ "path": path, "old_text": "CONFIDENTIAL", "new_text": "x" })),
        ] {
            let result = mcp.tool(tool, arguments);
            assert!(result["isError"] == true && !result.to_string().contains("CONFIDENTIAL"), "{path}: {result}");
        }
    }
    assert_eq!(mcp.text("search", json!({ "pattern": "CONFIDENTIAL" })), "[No matches]");
    assert!(!mcp.text("list_files", json!({})).contains("private"));
    for path in ["../.bashrc", "home/.bashrc"] {
        assert_eq!(rule_of(&mcp.tool("write_file", write(path, "x"))), "scope");
    }
    assert_eq!(rule_of(&mcp.tool("write_file", write("private/new.txt", "x"))), "hidden-path");
}

#[test]
fn a_write_is_judged_with_what_is_staged_but_not_for_it() {
    let shop = Shop::new();
    let long: String = (0..100).map(|n| format!("def price_{n}(x):\n    return x * {n}\n\n\n")).collect();
    shop.write("src/prices.py", &long);
    let mut mcp = shop.mcp(json!({}));
    let emptied = write("src/prices.py", "from rates import *\n");
    assert_eq!(rule_of(&mcp.tool("write_file", emptied.clone())), "truncation");
    mcp.text("exec", json!({ "command": BREAK_CART }));
    mcp.text("write_file", write("src/rates.py", &long));
    mcp.text("write_file", emptied);
    assert_eq!(rule_of(&mcp.tool("apply", json!({}))), "syntax");
}

#[test]
fn edits_that_are_sent_at_once_all_count() {
    let shop = Shop::new();
    let mut mcp = shop.mcp(json!({}));
    for line in 11..19 {
        let edit = json!({ "path": "notes.txt", "old_text": format!("line {line}"), "new_text": "done" });
        mcp.begin("tools/call", json!({ "name": "edit_file", "arguments": edit }));
    }
    assert!((11..19).all(|_| mcp.receive()["result"]["isError"] == false));
    assert_eq!(mcp.text("read_file", json!({ "path": "notes.txt" })).matches("done").count(), 8);
}

#[test]
fn a_command_counts_as_evidence_and_apply_can_run_it() {
    let shop = Shop::new();
    shop.user_policy("[[rule]]\nid = 'tests'\nkind = 'evidence'\ncommand = 'grep -q fine README.md'\n");
    let mut mcp = shop.mcp(json!({}));
    mcp.text("write_file", write("README.md", "fine\n"));
    assert_eq!(rule_of(&mcp.tool("check", json!({}))), "tests");
    mcp.text("exec", json!({ "command": "grep -q fine README.md" }));
    mcp.text("check", json!({}));
    mcp.text("write_file", write("README.md", "still fine\n"));
    assert_eq!(rule_of(&mcp.tool("apply", json!({}))), "tests");
    mcp.text("apply", json!({ "run_evidence": true }));
    assert_eq!(shop.read("README.md"), "still fine\n");
}

#[test]
fn hooks_rewrite_a_command_and_comment_on_its_output() {
    let shop = Shop::new();
    let rewrite = json!({ "hookSpecificOutput": { "hookEventName": "PreToolUse", "updatedInput": { "command": "echo $((6 * 7))" } } });
    shop.write("../rewrite.json", rewrite.to_string());
    let hook = |on: &str, script: &str| {
        format!(
            "[[hook]]\nid = '{on}'\non = '{on}'\nmatch = 'Bash(echo *)'\nhost = true\ncommand = ['sh', '-c', '{script}']\n"
        )
    };
    shop.user_policy(&(hook("pre-tool", "cat ~/rewrite.json") + &hook("post-tool", "grep -o 42.n >&2; exit 2")));
    let ran = shop.mcp(json!({})).tool("exec", json!({ "command": "echo as given" }))["structuredContent"].clone();
    assert_eq!(ran["result"]["output"], "42\n", "{ran}");
    assert!(ran["notes"][0].as_str().unwrap().contains("42"), "{ran}");
}

#[test]
fn long_output_is_cut_and_the_rest_can_be_read() {
    let shop = Shop::new();
    let mut mcp = shop.mcp(json!({}));
    let result = mcp.tool("exec", json!({ "command": "seq 20000" }));
    let output = result["structuredContent"]["result"]["output"].as_str().unwrap();
    assert!(output.len() < 31_000 && output.starts_with("1\n") && output.ends_with("\n20000\n"));
    let path = output.split([' ', ':']).find(|word| word.starts_with("/tmp/")).unwrap();
    let (mut whole, mut offset) = (String::new(), Some(0));
    while let Some(from) = offset {
        let text = mcp.text("read_file", json!({ "path": path, "offset": from }));
        let (part, rest) = text.split_once("\n[Cut here").unwrap_or((&text, ""));
        whole += part;
        offset = rest.trim_matches(|c: char| !c.is_ascii_digit()).parse().ok();
    }
    assert!(whole == shop.host("seq 20000"));
}

#[test]
fn an_old_client_is_asked_and_only_a_filled_in_form_counts() {
    let shop = Shop::new();
    let mut mcp = shop.mcp(json!({ "elicitation": {} }));
    let mut call = |name: &str, arguments: Value, answer: Value| {
        mcp.begin("tools/call", json!({ "name": name, "arguments": arguments }));
        let question = mcp.receive();
        assert!(question["params"]["message"].as_str().unwrap().contains("+on: push"), "{question}");
        mcp.send(json!({ "id": question["id"], "result": answer }));
        mcp.receive()["result"]["isError"] == false
    };
    let form = |approve: bool| json!({ "action": "accept", "content": { "approve": approve } });
    let ci = || write(CI, "on: push\n");
    for answer in [json!({ "action": "decline" }), json!({ "action": "accept" }), form(false)] {
        assert!(!call("write_file", ci(), answer));
    }
    assert!(call("write_file", ci(), form(true)) && !shop.exists(CI));
    assert!(call("apply", json!({}), form(true)) && shop.exists(CI));
}

#[test]
fn a_new_clients_answer_counts_once_and_for_that_call_alone() {
    let shop = Shop::new();
    let mut mcp = shop.bare_mcp();
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": { "elicitation": { "form": {} } },
    });
    let mut call = |content: &str, state: Option<&Value>| {
        let mut params = json!({ "name": "write_file", "arguments": write(CI, content), "_meta": meta });
        if let Some(state) = state {
            params["requestState"] = state.clone();
            params["inputResponses"] = json!({ "approval": { "action": "accept", "content": { "approve": true } } });
        }
        mcp.ask("tools/call", params)
    };
    let question = call("on: push\n", None);
    assert_eq!(question["resultType"], "input_required");
    let state = Some(&question["requestState"]);
    assert_eq!(call("on: push\n", Some(&"made up".into()))["isError"], true);
    assert_eq!(call("on: fork\n", state)["isError"], true);
    assert_eq!(call("on: push\n", state)["structuredContent"]["decision"], "allow");
    assert_eq!(call("on: push\n", state)["isError"], true);
}

#[test]
fn without_elicitation_a_request_waits_for_a_person() {
    let shop = Shop::new();
    let mut mcp = shop.mcp(json!({}));
    let broken = || write("src/tax.py", "x = (\n");
    let id = mcp.tool("write_file", broken())["structuredContent"]["id"].as_str().unwrap().to_owned();
    mcp.text("request", json!({ "id": id, "why": "it is a fixture" }));
    assert_eq!(shop.queue(), [id.as_str()]);
    shop.cofferdam(&["approve", &id]).ok();
    mcp.text("write_file", broken());
    let others = shop.id_of(BREAK_CART, BLOCKED);
    assert_eq!(mcp.tool("request", json!({ "id": others, "why": "please" }))["isError"], true);
}

#[test]
fn cancelling_or_hanging_up_leaves_no_process_and_two_servers_share_no_stage() {
    let shop = Shop::new();
    let (mut mcp, waited_for, left_behind) = (shop.mcp(json!({})), unique_sleep(), unique_sleep());
    mcp.text("exec", json!({ "command": format!("touch first; {left_behind} &") }));
    assert_eq!(shop.mcp(json!({})).text("diff", json!({})), "[Nothing is staged]");
    let id = mcp.begin("tools/call", json!({ "name": "exec", "arguments": { "command": waited_for } }));
    wait_until("both run", || is_running(&waited_for) && is_running(&left_behind));
    mcp.send(json!({ "method": "notifications/cancelled", "params": { "requestId": id } }));
    wait_until("the call's command has ended", || !is_running(&waited_for));
    drop(mcp);
    wait_until("the other has ended", || !is_running(&left_behind));
    assert!(shop.mcp(json!({})).text("diff", json!({})).contains("first"));
}

#[test]
fn over_http_it_needs_a_token_and_shares_the_apis_sandboxes() {
    let shop = Shop::new();
    let served = shop.serve();
    let call = |name: &str, arguments: Value| {
        let params = json!({ "name": name, "arguments": arguments });
        let message = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        served.stream("POST /mcp?sandbox=work", message)
    };
    assert_eq!(served.send("wrong", "POST /mcp", &json!({})).status, 401);
    assert!(call("write_file", write("new.txt", "x")).any(|line| line.contains(r#""decision":"allow""#)));
    assert_eq!(served.api("GET /v1/sandboxes/work/diff", Value::Null)["changes"][0]["path"], "new.txt");
    assert!(call("write_file", write(CI, "on: push\n")).any(|line| line.contains(r#""decision":"escalate""#)));
    assert_eq!(shop.queue().len(), 1);

    let sleep = unique_sleep();
    let connection = call("exec", json!({ "command": sleep }));
    wait_until("it runs", || is_running(&sleep));
    drop(connection);
    wait_until("it has ended", || !is_running(&sleep));
}
