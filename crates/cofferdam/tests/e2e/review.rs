//! Escalations: who may land what, and what the agent hears of it.

use serde_json::json;

use crate::support::*;

pub fn edit_ci(event: &str) -> String {
    format!("mkdir -p .github/workflows; echo 'on: {event}' > .github/workflows/ci.yml")
}

pub const CI: &str = ".github/workflows/ci.yml";

impl Shop {
    /// The id of a transaction that ends with `status`.
    pub fn id_of(&self, script: &str, status: i32) -> String {
        self.report(&["--apply"], script, status)["id"].as_str().unwrap().to_owned()
    }

    fn refused(&self, args: &[&str]) -> String {
        self.cofferdam(&[args, &["--json"]].concat()).ends_with(3).json()["id"].as_str().unwrap().to_owned()
    }

    pub fn queue(&self) -> Vec<String> {
        let queue = self.cofferdam(&["review", "--json"]).ends_with(0).json();
        queue.as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap().to_owned()).collect()
    }
}

#[test]
fn an_approval_lands_that_change_once_and_can_be_undone() {
    let shop = Shop::new();
    let id = shop.id_of(&format!("{}; mkdir dist; touch dist/app.js", edit_ci("push")), HELD);
    let again = shop.refused(&["apply", "--id", &id]);
    assert_eq!(shop.queue(), [id.as_str()]);
    shop.cofferdam(&["review", &again])
        .says("protected-paths")
        .says("+on: push")
        .says("(exit 0)")
        .says("cofferdam approve");
    shop.cofferdam(&["approve", &id]).says("approved by").ok();
    assert_eq!((shop.read(CI).as_str(), shop.exists("dist/app.js"), shop.queue().len()), ("on: push\n", true, 0));
    shop.cofferdam(&["approve", &again]).ends_with(2).says("was approved by");
    shop.cofferdam(&["undo", &id]).ok();
    shop.id_of(&edit_ci("push"), HELD);
}

#[test]
fn an_approved_file_can_be_committed_and_pushed_while_the_tree_has_it() {
    let shop = Shop::new();
    shop.host("git init -q --bare ~/origin.git; git remote add origin ~/origin.git; git push -q origin main");
    shop.user_policy("git.remotes = ['origin']");
    shop.cofferdam(&["approve", &shop.id_of(&edit_ci("push"), HELD)]).ok();
    let commit = "git add -A; git commit -qm ci";
    shop.id_of(&format!("{}; {commit}; {}", edit_ci("other"), edit_ci("push")), HELD);
    let beside = format!("git switch -qc other; {}; {commit}; git switch -q main", edit_ci("other"));
    shop.id_of(&format!("{commit}; {beside}"), HELD);
    shop.transact(commit).ok();
    shop.transact("git push -q origin main:ci").ok();

    let id = shop.id_of(&edit_ci("regretted"), HELD);
    shop.host(&format!("cofferdam approve {id}; cofferdam undo {id}"));
    shop.id_of(&format!("{}; {commit}; {}", edit_ci("regretted"), edit_ci("push")), HELD);
}

#[test]
fn an_approved_key_does_not_take_the_users_own_into_a_commit() {
    let shop = Shop::new();
    shop.write("keys.py", format!("MINE = '{}'\n", fake_token()));
    shop.cofferdam(&["approve", &shop.id_of(&format!("echo 'TEST = \"{}\"' >> keys.py", fake_token()), BLOCKED)]).ok();
    shop.transact("git add -A; git commit -qm keys").ends_with(BLOCKED).says("[secrets]");
}

#[test]
fn what_is_staged_after_the_question_stays_staged() {
    let shop = Shop::new();
    shop.stage(&edit_ci("push")).ok();
    let asked = shop.refused(&["apply"]);
    shop.stage(&format!("{}; echo more >> README.md", edit_ci("later"))).ok();
    let later = shop.refused(&["check"]);
    shop.cofferdam(&["approve", &asked]).ok();
    assert_eq!((shop.read(CI), shop.read("README.md")), ("on: push\n".into(), "# Shop\n".into()));
    shop.cofferdam(&["diff"]).says("-on: push\n+on: later").says("+more");
    shop.cofferdam(&["approve", &later]).ok();
    assert_eq!((shop.read(CI), shop.read("README.md")), ("on: later\n".into(), "# Shop\nmore\n".into()));
}

#[test]
fn an_approved_commit_lands_without_the_one_made_after_it() {
    let shop = Shop::new();
    shop.stage(&format!("{}; git add -A; git commit -qm ci", edit_ci("push"))).ok();
    let asked = shop.refused(&["apply"]);
    shop.stage("echo more >> README.md; git commit -qam more").ok();
    shop.cofferdam(&["approve", &asked]).ok();
    assert_eq!(shop.host("git log --format=%s; git status --porcelain"), "ci\nstart\n");
    shop.cofferdam(&["apply"]).ok();
    assert_eq!(shop.host("git fsck --no-dangling; git log --format=%s; git status --porcelain"), "more\nci\nstart\n");
}

#[test]
fn what_was_taken_back_discarded_or_repaired_cannot_be_approved() {
    let shop = Shop::new();
    shop.stage(&edit_ci("push")).ok();
    let asked = shop.refused(&["apply"]);
    shop.stage("rm -r .github").ok();
    shop.cofferdam(&["approve", &asked]).ends_with(2).says("taken back");
    shop.cofferdam(&["discard"]).ok();
    shop.cofferdam(&["approve", &asked]).ends_with(2).says("no longer staged");

    let kept = shop.id_of(&format!("{}; touch new", edit_ci("push")), HELD);
    shop.run(&["--amend", &kept], "rm -r .github").ok();
    shop.cofferdam(&["approve", &kept]).ends_with(2).says("repaired");
    assert!(shop.queue().is_empty() && !shop.exists(".github"));
}

#[test]
fn an_approval_merges_with_the_users_edits_and_never_lands_over_them() {
    let shop = Shop::new();
    let id = shop.id_of(&format!("{}; sed -i '1s/.*/agent/' notes.txt", edit_ci("push")), HELD);
    shop.host("sed -i '1s/.*/user/' notes.txt");
    shop.cofferdam(&["approve", &id]).ends_with(1).says("merge-conflict");
    assert_eq!((shop.exists(CI), shop.queue()), (false, vec![id.clone()]));
    shop.host("git checkout -q notes.txt; echo user >> notes.txt");
    shop.cofferdam(&["approve", &id]).ok();
    assert!(shop.read("notes.txt").starts_with("agent\n") && shop.read("notes.txt").ends_with("user\n"));
}

#[test]
fn an_approval_lifts_no_finding_that_the_person_has_not_seen() {
    let shop = Shop::new();
    let id = shop.id_of(&format!("{}; echo more >> README.md", edit_ci("push")), HELD);
    shop.user_policy("[[rule]]\nid = 'front-page'\nkind = 'protected-paths'\npaths = ['README.md']\n");
    shop.cofferdam(&["approve", &id]).ends_with(3).says("front-page");
    assert!(!shop.exists(CI));
}

#[test]
fn an_approval_of_a_commit_to_a_branch_leaves_the_checkout_alone() {
    let shop = Shop::new();
    shop.stage(&edit_ci("push")).ok();
    shop.cofferdam(&["approve", &shop.refused(&["apply", "--branch", "ci"])]).ok();
    assert_eq!((shop.host(&format!("git show ci:{CI}")).as_str(), shop.exists(CI)), ("on: push\n", false));
}

#[test]
fn a_widened_approval_holds_for_its_rule_folder_and_session_alone() {
    let shop = Shop::new();
    shop.cofferdam(&["approve", &shop.id_of(&edit_ci("push"), HELD), "--widen=.github/workflows"]).ok();
    shop.transact("echo 'on: tag' > .github/workflows/release.yml").ok();
    shop.transact("echo 'on: [' > .github/workflows/broken.yml").ends_with(BLOCKED);
    shop.transact("echo '* @me' > .github/CODEOWNERS").ends_with(HELD);
    shop.run(&["--apply", "--sandbox", "other"], &edit_ci("other")).ends_with(HELD);
    shop.cofferdam(&["sandbox", "stop", "--sandbox", "other"]).ok();
}

#[test]
fn a_rejections_note_reaches_the_agent_once_and_comes_back_with_the_same_change() {
    let shop = Shop::new();
    let id = shop.id_of(&edit_ci("push"), HELD);
    shop.cofferdam(&["reject", &id, "--note", "Use the shared workflow"]).ok();
    shop.cofferdam(&["approve", &id]).ends_with(2).says("was rejected");
    shop.transact("true").says("Use the shared workflow");
    assert_eq!(shop.transact("true").stderr, "");
    shop.transact(&edit_ci("push")).ends_with(HELD).says("Use the shared workflow");
}

#[test]
fn a_request_turns_a_block_into_an_escalation_that_shows_no_secret_and_no_escape() {
    let (shop, token) = (Shop::new(), fake_token());
    let id = shop.id_of(&format!("echo token={token} > sample.txt; printf '\\033[2J' >> sample.txt"), BLOCKED);
    assert!(shop.queue().is_empty());
    shop.cofferdam(&["request", &id, "--why", " "]).ends_with(2);
    shop.cofferdam(&["request", &id, "--why", &format!("A sample\x1b[2J of {token}")]).ok();
    for args in [&["review"][..], &["review", &id], &["review", "--json"]] {
        let shown = shop.cofferdam(args).says("A sample").ok();
        assert!(!shown.contains(&token) && !shown.contains('\x1b'), "{shown}");
    }
    shop.stage(&format!("cofferdam approve {id}")).ends_with(2);
    shop.cofferdam(&["approve", &id]).ok();
    assert!(shop.read("sample.txt").contains(&token));
}

#[test]
fn reviewers_who_rule_at_once_get_one_outcome() {
    let shop = Shop::new();
    for round in 0..4 {
        let id = shop.id_of(&edit_ci(&format!("round{round}")), HELD);
        let mut verbs = ["approve", "reject", "approve", "reject"];
        verbs.rotate_left(round);
        let rivals = verbs.map(|verb| Underway::start(shop.command(program()).args([verb, &id])));
        let statuses = rivals.map(|rival| rival.finish().status);
        let winners: Vec<_> = verbs.iter().zip(statuses).filter(|(_, status)| *status == 0).collect();
        let has_landed = shop.exists(CI) && shop.read(CI).contains(&format!("round{round}"));
        assert_eq!(winners, [(if has_landed { &"approve" } else { &"reject" }, 0)]);
    }
}

#[test]
fn on_a_terminal_review_asks_about_each() {
    let shop = Shop::new();
    shop.id_of(&edit_ci("push"), HELD);
    shop.id_of("echo '* @me' > CODEOWNERS", HELD);
    shop.shell("printf 'a\\nr\\nAsk the team\\ny\\n' | PAGER= script -qec 'cofferdam review' /dev/null")
        .says("on: push")
        .ok();
    assert_eq!((shop.exists(CI), shop.exists("CODEOWNERS"), shop.queue().len()), (true, false, 0));
    shop.transact("true").says("Ask the team");
}

impl Shop {
    pub fn propose(&self, action: serde_json::Value) -> Done {
        self.write("../action.json", action.to_string());
        self.shell("cofferdam decide < ../action.json")
    }
}

#[test]
fn an_approved_command_passes_once_and_only_as_it_was_asked() {
    let shop = Shop::new();
    shop.user_policy("[permissions]\nask = ['Bash(make ship *)']\n");
    let propose = |command: &str, folder: &str| {
        shop.propose(json!({"kind": "shell", "command": command, "cwd": shop.path(folder)}))
    };
    let id = propose("make ship", "").ends_with(3).json()["id"].as_str().unwrap().to_owned();
    shop.cofferdam(&["approve", &id]).says("to pass once").ok();
    shop.cofferdam(&["explain", "make ship"]).ends_with(3);
    assert!(shop.queue().is_empty());
    propose("make ship -j2", "").ends_with(3);
    propose("make ship", "docs").ends_with(3);
    propose("make ship", "").ok();
    propose("make ship", "").ends_with(3);
}

#[test]
fn a_file_tools_edit_is_reviewed_and_blamed_with_its_session_and_prompt() {
    let shop = Shop::new();
    let edit = |session: &str| {
        shop.propose(
            json!({"kind": "write", "path": CI, "content": "on: push\n", "session": session, "prompt": "Set up CI"}),
        )
    };
    let id = edit("one").ends_with(3).json()["id"].as_str().unwrap().to_owned();
    let others = edit("two").ends_with(3).json()["id"].as_str().unwrap().to_owned();
    edit("one").ends_with(3);
    assert_eq!(shop.queue(), [id.as_str(), others.as_str()]);
    edit("two").ends_with(3);
    shop.cofferdam(&["review", &id]).says("+on: push").says("Set up CI");
    shop.cofferdam(&["approve", &id, "--widen", "--note", "Go ahead"]).ok();
    edit("one").says("Go ahead").ok();
    assert_eq!(shop.queue(), [others]);
    shop.write(CI, "on: push\n");
    shop.cofferdam(&["blame", &format!("{CI}:1")]).says("Set up CI").says("a file tool");
}

#[test]
fn a_wrapped_harness_asks_only_about_its_own_work() {
    let shop = Shop::new();
    let others = shop.propose(json!({"kind": "write", "path": CI, "content": "on: fork\n", "session": "one"}));
    let others = others.ends_with(3).json()["id"].as_str().unwrap().to_owned();
    shop.stage(&edit_ci("push")).ok();
    let own = shop.refused(&["check"]);
    shop.write("../bin/claude", "#!/bin/sh\nexec /run/cofferdam-desk/cofferdam request $1 --why please\n");
    shop.host("chmod +x ~/bin/claude");
    shop.cofferdam(&["run", "--", "claude", &others]).ends_with(2).says("nothing was refused under");
    shop.cofferdam(&["run", "--", "claude", &own]).ok();
}
