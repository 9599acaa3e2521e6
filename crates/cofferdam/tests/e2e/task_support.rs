//! Starting tasks, and looking at what came of them.
#![allow(dead_code, reason = "shared by test targets that each use a part of it")]

use serde_json::Value;

use crate::support::{Done, Shop, is_running};

pub const FIX: &str = "sed -i 's/sum(items)/sum(filter(None, items))/' src/cart.py";
pub const EVIDENCE: &str = "[[rule]]\nid = 'tests'\nkind = 'evidence'\ncommand = 'sh check.sh'\n";
pub const CHANGE_CI: &str = "mkdir -p .github/workflows; echo 'on: push' > .github/workflows/ci.yml";
/// Kills the worker that calls it, just after git has done what `$DIE_AFTER` names.
pub const FATAL_GIT: &str =
    "#!/bin/sh\n/usr/bin/git \"$@\" || exit\ncase \" $* \" in *\" $DIE_AFTER \"*) kill -9 $PPID;; esac\n";

impl Shop {
    pub fn fix(&self, agent: &str, flags: &[&str]) -> Done {
        if !self.exists("../bug.md") {
            self.write("../bug.md", "# total() crashes on None\n");
        }
        self.cofferdam(&[&["fix", "../bug.md", "--json", "--agent-command", agent], flags].concat())
    }

    pub fn task(&self, verb: &str, task: &Value) -> Done {
        self.cofferdam(&["task", verb, text(&task["id"]), "--json"])
    }

    pub fn commit_all(&self) {
        self.host("git add -A; git commit -qm more");
    }

    #[track_caller]
    pub fn assert_no_sandbox_is_left(&self) {
        assert_eq!(self.host("find ~/.local/state -name '*task-*' -print -prune"), "");
        assert!(!is_running(&format!("__keeper {} task-", self.repo.display())));
    }

    /// Both here and on the forge.
    #[track_caller]
    pub fn assert_only_branch(&self, task: &Value) {
        let only = format!("{} {}\n", text(&task["branch"]), text(&task["commit"]));
        for repository in [".", "../forge/origin.git"] {
            let list = "for-each-ref --format='%(refname:short) %(objectname)' refs/heads/cofferdam";
            assert_eq!(self.host(&format!("git -C {repository} {list}")), only);
        }
    }

    pub fn artefact(&self, task: &Value, name: &str) -> String {
        self.cofferdam(&["task", "show", text(&task["id"]), "--artefact", name]).ok()
    }

    pub fn changed_by(&self, task: &Value) -> String {
        self.host(&format!("git diff --name-status {0}~ {0}", text(&task["branch"])))
    }
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text"))
}

/// The texts of the events of one type.
pub fn told(shop: &Shop, task: &Value, word: &str) -> Vec<String> {
    let shown = shop.task("show", task).json();
    let events = shown["events"].as_array().unwrap().iter().filter(|event| event["type"] == word);
    events.map(|event| text(&event["text"]).to_owned()).collect()
}
