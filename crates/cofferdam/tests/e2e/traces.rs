//! The log, blame, going back several landings, and forgetting.

use serde_json::Value;

use crate::review::{CI, edit_ci};
use crate::support::*;

const STATE: &str = "~/.local/state/cofferdam/workspaces/*";

impl Shop {
    fn log(&self, flags: &[&str]) -> Vec<Value> {
        let lines = self.cofferdam(&[&["log", "--json"], flags].concat()).ok();
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn logged_ids(&self, flags: &[&str]) -> Vec<String> {
        let mut ids: Vec<String> = self.log(flags).iter().map(|it| it["id"].as_str().unwrap().to_owned()).collect();
        ids.dedup();
        ids
    }

    fn age_the_store(&self) {
        self.host(&format!("touch -d '2 hours ago' {STATE}/store/*"));
    }
}

#[test]
fn the_log_is_filtered_and_shows_neither_secrets_nor_escapes() {
    let (shop, token) = (Shop::new(), fake_token());
    let landed = shop.id_of("echo more >> docs/guide/more.md # \x1b[2J \u{9b}", 0);
    let blocked = shop.id_of(&format!("echo token={token} > token.txt"), BLOCKED);
    let held = shop.id_of(&edit_ci("push"), HELD);
    shop.transact("cat README.md").ok();
    let (landed, blocked, held) = (landed.as_str(), blocked.as_str(), held.as_str());
    assert_eq!(shop.logged_ids(&["--since", "1h", "--session", "default"]), [landed, blocked, held]);
    assert_eq!(shop.logged_ids(&["--path", "docs"]), [landed]);
    assert_eq!(shop.logged_ids(&["--decision", "allow"]), [landed]);
    assert_eq!(shop.logged_ids(&["--rule", "secrets", "--decision", "block"]), [blocked]);
    assert_eq!(shop.logged_ids(&["-n", "1"]), [held]);
    assert!(shop.log(&["--until", "2020-01-01"]).is_empty() && shop.log(&["--session", "other"]).is_empty());
    for flags in [&["log"][..], &["log", "--json"]] {
        let shown = shop.cofferdam(flags).says("echo more").ok();
        assert!(!shown.contains(&token) && !shown.contains(['\x1b', '\u{9b}']), "{shown}");
    }
    shop.shell(&format!("cat {STATE}/ledger* | grep -c {token}")).ends_with(1);
}

#[test]
fn following_prints_each_new_entry() {
    let shop = Shop::new();
    let first = shop.id_of(BREAK_CART, BLOCKED);
    let mut follower = Underway::start(shop.command(program()).args(["log", "--follow"]));
    assert!(follower.line().contains(&first));
    let second = shop.id_of(&edit_ci("push"), HELD);
    assert!(follower.line().contains(&second));
}

#[test]
fn writers_at_once_lose_no_entry_and_a_killed_one_does_no_damage() {
    let shop = Shop::new();
    shop.host("echo more >> README.md; git diff > ../change.patch; git checkout -q .");
    let check = || Underway::start(shop.command(program()).args(["check", "--patch", "../change.patch"]));
    let writers: Vec<Underway> = std::iter::repeat_with(check).take(32).collect();
    writers.into_iter().for_each(|writer| drop(writer.finish().ok()));
    assert_eq!(shop.log(&[]).len(), 32);
    for step in 0..40 {
        let _doomed = check();
        std::thread::sleep(std::time::Duration::from_micros(500 * step));
    }
    shop.cofferdam(&["log", "--verify"]).says("sound").ok();
}

#[test]
fn verifying_names_an_entry_that_was_altered() {
    let shop = Shop::new();
    shop.id_of(BREAK_CART, BLOCKED);
    let edit =
        "import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); c.execute('UPDATE events SET at = 1'); c.commit()";
    shop.host(&format!("python3 -c \"{edit}\" {STATE}/ledger.sqlite3"));
    shop.cofferdam(&["log", "--verify"]).ends_with(2).says("entry 1 has been altered");
}

#[test]
fn blame_follows_a_line_through_edits_by_hand_and_a_rename() {
    let shop = Shop::new();
    shop.transact("echo first >> README.md").ok();
    shop.host("sed -i '1i By hand' README.md");
    shop.transact("echo second >> README.md").ok();
    shop.transact("mv README.md docs/front.md").ok();
    shop.shell("cd docs; cofferdam blame front.md:3").says("echo first").ok();
    shop.cofferdam(&["blame", "docs/front.md:4"]).says("echo second").ok();
    for line in ["docs/front.md:1", "docs/front.md:2"] {
        assert_eq!(shop.cofferdam(&["blame", line, "--json"]).json()["origin"], Value::Null);
    }
    shop.cofferdam(&["blame", "docs/front.md:5"]).ends_with(2).says("has 4 lines");
}

#[test]
fn undoing_to_a_landing_keeps_the_edits_made_between_and_after() {
    let shop = Shop::new();
    let first = shop.id_of("echo kept > kept.txt", 0);
    shop.transact("sed -i '1s/.*/agent/' notes.txt; mkdir new; touch new/file").ok();
    shop.host("sed -i '10s/.*/between/' notes.txt");
    shop.transact("sed -i '20s/.*/agent/' notes.txt; rm -r new README.md").ok();
    shop.host("sed -i '30s/.*/after/' notes.txt");
    shop.cofferdam(&["undo", "--to", &first]).ok();
    assert_eq!(shop.host("git status -s; git diff | grep '^+[a-z]'"), " M notes.txt\n?? kept.txt\n+between\n+after\n");
    shop.cofferdam(&["undo", "--to", &first]).ends_with(2).says("no landing to undo");
}

#[test]
fn undoing_to_a_landing_does_nothing_if_one_of_them_conflicts() {
    let shop = Shop::new();
    let first = shop.id_of("echo kept > kept.txt", 0);
    shop.transact("sed -i '1s/.*/agent/' notes.txt").ok();
    shop.host("sed -i '1s/.*/user/' notes.txt");
    shop.transact("echo more >> notes.txt").ok();
    let before = shop.tree();
    shop.cofferdam(&["undo", "--to", &first]).ends_with(1).says("merge-conflict");
    assert_eq!(shop.tree(), before);
}

#[test]
fn undoing_several_commits_keeps_what_the_user_added_but_never_drops_the_users_commit() {
    let shop = Shop::new();
    let first = shop.id_of("touch note.log", 0);
    shop.transact("echo one >> README.md; git commit -qm one README.md").ok();
    shop.host("echo mine > mine.txt; git add mine.txt");
    shop.transact("echo two >> README.md; git commit -qm two README.md").ok();
    shop.cofferdam(&["undo", "--to", &first]).ok();
    assert_eq!(shop.host("git log --format=%s; git status -s"), "start\nA  mine.txt\n");

    shop.transact("git commit -qm three").ok();
    shop.host("git commit -qm users --allow-empty");
    shop.transact("git commit -qm four --allow-empty").ok();
    shop.cofferdam(&["undo", "--to", &first]).ends_with(1);
}

#[test]
fn pruning_keeps_what_a_stage_an_escalation_or_an_undo_needs() {
    let shop = Shop::new();
    shop.stage("echo abandoned > draft.txt").ok();
    shop.cofferdam(&["discard"]).ok();
    shop.stage("echo staged >> docs/guide/more.md").ok();
    let held = shop.id_of(&edit_ci("push"), HELD);
    shop.transact("rm notes.txt").ok();
    shop.age_the_store();
    shop.cofferdam(&["log", "--prune"]).says("forgot 0 events").ok();
    shop.shell(&format!("grep -rx abandoned {STATE}/store")).ends_with(1);
    for args in [&["undo"][..], &["approve", &held], &["apply"]] {
        shop.cofferdam(args).ok();
    }
    assert!(shop.exists("notes.txt") && shop.exists(CI) && shop.read("docs/guide/more.md").contains("staged"));
}

#[test]
fn old_history_goes_and_a_kept_change_with_it_but_not_in_silence() {
    let shop = Shop::new();
    shop.transact("echo forgotten > old.txt").ok();
    let (blocked, held) = (shop.id_of(BREAK_CART, BLOCKED), shop.id_of(&edit_ci("push"), HELD));
    shop.user_policy("[ledger]\nretain = { age = '1ms', size = '1GiB' }\n");
    shop.age_the_store();
    assert_eq!(shop.cofferdam(&["log", "--prune", "--json"]).json()["expired"][0], blocked);
    shop.shell(&format!("grep -rx forgotten {STATE}/store")).ends_with(1);
    shop.cofferdam(&["log"]).says("expired").ok();
    shop.cofferdam(&["log", "--session", "default"]).says("expired").ok();
    shop.transact("true").says(&blocked).ok();
    shop.cofferdam(&["undo"]).ends_with(2);
    shop.cofferdam(&["approve", &held]).ok();
    shop.cofferdam(&["log", "--verify"]).ok();
}

#[test]
fn a_bound_on_size_takes_the_oldest_first() {
    let shop = Shop::new();
    let ids = ["old", "new"].map(|name| shop.id_of(&format!("head -c 1M /dev/urandom > {name}.log"), 0));
    let backdate = format!(
        "import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); \
         c.execute('UPDATE events SET at = at - 86400000 * (CASE id WHEN ? THEN 9 ELSE 1 END)', ['{}']); c.commit()",
        ids[0]
    );
    shop.host(&format!("python3 -c \"{backdate}\" {STATE}/ledger.sqlite3"));
    shop.user_policy("[ledger]\nretain = '1.5MiB'\n");
    shop.age_the_store();
    shop.cofferdam(&["log", "--prune"]).ok();
    shop.cofferdam(&["undo", &ids[0]]).ends_with(2);
    shop.cofferdam(&["undo", &ids[1]]).ok();
}

#[test]
fn a_folder_that_cannot_be_listed_stops_the_pruning() {
    let shop = Shop::new();
    shop.stage("echo staged > draft.txt").ok();
    shop.cofferdam(&["sandbox", "stop"]).ok();
    shop.age_the_store();
    shop.host(&format!("cd {STATE}; mv sandboxes aside; touch sandboxes"));
    shop.cofferdam(&["log", "--prune"]).ends_with(2).says("cannot list");
    shop.host(&format!("cd {STATE}; rm sandboxes; mv aside sandboxes; grep -rx staged store"));
}
