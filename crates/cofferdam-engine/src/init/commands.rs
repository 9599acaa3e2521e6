//! Finds the commands that test and type-check the project.

use serde_json::Value;

use super::codebase::Codebase;
use super::draft::Draft;
use crate::Result;

/// A file in the root, a text in it, and the command that this points to. The first that fits wins.
type Clue = (&'static str, &'static str, &'static str);

/// These are taken to run the tests of every language.
const WHOLE_SUITE: [Clue; 3] = [
    ("scripts/test", "#!", "scripts/test"),
    ("script/test", "#!", "script/test"),
    ("Makefile", "\ntest:", "make test"),
];
const PYTHON_TESTS: [Clue; 7] = [
    ("tests/runtests.py", "", "python tests/runtests.py"),
    ("pytest.ini", "", "pytest"),
    ("pyproject.toml", "pytest", "pytest"),
    ("setup.cfg", "[tool:pytest]", "pytest"),
    ("conftest.py", "", "pytest"),
    ("tests/conftest.py", "", "pytest"),
    ("manage.py", "django", "python manage.py test"),
];
const PYTHON_TYPES: [Clue; 5] = [
    ("mypy.ini", "", "mypy ."),
    ("pyproject.toml", "[tool.mypy]", "mypy ."),
    ("setup.cfg", "[mypy]", "mypy ."),
    ("pyrightconfig.json", "", "pyright"),
    ("pyproject.toml", "[tool.pyright]", "pyright"),
];
const PYTHON_RUNNERS: [Clue; 2] = [("uv.lock", "", "uv run "), ("poetry.lock", "", "poetry run ")];
const RUST_TESTS: [Clue; 2] =
    [("Cargo.toml", "[workspace]", "cargo test --workspace"), ("Cargo.toml", "", "cargo test")];
const GO_TESTS: [Clue; 1] = [("go.mod", "", "go test ./...")];
const NODE_MANAGERS: [Clue; 3] =
    [("pnpm-lock.yaml", "", "pnpm"), ("yarn.lock", "", "yarn"), ("bun.lock", "", "bun run")];
const TYPE_SCRIPTS: [&str; 4] = ["typecheck", "type-check", "check-types", "tsc"];

/// A command, and the file that tells of it.
type Found = Option<(String, &'static str)>;

pub(super) fn learn(code: &Codebase) -> Result<Vec<Draft>> {
    let runner = first(code, &PYTHON_RUNNERS)?.map(|(runner, _)| runner).unwrap_or_default();
    let python =
        |clues| Ok::<_, crate::EngineError>(first(code, clues)?.map(|(it, file)| (runner.clone() + &it, file)));
    let (node_tests, node_types) = node(code)?;
    let tests = match first(code, &WHOLE_SUITE)? {
        None => vec![node_tests, python(&PYTHON_TESTS)?, first(code, &RUST_TESTS)?, first(code, &GO_TESTS)?],
        whole => vec![whole],
    };
    let types = [node_types, python(&PYTHON_TYPES)?];
    let found =
        tests.into_iter().flatten().map(|it| ("tests", it)).chain(types.into_iter().flatten().map(|it| ("types", it)));
    let draft = |(id, (command, file))| {
        let note =
            format!("Must have passed on the very tree that is handed over. Going by {file}, and not tried yet.");
        Draft::new(id, "evidence", note).key("command", command).guess_if(true)
    };
    Ok(found.map(draft).collect())
}

fn first(code: &Codebase, clues: &[Clue]) -> Result<Found> {
    for &(file, text, command) in clues.iter().filter(|(file, ..)| code.has(file)) {
        if text.is_empty() || format!("\n{}", code.text(file)?).contains(text) {
            return Ok(Some((command.to_owned(), file)));
        }
    }
    Ok(None)
}

/// The tests, and the type check.
fn node(code: &Codebase) -> Result<(Found, Found)> {
    let manifest: Value = serde_json::from_str(&code.text("package.json")?).unwrap_or_default();
    let manager = first(code, &NODE_MANAGERS)?.map(|(manager, _)| manager);
    let script = |name: &str| {
        manifest["scripts"][name].as_str().filter(|script| !script.contains("no test specified"))?;
        let manager = manager.as_deref().unwrap_or(if name == "test" { "npm" } else { "npm run" });
        Some((format!("{manager} {name}"), "package.json"))
    };
    let has_compiler = code.has("tsconfig.json") && manifest["devDependencies"]["typescript"].is_string();
    let compiler = has_compiler.then(|| ("npx tsc --noEmit".to_owned(), "tsconfig.json"));
    Ok((script("test"), TYPE_SCRIPTS.into_iter().find_map(script).or(compiler)))
}
