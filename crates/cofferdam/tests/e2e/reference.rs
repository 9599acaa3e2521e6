//! `docs/reference` is made from the program, so a change to its public face shows in review.
//!
//! `COFFERDAM_BLESS=1` rewrites those files.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;

use serde_json::Value;

use crate::review::edit_ci;
use crate::support::*;
use crate::task_support::FIX;

#[track_caller]
fn assert_current(name: &str, made: &str) {
    let file = format!("{}/../../docs/reference/{name}", env!("CARGO_MANIFEST_DIR"));
    if std::env::var_os("COFFERDAM_BLESS").is_some() {
        fs::write(&file, made).unwrap();
    }
    let kept = fs::read_to_string(&file).unwrap();
    let difference = kept.lines().zip(made.lines()).find(|(kept, made)| kept != made);
    assert!(kept == made, "{name} is stale; if that is meant, run this with COFFERDAM_BLESS=1: {difference:#?}");
}

#[test]
fn the_help() {
    let (shop, mut pending) = (Shop::new(), vec![String::from("cofferdam")]);
    let mut page =
        String::from("# Command reference\n\nGenerated from `--help`. [Commands](../commands.md) explains them.\n");
    while let Some(command) = pending.pop() {
        let help = shop.host(&format!("{command} --help"));
        let lines: Vec<&str> = help.lines().map(str::trim_end).collect();
        write!(page, "\n## {command}\n\n```text\n{}\n```\n", lines.join("\n")).unwrap();
        let listed = lines.split(|line| line.is_empty()).find_map(|part| part.strip_prefix(&["Commands:"]));
        let names = listed.unwrap_or_default().iter().rev().filter_map(|line| line.split_whitespace().next());
        pending.extend(names.filter(|name| *name != "help").map(|name| format!("{command} {name}")));
    }
    assert_current("commands.md", &page);
}

#[test]
fn the_openapi_document() {
    assert_current("openapi.json", &Shop::new().cofferdam(&["serve", "--openapi"]).ok());
}

#[test]
fn the_policys_keys() {
    let done = Shop::new().cofferdam(&["generate", "schema"]);
    assert_current("policy.schema.json", &done.stdout);
    let mut page = String::from(
        "# Policy reference\n\nGenerated from the [schema](policy.schema.json). [Policy](../policy.md) explains scopes, trust and values.\n",
    );
    describe_table(&mut page, "## Top level", "", &done.json());
    assert_current("policy.md", &page);
}

fn describe_table(page: &mut String, heading: &str, about: &str, table: &Value) {
    write!(page, "\n{heading}\n{}", if about.is_empty() { String::new() } else { format!("\n{about}\n") }).unwrap();
    let keys = table["properties"].as_object().unwrap().iter().filter(|(_, key)| key.is_object());
    let is_table = |key: &Value| key["properties"].is_object() || key["items"]["properties"].is_object();
    let (tables, plain): (Vec<_>, Vec<_>) = keys.partition(|(_, key)| is_table(key));
    if !plain.is_empty() {
        page.push_str("\n| Key | Value | Meaning |\n|---|---|---|\n");
    }
    for (name, key) in plain {
        writeln!(page, "| `{name}` | {} | {} |", kind_of(key), key["description"].as_str().unwrap()).unwrap();
    }
    for (name, key) in tables {
        let (heading, table) = match key.get("items") {
            Some(item) if name == "examples" => ("### Each of `examples`".to_owned(), item),
            Some(item) => (format!("## `[[{name}]]`"), item),
            None => (format!("## `[{name}]`"), key),
        };
        describe_table(page, &heading, key["description"].as_str().unwrap(), table);
    }
    for case in table["allOf"].as_array().into_iter().flatten().filter(|case| case["then"].is_object()) {
        let heading = format!("### `kind = {}`", case["if"]["properties"]["kind"]["const"]);
        describe_table(page, &heading, case["then"]["description"].as_str().unwrap(), &case["then"]);
    }
}

fn kind_of(key: &Value) -> String {
    let either = |choices: &Vec<Value>| choices.iter().map(kind_of).collect::<Vec<_>>().join(", ");
    match (key, ["enum", "oneOf", "anyOf"].iter().find_map(|word| key[word].as_array())) {
        (_, Some(choices)) => either(choices),
        (Value::String(word), _) => format!("`{word}`"),
        _ if key["const"].is_string() => kind_of(&key["const"]),
        _ if key["items"].is_object() => format!("list of {}", kind_of(&key["items"])),
        _ => key["type"].as_str().or(key["type"][0].as_str()).unwrap().replace("object", "table"),
    }
}

/// Values differ from run to run, so it is the fields and their types that are kept.
#[test]
fn the_json_outputs() {
    let shop = Shop::new();
    shop.write("cofferdam.toml", POLICY);
    shop.write("src/tax.py", "from . import cart\n");
    shop.commit_all();
    shop.transact("echo landed > landed.txt").ok();
    let [approved, rejected] = ["push", "fork"].map(|event| shop.id_of(&edit_ci(event), HELD));
    let blocked = shop.id_of(BREAK_CART, BLOCKED);
    shop.stage("echo more >> notes.txt; mkdir dist; touch dist/a; git commit -qam more").ok();
    shop.write("../bug.md", "It crashes\n");
    let words = format!("APPROVED={approved} REJECTED={rejected} BLOCKED={blocked} FIX=\"{FIX}\"");

    let mut page = String::from(
        "# JSON reference\n\nGenerated from one run of each command: the fields that it printed, with their types. Other runs may \
         add fields, or fill in a `null`.\n",
    );
    for command in COMMANDS.lines() {
        let done = shop.shell(&format!("{words}; cofferdam {command}"));
        let (values, mut fields) = (serde_json::Deserializer::from_str(&done.stdout).into_iter(), BTreeSet::new());
        values.for_each(|value| collect_fields(&value.unwrap(), "", &mut fields));
        assert!(!fields.is_empty(), "{command}: {done:?}");
        write!(page, "\n## {command}\n\n```text\n{}```\n", String::from_iter(fields)).unwrap();
    }
    assert_current("json.md", &page);
}

const POLICY: &str = "[sandbox]\npass_env = ['SHOP_TOKEN']
[[rule]]\nid = 'no-keys'\nkind = 'protected-paths'\npaths = ['src/keys.py']\nwhy = 'They are live'
examples = [{ path = 'src/keys.py', after = 'x = 1', expect = 'escalate' }]
[[rule]]\nid = 'notes'\nkind = 'companion'\npaths = ['notes.txt']\nrequires = ['README.md']\ndecision = 'observe'\n";

const COMMANDS: &str = r#"trust --yes --json
run --apply --report /dev/stdout -- sh -c 'echo "def f(:" > new.py'
decide <<< '{"kind": "shell", "command": "git push -f origin main"}'
explain --json 'rm -rf ~'
sandbox list --json
diff --json
check --json
apply --json
undo --json
discard --json
request $BLOCKED --why 'It is a draft' --json
review --json
reject $REJECTED --note No --json
approve $APPROVED --json
log --json
log --verify --json
blame landed.txt:1 --json
receipt --json
rules list --json
rules for src/keys.py --json
rules test --json
rules replay HEAD~..HEAD --json
graph --json
network allow api.example.test --json
network list --json
fix ../bug.md --agent-command "$FIX" --json
task list --json
stats --json
sandbox stop --json
install claude-code --json
uninstall claude-code --json
doctor --json"#;

const KEYED_BY_DATA: [(&str, &str); 3] = [(".by_day", "DAY"), (".by_kind", "KIND"), (".by_rule", "RULE")];

fn collect_fields(value: &Value, path: &str, fields: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Object(entries) if !entries.is_empty() => {
            let placeholder = KEYED_BY_DATA.iter().find_map(|&(map, key)| (map == path).then_some(key));
            let inner = |name| format!("{path}.{}", placeholder.unwrap_or(name));
            return entries.iter().for_each(|(name, value)| collect_fields(value, &inner(name), fields));
        }
        Value::Array(items) if !items.is_empty() => {
            return items.iter().for_each(|item| collect_fields(item, &format!("{path}[]"), fields));
        }
        Value::Object(_) => "object",
        Value::Array(_) => "list",
        Value::String(_) => "string",
        Value::Number(_) => "number",
        Value::Bool(_) => "boolean",
        Value::Null => "null",
    };
    fields.insert(format!("{path}: {kind}\n"));
}
