//! What `init` learns and imports.

use serde_json::json;

use crate::support::{BLOCKED, Shop};

/// Three layers of twelve modules, each importing the one below.
fn layered() -> Shop {
    let shop = Shop::new();
    for number in 0..12 {
        for (layer, below) in [("web", "services"), ("services", "store"), ("store", "")] {
            let import =
                if below.is_empty() { String::new() } else { format!("from app.{below} import part_{number}\n") };
            shop.write(
                &format!("app/{layer}/part_{number}.py"),
                format!("# Copyright {} Acme\n{import}", 2010 + number),
            );
        }
    }
    shop
}

#[track_caller]
fn assert_has(policy: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(policy.contains(part), "no {part:?} in:\n{policy}"));
}

#[test]
fn what_holds_today_is_enforced() {
    let shop = layered();
    shop.cofferdam(&["init", "--yes"]).ok();
    assert_has(
        &shop.read("cofferdam.toml"),
        &[
            r#"layers = ["app/web/**", "app/services/**", "app/store/**"]"#,
            "Holds for 24 of 24 imports",
            r#"files = "snake_case""#,
            r#"text = "Copyright {year} Acme""#,
        ],
    );
    shop.transact("echo 'from app.services import part_2' >> app/web/part_1.py").ok();
    shop.transact("echo 'from app.web import part_2' >> app/store/part_1.py").ends_with(BLOCKED).says("app-layers");
    shop.transact("cp app/store/part_1.py app/store/PartOne.py").ends_with(BLOCKED).says("part_one.py");
}

#[test]
fn weak_guesses_only_observe() {
    let shop = Shop::new();
    for name in ["a", "b", "c", "d"] {
        shop.write(&format!("web/{name}.ts"), "");
        shop.write(&format!("web/{name}.test.ts"), "");
        shop.write(&format!("db/migrations/1_{name}.up.sql"), "");
        shop.write(&format!("db/migrations/1_{name}.down.sql"), "");
    }
    shop.write("package.json", json!({ "scripts": { "test": "vitest", "typecheck": "tsc" } }).to_string());
    shop.write("pnpm-lock.yaml", "");
    shop.write("CODEOWNERS", "/db/ @acme/data\n");
    assert_has(
        &shop.cofferdam(&["init", "--dry-run"]).ok(),
        &[
            "requires = [\"{dir}/{stem}.test.ts\"]\ndecision = \"observe\"",
            "requires = [\"{dir}/{stem}.down.sql\"]",
            "paths = [\"db/migrations/**\"]",
            "command = \"pnpm test\"\ndecision = \"observe\"",
            "command = \"pnpm typecheck\"",
            "kind = \"owners\"\n\n",
        ],
    );
    assert!(!shop.exists("cofferdam.toml"));
}

#[test]
fn it_needs_a_yes_and_replaces_nothing() {
    let shop = Shop::new();
    shop.cofferdam(&["init"]).ends_with(2).says("--yes");
    assert!(!shop.exists("cofferdam.toml"));
    shop.write("cofferdam.toml", "# mine\n");
    shop.cofferdam(&["init", "--yes"]).ends_with(2).says("exists already");
    assert_eq!(shop.read("cofferdam.toml"), "# mine\n");
}

#[test]
fn import_linters_contracts_are_imported_or_named() {
    let ini = "[importlinter]\nroot_package = app\n\n[importlinter:contract:1]\nname = Top down\ntype = layers\ncontainers = app\n\
        layers =\n    web | services\n    (absent)\n    store\n\n[importlinter:contract:2]\nname = No ORM\ntype = forbidden\n\
        source_modules = app.web.part_1\nforbidden_modules =\n    app.store\n    sqlalchemy\n\n\
        [importlinter:contract:3]\nname = Ours\ntype = custom\n";
    let toml = "[[tool.importlinter.contracts]]\nname = 'Top down'\ntype = 'layers'\n\
        layers = ['app.web | app.services', 'app.store']\n[[tool.importlinter.contracts]]\nname = 'No ORM'\n\
        type = 'forbidden'\nsource_modules = ['app.web.part_1']\nforbidden_modules = ['app.store', 'sqlalchemy']\n\
        [[tool.importlinter.contracts]]\nname = 'Ours'\ntype = 'custom'\n";
    for (file, text) in [(".importlinter", ini), ("pyproject.toml", toml)] {
        let shop = layered();
        shop.write(file, text);
        assert_has(&shop.cofferdam(&["init", "--yes"]).ok(), &[&format!("# Not imported: `Ours` in {file}")]);
        for (edit, rule) in [
            ("echo 'import app.web.part_2' >> app/store/part_1.py", "top-down"),
            ("echo 'import app.services.part_2' >> app/web/part_1.py", "top-down-2"),
            ("echo 'import sqlalchemy.orm' >> app/web/part_1.py", "no-orm"),
        ] {
            shop.transact(edit).ends_with(BLOCKED).says(rule);
        }
    }
}

#[test]
fn dependency_cruisers_rules_are_imported_or_named() {
    let shop = Shop::new();
    shop.write("src/db/rows.ts", "");
    shop.write(".dependency-cruiser.cjs", r#"
        module.exports = { forbidden: [
          { name: 'ui-not-db', severity: 'error', comment: 'Use ' + 'the API', from: { path: '^src/(ui|web)/' }, to: { path: '^src/db' } },
          { name: 'no-circular', from: {}, to: { circular: true } },
          { name: 'no-orphans', from: { orphan: true }, to: {} },
          { name: 'computed', from: { path: prefix + 'a' }, to: { path: 'b' } },
        ] };"#);
    assert_has(
        &shop.cofferdam(&["init", "--yes"]).ok(),
        &[
            "kind = \"no-cycles\"\nedges = [\"runtime\", \"deferred\"]\ndecision = \"observe\"",
            "`no-orphans` in .dependency-cruiser.cjs: `orphan` has no equal",
            "`computed` in .dependency-cruiser.cjs: its `path` is computed",
        ],
    );
    shop.transact("mkdir src/ui; echo \"import '../db/rows';\" > src/ui/a.ts").ends_with(BLOCKED).says("Use the API");
}

#[test]
fn contracts_in_a_file_that_does_not_parse_are_named_as_not_imported() {
    let shop = Shop::new();
    shop.write("pyproject.toml", "[[tool.importlinter.contracts]]\nname = unquoted\n");
    shop.cofferdam(&["init", "--dry-run"]).says("Not imported: pyproject.toml: it is not valid TOML").ok();
}
