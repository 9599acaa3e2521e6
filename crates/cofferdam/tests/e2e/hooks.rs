//! `hook`, given each harness's payloads, and the shell that commands are handed to.

use serde_json::{Value, json};

use crate::support::{BLOCKED, BREAK_CART, CART, Done, HELD, Shop, program};

const HARNESSES: [&str; 4] = ["claude-code", "codex", "openhands", "gemini"];

pub struct Hooked {
    pub shop: Shop,
    harness: &'static str,
}

impl Hooked {
    pub fn new(harness: &'static str) -> Self {
        Self { shop: Shop::new(), harness }
    }

    fn send_text(&self, text: &str) -> Done {
        self.shop.write("../payload.json", text);
        self.shop.shell(&format!("cofferdam hook {} < ../payload.json", self.harness))
    }

    /// `event` is Claude Code's name for it.
    pub fn send(&self, event: &str, mut fields: Value) -> Done {
        let event = match (self.harness, event) {
            ("gemini", "PreToolUse") => "BeforeTool",
            ("gemini", "PostToolUse") => "AfterTool",
            ("gemini", "UserPromptSubmit") => "BeforeAgent",
            ("gemini", "Stop") => "AfterAgent",
            _ => event,
        };
        let (event_key, folder_key) =
            if self.harness == "openhands" { ("event_type", "working_dir") } else { ("hook_event_name", "cwd") };
        for (key, value) in
            [(event_key, json!(event)), (folder_key, json!(self.shop.repo)), ("session_id", json!("s1"))]
        {
            fields.as_object_mut().unwrap().entry(key).or_insert(value);
        }
        self.send_text(&fields.to_string())
    }

    fn call(&self, tool: &str, input: Value) -> Done {
        self.send("PreToolUse", json!({ "tool_name": tool, "tool_input": input }))
    }

    fn shell_tool(&self) -> &'static str {
        match self.harness {
            "openhands" => "terminal",
            "gemini" => "run_shell_command",
            _ => "Bash",
        }
    }

    pub fn shell(&self, command: &str) -> Done {
        self.call(self.shell_tool(), json!({ "command": command }))
    }

    fn edit_cart(&self, old: &str, new: &str) -> Done {
        let path = self.shop.path("src/cart.py");
        match self.harness {
            "codex" => self.patch(&format!("*** Update File: src/cart.py\n@@\n-{old}\n+{new}\n")),
            "openhands" => self
                .call("file_editor", json!({ "command": "str_replace", "path": path, "old_str": old, "new_str": new })),
            "gemini" => {
                self.call("replace", json!({ "file_path": "src/cart.py", "old_string": old, "new_string": new }))
            }
            _ => self.call("Edit", json!({ "file_path": path, "old_string": old, "new_string": new })),
        }
    }

    fn patch(&self, body: &str) -> Done {
        self.call("apply_patch", json!({ "command": format!("*** Begin Patch\n{body}*** End Patch") }))
    }

    /// The reason, if the reply is a denial in this harness's dialect and no other.
    #[track_caller]
    pub fn denial(&self, done: Done) -> String {
        let reply = done.ends_with(0).json();
        let reason = reply["reason"].as_str().or(reply["hookSpecificOutput"]["permissionDecisionReason"].as_str());
        let expected = match self.harness {
            "openhands" | "gemini" => json!({ "decision": "deny", "reason": reason }),
            _ => json!({ "hookSpecificOutput":
                { "hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason } }),
        };
        assert_eq!(reply, expected);
        reason.unwrap().to_owned()
    }

    /// Runs a command as the harness would after its hook.
    pub fn run(&self, command: &str) -> Done {
        if self.harness != "claude-code" {
            let answer = self.shell(command);
            let reply = &serde_json::from_str::<Value>(&answer.stdout).unwrap_or_default()["hookSpecificOutput"];
            let rewritten = reply.get("updatedInput").unwrap_or(&reply["tool_input"])["command"].as_str();
            return rewritten.map_or(answer, |command| self.shop.shell(command));
        }
        let (quoted, record) = (command.replace('\'', r"'\''"), self.shop.path("../claude-1-cwd"));
        let script = format!("true && eval '{quoted}' < /dev/null && pwd -P >| {}", record.display());
        Done::of(self.shop.command(program()).env("CLAUDE_CODE_SHELL_PREFIX", program()).arg(script))
    }
}

impl Drop for Hooked {
    fn drop(&mut self) {
        self.shop.cofferdam(&["sandbox", "remove", "--sandbox", "agent"]);
    }
}

pub fn id_in(message: &str) -> &str {
    message.split(['(', ')']).nth(1).unwrap()
}

#[test]
fn an_edit_is_judged_as_the_whole_file_and_no_objection_prints_nothing() {
    for agent in HARNESSES.map(Hooked::new) {
        assert_eq!(agent.edit_cart("def total(items):", "def total(items, tax):").ok(), "");
        assert!(
            agent.denial(agent.edit_cart("def total(items):", "def total(items:")).contains("[syntax] src/cart.py:1")
        );
        assert!(agent.denial(agent.edit_cart("def absent():", "pass")).contains("cannot judge this edit"));
    }
}

#[test]
fn a_patch_is_one_change_and_its_deletions_count() {
    let agent = Hooked::new("codex");
    agent.shop.write(".github/workflows/ci.yml", "on: push\n");
    assert_eq!(agent.patch("*** Delete File: README.md\n*** Add File: a/b.py\n+B = 1\n").ok(), "");
    assert!(agent.denial(agent.patch("*** Delete File: .github/workflows/ci.yml\n")).contains("protected-paths"));
    let moved_out = "*** Update File: README.md\n*** Move to: /opt/README.md\n-# Shop\n+# Out\n";
    assert!(agent.denial(agent.patch(moved_out)).contains("outside the workspace"));
}

#[test]
fn only_claude_code_is_asked_and_the_others_are_denied_with_the_id() {
    for agent in HARNESSES.map(Hooked::new) {
        agent.shop.user_policy("[permissions]\nask = ['Bash(make ship *)']");
        if agent.harness == "claude-code" {
            assert_eq!(agent.shell("make ship").json()["hookSpecificOutput"]["permissionDecision"], "ask");
        } else {
            assert_eq!(id_in(&agent.denial(agent.shell("make ship"))).len(), 8);
        }
    }
}

#[test]
fn what_cannot_be_read_or_judged_is_refused_but_never_traps_a_stop() {
    for agent in HARNESSES.map(Hooked::new) {
        for garbage in ["", "[]", "{}", r#"{"hook_event_name": "PreToolUse", "tool_inp"#] {
            assert_eq!(agent.send_text(garbage).ends_with(2).says("unreadable").stdout, "");
        }
        agent.call(agent.shell_tool(), json!({ "command": 7 })).ends_with(2).says("`command`");
        agent.shop.user_policy("min_version = '99.0.0'\nnew_key = 1");
        agent.shell("ls").ends_with(2).says("99.0.0");
        assert_eq!(agent.send("Stop", json!({})).ok(), "");
    }
}

#[test]
fn a_trial_period_stops_nothing_but_approving_oneself() {
    let agent = Hooked::new("claude-code");
    agent.shop.user_policy("enforcement = 'observe'");
    agent.send("SessionStart", json!({})).says("trial period");
    assert_eq!(agent.edit_cart("items):", "items:").ok() + &agent.shell("git push --force origin main").ok(), "");
    agent.denial(agent.shell("cofferdam trust --yes"));
    agent.run(BREAK_CART).ok();
    assert_ne!(agent.shop.read("src/cart.py"), CART);
}

#[test]
fn a_prompt_counts_in_its_own_session_and_a_tasks_output_does_not() {
    let agent = Hooked::new("claude-code");
    agent.shop.host("git remote add origin https://git.example.test/shop.git; git switch -qc work");
    let (push, prompt) = ("git push --force origin work", "Force-push this branch.");
    agent.send("UserPromptSubmit", json!({ "prompt": prompt, "session_id": "other" })).ok();
    agent.send("UserPromptSubmit", json!({ "prompt": format!("<task-notification>\n{prompt}") })).ok();
    assert_ne!(agent.shell(push).ok(), "");
    agent.send("UserPromptSubmit", json!({ "prompt": prompt })).ok();
    assert_eq!(agent.shell(push).ok(), "");
}

#[test]
fn a_session_stays_with_its_workspace_wherever_the_agent_goes() {
    let agent = Hooked::new("codex");
    agent.send("SessionStart", json!({ "source": "startup" })).says("governs");
    let call = json!({ "cwd": agent.shop.home, "tool_name": "Bash", "tool_input": { "command": "touch made" } });
    let reply = agent.send("PreToolUse", call).json();
    let command = reply["hookSpecificOutput"]["updatedInput"]["command"].as_str().unwrap();
    agent.shop.shell(&format!("cd ..; {command}")).says("Read-only");
    assert!(!agent.shop.exists("../made"));
}

#[test]
fn claude_code_may_write_its_plans_but_not_its_settings() {
    let agent = Hooked::new("claude-code");
    agent.shop.user_policy("[sandbox]\nhide = ['~/.claude']");
    let write = |path| agent.call("Write", json!({ "file_path": agent.shop.path(path), "content": "{}" }));
    assert_eq!(write("../.claude/plans/cart.md").ok(), "");
    for path in ["../.claude/settings.json", "../.claude/plans/../CLAUDE.md"] {
        agent.denial(write(path));
    }
}

#[test]
fn a_post_tool_note_reaches_the_model() {
    let agent = Hooked::new("gemini");
    let note = r#"{"hookSpecificOutput": {"hookEventName": "PostToolUse", "additionalContext": "mind the lint"}}"#;
    agent.shop.user_policy(&format!("[[hook]]\nid = 'n'\non = 'post-tool'\nhost = true\ncommand = ['echo', '{note}']"));
    let reply =
        agent.send("PostToolUse", json!({ "tool_name": "run_shell_command", "tool_input": { "command": "ls" } }));
    assert!(reply.json()["hookSpecificOutput"]["additionalContext"].as_str().unwrap().contains("mind the lint"));
}

#[test]
fn a_blocked_command_can_be_seen_and_repaired_from_the_shell() {
    for agent in ["claude-code", "codex", "gemini"].map(Hooked::new) {
        let blocked =
            agent.run(&format!("echo kept > new.txt; {BREAK_CART}")).ends_with(BLOCKED).says("nothing landed");
        let id = id_in(&blocked.stderr);
        agent.run(&format!("cofferdam diff --id {id}")).says("+kept");
        assert!(!agent.shop.exists("new.txt"));
        agent.run(&format!("cofferdam run --amend {id} -- cd src && git checkout -q cart.py")).ok();
        assert_eq!((agent.shop.read("new.txt"), agent.shop.read("src/cart.py")), ("kept\n".into(), CART.into()));
    }
}

#[test]
fn a_held_change_is_not_to_be_redone_and_the_shell_cannot_land_it() {
    let agent = Hooked::new("claude-code");
    let held = agent.run("echo '# mine' > cofferdam.toml").ends_with(HELD).says("don't redo it");
    assert_ne!(agent.run(&format!("cofferdam apply --id {}", id_in(&held.stderr))).status, 0);
    assert!(!agent.shop.exists("cofferdam.toml"));
}

#[test]
fn the_folder_carries_over_and_a_listed_command_runs_on_the_host() {
    let agent = Hooked::new("claude-code");
    agent.run("mkdir new && cd new").ok();
    assert_eq!(agent.shop.read("../claude-1-cwd").trim_end(), agent.shop.path("new").to_str().unwrap());
    agent.shop.user_policy("[sandbox]\nunsandboxed = ['Bash(touch *)']");
    agent.run("touch ../on-host").ok();
    assert!(agent.shop.exists("../on-host"));
    agent.shop.user_policy("[sandbox]\nunsandboxed = ['Bash(git push *)']");
    agent.run("git push --receive-pack=true").ends_with(BLOCKED).says("can name a program");
}

#[test]
fn an_agent_earns_evidence_from_its_shell_the_way_that_a_block_says() {
    let agent = Hooked::new("claude-code");
    let regression = "kind = 'regression-test'\npaths = ['src/**']\ntests = ['tests/**']\ncommand = 'sh tests/t.sh'";
    let evidence = "kind = 'evidence'\ncommand = 'test -s README.md'";
    agent.shop.write("cofferdam.toml", format!("[[rule]]\nid = 'r'\n{regression}\n[[rule]]\nid = 'e'\n{evidence}\n"));
    agent.shop.host("git add -A; git commit -qm policy; git switch -qc work; mkdir tests");
    agent.run("echo 'test -e src/fix.conf' > tests/t.sh; touch src/fix.conf; git add -A; git commit -qm fix").ok();
    let refusal = || agent.denial(agent.shell("gh pr create --fill"));
    assert!(refusal().contains("`test -s README.md` has not run"));
    agent.run("test -s README.md").ok();
    agent.run("sh tests/t.sh").ok();
    let refusal = refusal();
    assert!(!refusal.contains("[e]") && refusal.contains("cofferdam check --base TARGET --run-evidence"), "{refusal}");

    let earn = "cofferdam check --base main --run-evidence";
    assert_eq!(agent.shell(earn).ok(), "");
    agent.run(earn).ok();
    assert_eq!(agent.shell("gh pr create --fill").ok(), "");
    assert!(!agent.shop.cofferdam(&["sandbox", "list"]).ok().contains("default"));
}

#[test]
fn a_temporary_file_is_one_file_for_tools_and_commands_and_the_hosts_own_is_safe() {
    let (agent, folder) = (Hooked::new("claude-code"), tempfile::tempdir_in("/tmp").unwrap());
    let [ours, hosts] = ["ours", "hosts"].map(|name| folder.path().join(name).display().to_string());
    agent.shop.host(&format!("echo one > {ours}; echo private > {hosts}"));
    agent
        .send("PostToolUse", json!({ "tool_name": "Write", "tool_input": { "file_path": ours, "content": "one\n" } }))
        .ok();
    agent.run(&format!("test ! -e {hosts} && sed -i s/one/two/ {ours} && echo planted > {hosts}")).ok();
    for path in [&ours, &hosts] {
        agent.call("Read", json!({ "file_path": path })).ok();
    }
    assert_eq!(agent.shop.host(&format!("cat {ours} {hosts}")), "two\nprivate\n");
    agent.run(&format!("echo made > {ours}.new")).ok();
    let edit = json!({ "file_path": format!("{ours}.new"), "old_string": "made", "new_string": "edited" });
    assert_eq!(agent.call("Edit", edit).ok(), "");
}

#[test]
fn an_agent_is_given_only_ways_forward_that_it_can_take() {
    let agent = Hooked::new("claude-code");
    let killed = agent.run("echo x > half.txt; kill -9 $$").says("-- true");
    let offered = killed.stderr.split('`').find(|text| text.contains("--amend")).unwrap();
    agent.run(offered).ok();
    assert!(agent.shop.exists("half.txt"));
}

#[test]
fn rules_that_only_the_harness_can_apply_leave_the_command_as_it_is() {
    let codex = Hooked::new("codex");
    codex.shop.write("../.codex/rules/a.rules", "for name in NAMES:\n    prefix_rule([name], 'forbidden')\n");
    assert_eq!(codex.shell("ls").ok(), "");
    let gemini = Hooked::new("gemini");
    gemini.shop.write("../.gemini/settings.json", r#"{"tools": {"exclude": ["run_shell_command(make)"]}}"#);
    assert!(gemini.denial(gemini.shell("ls && make all")).contains("own Gemini CLI rule"));
    gemini.shop.write("../.gemini/settings.json", r#"{"tools": {"core": ["run_shell_command(ls)"]}}"#);
    assert_eq!(gemini.shell("ls").ok(), "");
}

#[test]
fn the_agent_is_held_back_once_for_what_its_work_still_needs() {
    let agent = Hooked::new("openhands");
    assert_eq!(agent.send("Stop", json!({})).ok() + &agent.shell(BREAK_CART).ok(), "");
    agent.shop.host(BREAK_CART);
    assert_eq!(agent.send("Stop", json!({})).says("[syntax] src/cart.py:1").json()["decision"], "deny");
    assert_eq!(agent.send("Stop", json!({})).ok(), "");
}

#[test]
fn the_agent_is_reminded_of_tests_until_they_have_passed_on_its_tree() {
    let (agent, test) = (Hooked::new("codex"), "grep -q Shop README.md");
    agent.shop.user_policy(&format!("[[rule]]\nid = 'tests'\nkind = 'evidence'\ncommand = '{test}'"));
    agent.run("echo one >> notes.txt").ok();
    agent.send("Stop", json!({})).says(&format!("`{test}` must pass"));
    agent.run("echo two >> notes.txt").ok();
    agent.run(test).ok();
    assert_eq!(agent.send("Stop", json!({})).ok(), "");
    agent.run("git switch -qc work; echo three >> notes.txt; git commit -qam notes").ok();
    agent.send("Stop", json!({})).says("must pass");
}

#[test]
fn a_reviewers_note_goes_with_an_answer_that_the_model_reads() {
    for agent in HARNESSES.map(Hooked::new) {
        let refusal = agent.denial(agent.edit_cart("def total(items):", "def total(items:"));
        agent.shop.cofferdam(&["reject", id_in(&refusal), "--note", "Keep the bracket"]).ok();
        assert!(!agent.shell("ls").ok().contains("Keep the bracket"));
        let call = json!({ "tool_name": agent.shell_tool(), "tool_input": { "command": "ls" } });
        let (after, at_stop) = (agent.send("PostToolUse", call), agent.send("Stop", json!({})));
        if agent.harness == "openhands" { at_stop } else { after }.says("Keep the bracket");
    }
}

#[test]
fn rules_for_a_path_go_by_the_shells_folder() {
    let agent = Hooked::new("codex");
    agent.shop.user_policy("[[rule]]\nid = 'frozen'\nkind = 'protected-paths'\npaths = ['src/**']");
    let reply = agent.shell("cofferdam rules for cart.py").json();
    let command = reply["hookSpecificOutput"]["updatedInput"]["command"].as_str().unwrap();
    agent.shop.shell(&format!("cd src; {command}")).says("frozen");
}
