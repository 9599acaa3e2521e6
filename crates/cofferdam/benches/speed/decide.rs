//! What judging an action costs, as a whole process with its ledger entry.

use std::fs::{self, File};

use crate::bench::{PROGRAM, Project, medians, report, time};

const COMMANDS: [(&str, &str); 3] = [
    ("a build", "cd src && npm test -- --run 2>&1 | tail -20"),
    ("a script and a deletion", "python3 -c 'import os; os.system(\"make\")' && find build -name '*.o' | xargs rm -f"),
    ("a push of one commit", "git push -u origin work"),
];

pub fn measure() {
    let project = Project::new("mkdir src; echo 'x = 1' > src/cart.py");
    project.shell(
        "git checkout -qb work; echo 'y = 2' >> src/cart.py
         git -c user.name=Dev -c user.email=dev@example.test commit -qam more",
    );
    let rules = |verb| (0..100).map(|n| format!("'Bash(tool{n} {verb} *)',")).collect::<String>();
    let policy = format!("[permissions]\ndeny = [{}]\nask = [{}]\n", rules("wipe"), rules("ship"));
    fs::write(project.root.join("cofferdam.toml"), policy).unwrap();
    let input = project.home.path().join("action.json");
    for (name, command) in COMMANDS {
        fs::write(&input, serde_json::json!({ "kind": "shell", "command": command }).to_string()).unwrap();
        let fed = |program, args: &[&str]| time(project.command(program, args).stdin(File::open(&input).unwrap()));
        let [own, peer] = medians(500, [&mut || fed(PROGRAM, &["decide"]), &mut || fed("cat", &[])]);
        report(&format!("`decide` on {name}, with 200 rules, against `cat`"), own, peer, 4.0);
    }
}
