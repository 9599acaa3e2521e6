//! The rules about imports, with the real disk and the cache.

use std::collections::BTreeMap;

use serde_json::json;

use crate::support::{BLOCKED, OWN_ERROR, Shop};

const CLOSE_CYCLE: &str = "echo 'import app.a' >> app/c.py";

/// `a` imports `b`, which imports `c`, and all three are old enough to be cached.
fn chain() -> Shop {
    let shop = Shop::new();
    shop.write("cofferdam.toml", "[[rule]]\nid = 'cycles'\nkind = 'no-cycles'\n");
    for (name, text) in [("a", "import app.b\n"), ("b", "import app.c\n"), ("c", "")] {
        shop.write(&format!("app/{name}.py"), text);
    }
    shop.host("git add -A; git commit -qm chain; sleep 0.1");
    shop
}

#[test]
fn the_graph_follows_edits_and_checkouts_made_outside() {
    let shop = chain();
    shop.transact(CLOSE_CYCLE).ends_with(BLOCKED).says("app/c.py → app/a.py → app/b.py → app/c.py");
    // The same inode, size and time of modification.
    shop.host("touch -r app/b.py ../time; printf '#' | dd of=app/b.py conv=notrunc; touch -r ../time app/b.py");
    shop.transact(CLOSE_CYCLE).ok();
    shop.host("git checkout -q .");
    shop.transact(CLOSE_CYCLE).ends_with(BLOCKED);
    shop.host("mkdir app/b; touch app/b/__init__.py");
    shop.transact(CLOSE_CYCLE).ok();
}

#[test]
fn a_damaged_cache_is_rebuilt() {
    let shop = chain();
    let cache = "~/.local/state/cofferdam/workspaces/*/imports";
    for damage in ["sed -i 's/app\\.c/app.x/' $file", "truncate -s 40 $file", "rm $file; mkdir $file"] {
        shop.transact(CLOSE_CYCLE).ends_with(BLOCKED);
        shop.host(&format!("grep -qr 'app\\.c' {cache}; for file in {cache}/*; do {damage}; done"));
    }
    shop.transact(CLOSE_CYCLE).ends_with(BLOCKED);
}

#[test]
fn a_branch_is_judged_against_its_base_and_may_be_checked_out() {
    let shop = chain();
    shop.host(&format!("git switch -qc work; {CLOSE_CYCLE}; git commit -qam cycle"));
    shop.cofferdam(&["check", "--base", "main"]).ends_with(1).says("app/c.py:1");
    shop.host("git switch -q main");
    shop.transact("git switch -q work").ok();
}

#[test]
fn without_a_rule_about_imports_no_graph_is_built() {
    let shop = chain();
    shop.host("rm cofferdam.toml");
    shop.transact(CLOSE_CYCLE).ok();
    shop.host("test ! -e ~/.local/state/cofferdam/workspaces/*/imports");
}

#[test]
fn a_broken_tsconfig_is_named_as_the_reason_that_an_alias_is_not_followed() {
    let shop = chain();
    shop.write("tsconfig.json", r#"{"compilerOptions": {"paths": {"@lib/*": ["./lib/*"]"#);
    shop.stage("echo \"import '@lib/a'\" > b.ts").ok();
    shop.cofferdam(&["check"]).says("does not resolve").says("Repair tsconfig.json");
}

#[test]
fn the_graph_can_be_shown() {
    let shop = chain();
    shop.write("app/c.py", "def f():\n    from . import a, gone\n");
    let graph = shop.cofferdam(&["graph", "--json", "app/c.py"]).json();
    assert_eq!(graph["files"], json!({ "app/c.py": { "app/a.py": "deferred" } }));
    assert_eq!(graph["unresolved"], json!([{ "path": "app/c.py", "line": 2, "specifier": "." }]));
    shop.cofferdam(&["graph", "absent"]).ends_with(2).says("cannot find absent");
}

#[test]
fn a_mistake_in_a_rule_is_named_with_its_line() {
    let shop = Shop::new();
    for (keys, place, problem) in [
        ("kind = 'forbid-import'", ":1", "needs `to` or `packages`"),
        ("kind = 'forbid-import'\npackage = ['a']", ":4", "`packages`"),
        ("kind = 'layers'\nlayers = ['a/**', 'b/[']", ":4", "b/["),
        ("kind = 'layers'\nlayers = ['a/**']", ":4", "two `layers`"),
        ("kind = 'no-cycles'\nedges = ['lazy']", ":4", "lazy"),
    ] {
        shop.write("cofferdam.toml", format!("[[rule]]\nid = 'mine'\n{keys}\n"));
        shop.transact("echo more >> README.md")
            .ends_with(OWN_ERROR)
            .says(&format!("cofferdam.toml{place}"))
            .says(problem);
    }
}

/// Each `toml` block of the manual is a policy, and the table after it says what that policy does to a file with one line.
#[test]
fn the_manuals_examples_hold() {
    let manual = include_str!("../../../../docs/graph.md");
    let mut rows = 0;
    for example in manual.split("```toml\n").skip(1) {
        let (policy, rest) = example.split_once("```").unwrap();
        let shop = Shop::new();
        shop.write("cofferdam.toml", policy);
        let files = BTreeMap::from([
            ("package.json", r#"{"workspaces": ["packages/*"], "dependencies": {"stripe": "1"}}"#),
            ("packages/contracts/package.json", r#"{"name": "@shop/contracts", "main": "index.ts"}"#),
            ("packages/contracts/index.ts", ""),
            ("services/subscriptions/plan.ts", ""),
            ("app/handlers/orders.py", "from app.services import orders\n"),
            ("app/services/orders.py", "from app.repositories import orders\n"),
            ("app/repositories/orders.py", ""),
        ]);
        files.into_iter().for_each(|(path, text)| shop.write(path, text));
        let table = rest.lines().skip_while(|line| !line.starts_with("| `")).take_while(|line| line.starts_with('|'));
        for row in table {
            let [_, path, _, line, verdict] = row.split('`').collect::<Vec<_>>()[..] else { panic!("{row}") };
            shop.write("../line", format!("{line}\n"));
            shop.stage(&format!("install -Dm644 ../line {path}")).ok();
            let decision = shop.cofferdam(&["check", "--json"]).json()["decision"].clone();
            assert_eq!(decision, verdict.trim_matches(['|', ' ']), "{row}");
            shop.cofferdam(&["discard"]).ok();
            rows += 1;
        }
    }
    assert_eq!(rows, manual.matches(" | block |").count() + manual.matches(" | allow |").count());
}
