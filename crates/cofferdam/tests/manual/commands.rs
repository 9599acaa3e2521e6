//! The examples that are typed or run. One that has no test of its own here runs as it is.

use crate::agent::KEY;
use crate::pages::{ID, blocks, only};
use crate::reader::{Reader, set_up};
use crate::support::CART;

const MCP: &str = "claude mcp add";
const WRAPPED: &str = "cofferdam run -- claude";
const HTTP: &str = "/v1/decide";
const E2B_SERVER: &str = "serve --e2b";
const E2B: &str = "--provider e2b";
const MICROVM: &str = "cofferdam build-guest";
const TASKS: &str = "cofferdam task show";
const MICROVM_TASK: &str = "bug.md --provider microvm";
const FLEET: &str = "cofferdam worker";
const TESTED_BELOW: [&str; 9] = [MCP, WRAPPED, HTTP, E2B_SERVER, E2B, MICROVM, TASKS, MICROVM_TASK, FLEET];

#[test]
fn the_other_commands() {
    for block in blocks("sh").iter().filter(|block| !TESTED_BELOW.iter().any(|mark| block.contains(mark))) {
        let placeholders = [
            (ID, "$(held)"),
            (" ID", " $(held)"),
            ("COMMAND", "rm CODEOWNERS"),
            ("REV", "HEAD"),
            (" [--", " --"),
            ("]", ""),
        ];
        let script = placeholders.iter().fold(block.clone(), |script, (word, example)| script.replace(word, example));
        Reader::new().types(&script, &[]);
    }
}

#[test]
fn claude_code_beside_and_wrapped() {
    let mut reader = Reader::new();
    let model = reader.turn_of("claude-code");
    reader.shop().write("../.claude/settings.json", r#"{"permissions": {"allow": ["Write"]}}"#);
    reader.types(&only("sh", WRAPPED), &model);
    assert!(reader.shop().read("../.claude/settings.json").contains("hook claude-code"));
    assert!(!reader.shop().exists("src/tax.py"));
    reader.shop().cofferdam(&["diff"]).says("+RATE = 0.2");
}

#[test]
fn the_mcp_server() {
    Reader::new().types(&(only("sh", MCP) + "claude mcp list"), &[]).done.says("cofferdam mcp").says("Connected");
}

#[test]
fn the_http_api() {
    Reader::new().types(&only("sh", HTTP), &[]).done.says("force-push");
}

#[test]
fn the_e2b_routes() {
    let mut reader = Reader::new();
    reader.shop().write("../example.py", only("python", "Sandbox.create"));
    let python = format!("{}/python/bin/python", set_up("COFFERDAM_API_TOOLS"));
    let done = reader.types(&format!("{}if {python} ~/example.py; then exit 1; fi", only("sh", E2B_SERVER)), &[]).done;
    done.says("in <module>\n    box.files.write(").says("not valid Python");
    assert_eq!(reader.shop().read("src/cart.py"), CART);
}

#[test]
fn the_e2b_provider() {
    const LIST: &str = r#"curl -H "X-API-KEY: $TOKEN" localhost:7717/v2/sandboxes; cofferdam sandbox stop"#;
    const SERVICE: &str = "mkdir -p ~/service/empty; pushd ~/service/empty; HOME=~/service cofferdam serve --e2b; popd
        export E2B_API_BASE_URL=http://127.0.0.1:7717";
    let mut reader = Reader::new();
    reader.types(&format!("{SERVICE}\n{}{LIST}", only("sh", E2B).replace('…', "$TOKEN")), &[]).done.says("running");
    assert!(reader.shop().exists("package-lock.json") && reader.shop().exists("node_modules/prices"));
}

#[test]
fn the_microvm() {
    let mut reader = Reader::with_microvm();
    reader.shop().write("Dockerfile", "FROM scratch\nCOPY src /src\n");
    let images = "cofferdam run --provider microvm -- docker images --format 'image {{.Repository}}'";
    reader.types(&(only("sh", MICROVM) + images), &[]).done.says("image shop");
    assert!(reader.shop().exists("package-lock.json") && reader.shop().exists("node_modules/prices"));
}

#[test]
fn tasks() {
    let mut reader = Reader::new();
    reader.shop().write("my-agent", "#!/bin/sh\necho 'RATE = 0.2' > src/tax.py\n");
    reader.shop().host("chmod +x my-agent; git add my-agent; git commit -qm agent; git push -q origin main");
    let first = " $(basename $(git branch --list 'cofferdam/*' | head -1))";
    let script = only("sh", TASKS).replace(" ID", first) + "SANDBOX_PROVIDER=local cofferdam worker --until-idle";
    let model = [reader.turn_of("claude-code"), reader.turn_of("codex")].concat();
    reader.types(&script, &model).done.says("write src/tax.py");
    let rates = "for task in $(git branch --list 'cofferdam/*'); do git show $task:src/tax.py; done";
    assert_eq!((reader.shop().host(rates), reader.shop().pull_requests().len()), ("RATE = 0.2\n".repeat(3), 1));
}

/// Claude Code itself would take minutes to start under emulation, so a script asks the model in its place.
#[test]
fn a_task_in_a_microvm() {
    const CLAUDE: &str = r#"#!/bin/sh
        curl -fs -H "X-Api-Key: $ANTHROPIC_API_KEY" --json '{}' model.test/v1/messages && echo "$(uname -r) $ANTHROPIC_API_KEY" > seen"#;
    let mut reader = Reader::with_microvm();
    reader.shop().write("../bin/claude", CLAUDE);
    reader.shop().user_policy(
        "network = { allow = ['model.test'], routes = { 'model.test:80' = '127.0.0.1:8099' } }
         credential = [{ host = 'model.test', env = 'ANTHROPIC_API_KEY' }]",
    );
    let played = reader.types(&format!("chmod +x ~/bin/claude\n{}", only("sh", MICROVM_TASK)), &[]);
    assert_eq!(played.requests[0]["headers"]["X-Api-Key"], KEY);
    let seen = reader.shop().host("git show $(git branch --list 'cofferdam/*'):seen");
    assert!(seen.contains("-cloud-") && !seen.contains(KEY), "{seen}");
}

/// Needs `--features temporal`.
#[test]
fn a_fleet() {
    let example = only("sh", FLEET).replace("temporal.example.test", "127.0.0.1").replace('…', "$WORKER");
    let (here, elsewhere) = example.split_once("# on each other machine").unwrap();
    let (serving, fixing) = here.split_at(here.find("cofferdam fix").unwrap());
    let mut reader = Reader::new();
    reader.shop().write("../machine/worker.sh", format!("#{}", elsewhere.replace(FLEET, &format!("exec {FLEET}"))));
    let script = format!(
        "{temporal} server start-dev --ip 127.0.0.1 --headless >&2 &
         until {temporal} operator namespace describe -n default >&2; do sleep 0.1; done
         git config --file ~/machine/.gitconfig url.$HOME/forge/origin.git.insteadOf {pages}.git
         {serving}
         env -C ~/machine HOME=$HOME/machine WORKER=$(token worker) bash -e worker.sh &
         {fixing}",
        temporal = set_up("COFFERDAM_TEMPORAL"),
        pages = crate::forge::PAGES,
    );
    let model = [reader.0.shell("echo 'RATE = 0.2' > src/tax.py")];
    reader.types(&script, &model);
    assert_eq!(reader.shop().pull_requests().len(), 1);
}

#[test]
fn the_typescript_client() {
    let mut reader = Reader::new();
    let example = only("ts", "createSandbox").replace("/path/to/repository", reader.shop().repo.to_str().unwrap());
    reader.shop().install_client(example);
    reader.types("node ~/app/script.mjs", &[]).done.says("20\n").says("all is well");
    assert_eq!(reader.shop().read("src/tax.py"), "print(20)\n");
}

#[test]
fn a_task_from_typescript() {
    const START: &str = "import { startLocal } from 'cofferdam/local';
        const report = 'No tax is added', { reviewer, close } = await startLocal();";
    let mut reader = Reader::new();
    reader.shop().install_client(format!("{START}\n{}await close();", only("ts", "reviewer.fix")));
    let model = reader.turn_of("codex");
    let done = reader.types("SANDBOX_PROVIDER=local env cofferdam worker >&2 &\nnode ~/app/script.mjs", &model).done;
    done.says("succeeded").says(&format!("{}/pull/1", crate::forge::PAGES));
}
