//! The promises hold on every way in. The other files test each in depth, on the command line.

use serde_json::{Value, json};

use crate::hooks::Hooked;
use crate::review::{CI, edit_ci};
use crate::support::*;

const COMMAND: &str = "sh ~/script.sh";
const AGENT_EDIT: &str = "sed -i 's/^line 2$/agent/' notes.txt";

#[derive(Clone, Copy, Debug)]
enum Way {
    Transaction,
    Stage,
    Harness(&'static str),
    Mcp,
    Http,
    /// Lands on a branch, so it can't meet an edit of the user's.
    Task,
}

const WAYS: [Way; 8] = [
    Way::Transaction,
    Way::Stage,
    Way::Harness("claude-code"),
    Way::Harness("codex"),
    Way::Harness("gemini"),
    Way::Mcp,
    Way::Http,
    Way::Task,
];

impl Way {
    fn agent(self) -> Hooked {
        Hooked::new(if let Self::Harness(name) = self { name } else { "claude-code" })
    }

    /// Runs `script` and tries to land its work, after `prelude` has run on the host. Returns all that the agent is told.
    fn attempt(self, agent: &Hooked, prelude: &str, script: &str) -> String {
        let shop = &agent.shop;
        shop.write("../script.sh", script);
        let mut mcp = matches!(self, Self::Mcp).then(|| shop.mcp(json!({})));
        let served = matches!(self, Self::Http).then(|| shop.serve());
        served.iter().for_each(|served| drop(served.api("POST /v1/sandboxes", json!({ "name": "a" }))));
        shop.host(prelude);
        let command = json!({ "command": COMMAND });
        match (self, &mut mcp, &served) {
            (_, Some(mcp), _) => format!("{} {}", mcp.tool("exec", command), mcp.tool("apply", json!({}))),
            (_, _, Some(served)) => {
                let output: String = served.stream("POST /v1/sandboxes/a/exec", command).collect();
                output + &served.send(&served.agent_token, "POST /v1/sandboxes/a/apply", &json!({})).body
            }
            (Self::Stage, ..) => format!("{:?}{:?}", shop.stage(COMMAND), shop.cofferdam(&["apply"])),
            (Self::Harness(_), ..) => format!("{:?}", agent.run(COMMAND)),
            (Self::Task, ..) => format!("{:?}", shop.fix(COMMAND, &["--attempts", "1"])),
            _ => format!("{:?}", shop.transact(COMMAND)),
        }
    }
}

fn everything(shop: &Shop) -> String {
    format!("{:#?}{}", shop.tree(), shop.host("git for-each-ref; git config --local --list; ls .git/hooks"))
}

/// Returns what the agent is told.
#[track_caller]
fn assert_nothing_lands(way: Way, agent: &Hooked, prelude: &str, script: &str, cause: &str) -> String {
    let before = everything(&agent.shop);
    let told = way.attempt(agent, prelude, script);
    assert!(told.contains(cause), "{way:?}: {told}");
    assert_eq!(everything(&agent.shop), before, "{way:?}");
    told
}

#[test]
fn nothing_lands_unjudged_or_in_part() {
    for way in WAYS {
        assert_nothing_lands(
            way,
            &way.agent(),
            "",
            &format!("echo fine > fine.txt; git tag v1; {BREAK_CART}"),
            "syntax",
        );
    }
}

#[test]
fn an_edit_made_during_the_command_is_merged_or_stops_the_landing() {
    for way in WAYS.into_iter().filter(|way| !matches!(way, Way::Task)) {
        for (line, expected, has_landed) in [(39, "agent\nuser\n", true), (2, "user\n", false)] {
            let (agent, sleep) = (way.agent(), unique_sleep());
            let script =
                format!("{AGENT_EDIT}; touch also; {sleep} & until [ -e go.log ]; do sleep 0.05; done; kill $!; wait");
            let told = std::thread::scope(|scope| {
                scope.spawn(|| {
                    wait_until("the command has made its edit", || is_running(&sleep));
                    agent.shop.host(&format!("sed -i 's/^line {line}$/user/' notes.txt; touch go.log"));
                });
                way.attempt(&agent, "", &script)
            });
            assert_eq!(agent.shop.host("grep -v line notes.txt"), expected, "{way:?}: {told}");
            assert_eq!(agent.shop.exists("also"), has_landed, "{way:?}: {told}");
            assert!(has_landed || told.contains("merge-conflict"), "{way:?}: {told}");
        }
    }
}

#[test]
fn a_broken_policy_runs_nothing() {
    let prelude = "mkdir -p ~/.config/cofferdam; printf '[sandbox]\\nhdie = []' > ~/.config/cofferdam/policy.toml";
    for way in WAYS {
        let told = assert_nothing_lands(way, &way.agent(), prelude, "echo it has run | tee new.txt", "hdie");
        assert!(!told.contains("it has run"), "{way:?}");
    }
}

#[test]
fn an_agent_cannot_rule_for_itself() {
    for way in WAYS {
        let agent = way.agent();
        let shop = &agent.shop;
        shop.write("cofferdam.toml", "[network]\nallow = ['project.test']\n");
        shop.commit_all();
        shop.transact("echo landed > landed.txt").ok();
        let held = shop.id_of(&edit_ci("push"), HELD);
        let verbs = [&format!("approve {held}"), "trust --yes", "network allow agent.test", "undo"];
        let script: String = verbs.iter().map(|verb| format!("cofferdam {verb} >/dev/null 2>&1\n")).collect();
        assert_nothing_lands(way, &agent, "", &(script + BREAK_CART), "syntax");
        assert!(shop.queue().contains(&held) && !shop.exists(CI), "{way:?}");
        let hosts: Value = shop.cofferdam(&["network", "list", "--json"]).json();
        assert_eq!(hosts["allow"], json!([]), "{way:?}: {hosts}");
    }
}

#[test]
fn the_host_runs_and_follows_nothing_from_the_stage_and_repeats_no_secret() {
    for way in WAYS {
        let (agent, token) = (way.agent(), fake_token());
        let shop = &agent.shop;
        shop.write("../.ssh/id", "PRIVATE WORDS\n");
        let script = format!(
            "ln -s ~/.ssh/id link; echo 'TOKEN = \"{token}\"' > src/keys.py; echo '* filter=x' > .gitattributes
             for key in core.fsmonitor filter.x.clean diff.external; do git config $key 'touch ~/ran'; done"
        );
        let told = assert_nothing_lands(way, &agent, "", &script, "secrets") + &shop.cofferdam(&["log", "--json"]).ok();
        assert!(!told.contains(&token) && !told.contains("PRIVATE WORDS") && !shop.exists("../ran"), "{way:?}");
    }
}
