//! The examples that show what cofferdam reads or prints.

use serde_json::Value;

use crate::pages::{ID, blocks, only};
use crate::reader::furnish;
use crate::support::{BLOCKED, BREAK_CART, Shop};
use crate::task_support::{EVIDENCE, FIX};

#[test]
fn every_policy_loads() {
    let shop = Shop::new();
    for policy in blocks("toml") {
        shop.user_policy(&policy);
        let done = shop.cofferdam(&["rules", "list"]);
        assert_eq!(done.status, 0, "{policy}{done:?}");
    }
}

#[test]
fn every_transcript_is_what_is_printed() {
    let without_ids = |text: &str| -> String {
        let is_id = |word: &str| word.len() == ID.len() && word.chars().all(|it| it.is_ascii_alphanumeric());
        text.split(['(', ')']).map(|part| if is_id(part) { ID } else { part }).collect()
    };
    for transcript in blocks("console") {
        let mut shop = Shop::new();
        furnish(&mut shop);
        for step in format!("\n{transcript}").split("\n$ ").skip(1) {
            let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
            let done = shop.shell(&format!("exec 2>&1; {command}"));
            assert!(
                without_ids(&done.stdout).starts_with(&without_ids(shown.trim_end())),
                "{command}\n{}",
                done.stdout
            );
            assert!(done.status == 0 || !shown.trim().is_empty(), "{command}\n{}", done.stdout);
        }
    }
}

#[test]
fn the_policy_error() {
    let shop = Shop::new();
    shop.write("cofferdam.toml", "[sandbox]\nhdie = [\"~/customers\"]\n");
    shop.cofferdam(&["check"]).says(&only("text", "hdie").replace("/home/ada", shop.home.to_str().unwrap()));
}

#[test]
fn the_verdict() {
    let shown: Value = serde_json::from_str(&only("json", "still_required")).unwrap();
    let real = Shop::new().report(&["--apply"], BREAK_CART, BLOCKED);
    assert_is_like(&shown, &real);
    assert_eq!(shown["findings"], real["findings"]);
}

#[test]
fn the_tasks_record() {
    let shop = Shop::new();
    shop.write("cofferdam.toml", EVIDENCE);
    shop.write("check.sh", "false\n");
    shop.commit_all();
    let shown: Value = serde_json::from_str(&only("json", "is_transient")).unwrap();
    let real = shop.task("show", &shop.fix(&format!("{FIX}; echo $RANDOM $$ >> notes.txt"), &[]).json()).json();
    assert_is_like(&shown, &real);
    for key in ["state", "title", "attempt", "failure"] {
        assert_eq!(shown[key], real[key]);
    }
}

/// Each field that is shown is there, with a value of that type.
fn assert_is_like(shown: &Value, real: &Value) {
    assert_eq!(std::mem::discriminant(shown), std::mem::discriminant(real), "{shown} is shown for {real}");
    for (key, field) in shown.as_object().into_iter().flatten() {
        assert_is_like(field, real.get(key).unwrap_or_else(|| panic!("no `{key}` in {real}")));
    }
    shown.get(0).into_iter().for_each(|first| assert_is_like(first, &real[0]));
}
