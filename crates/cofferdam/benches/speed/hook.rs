//! What a harness waits for before each tool call.

use std::fs::{self, File};
use std::process::Command;

use serde_json::json;

use crate::bench::{PROGRAM, Project, medians, report, time};

pub fn measure() {
    let project = Project::new(
        "for n in {1..50}; do printf 'def f%s(items):\\n    return sum(items)\\n\\n\\n' $n; done > cart.py",
    );
    let cart = project.root.join("cart.py");
    for (what, tool, input) in [
        ("a shell command", "Bash", json!({ "command": "git status && npm test 2>&1 | tail -20" })),
        (
            "an edit of 200 lines of Python",
            "Edit",
            json!({ "file_path": cart, "old_string": "f7(", "new_string": "g(" }),
        ),
        ("a read", "Read", json!({ "file_path": cart })),
    ] {
        let payload = json!({
            "hook_event_name": "PreToolUse", "session_id": "s", "cwd": project.root, "tool_name": tool, "tool_input": input,
        });
        let file = project.home.path().join("payload.json");
        fs::write(&file, payload.to_string()).unwrap();
        let fed = |mut command: Command| time(command.stdin(File::open(&file).unwrap()));
        let [own, peer] = medians(
            300,
            [&mut || fed(project.command(PROGRAM, &["hook", "claude-code"])), &mut || fed(project.command("cat", &[]))],
        );
        report(&format!("`hook` on {what}, against `cat`"), own, peer, 4.0);
    }
}
