//! Outside test suites, against `cofferdam serve`.

use serde_json::json;

use crate::support::*;

/// Each with the checks that pass. The rest of the suite needs fixture tools, or sessions, prompts, resources, sampling
/// or logging, none of which are offered.
const SCENARIOS: [(&str, &str, &str); 10] = [
    ("2025-11-25", "server-initialize", "2/2"),
    ("2025-11-25", "ping", "2/2"),
    ("2025-11-25", "tools-list", "3/3"),
    ("2025-11-25", "dns-rebinding-protection", "2/2"),
    ("2026-07-28", "server-stateless", "21/25"),
    ("2026-07-28", "tools-list", "4/4"),
    ("2026-07-28", "caching", "4/7"),
    ("2026-07-28", "http-header-validation", "14/14"),
    ("2026-07-28", "server-sse-multiple-streams", "2/2"),
    ("2026-07-28", "dns-rebinding-protection", "2/2"),
];
const NOT_APPLICABLE: [&str; 3] = ["Error: Not testable", "Error: prompts/", "Error: resources/"];

/// The suite has no option for a token, so this proxy adds one. It prints its port.
const WITH_TOKEN: &str = "
const { createServer, request } = require('node:http');
const [address, token] = process.argv.slice(1);
const server = createServer((asked, answer) => {
  const options = { method: asked.method, headers: { ...asked.headers, authorization: `Bearer ${token}` } };
  const relay = (reply) => reply.pipe(answer.writeHead(reply.statusCode, reply.headers));
  asked.pipe(request(`http://${address}${asked.url}`, options, relay).on('error', () => answer.destroy()));
}).listen(0, '127.0.0.1', () => console.log(server.address().port));";

fn tools() -> String {
    std::env::var("COFFERDAM_API_TOOLS").expect("set COFFERDAM_API_TOOLS=$(scripts/install-api-tools)")
}

#[test]
fn the_mcp_conformance_scenarios_pass() {
    let (shop, tools) = (Shop::new(), tools());
    let served = shop.serve();
    let node = || shop.command(format!("{tools}/bin/node"));
    let mut proxy = Underway::start(node().args(["-e", WITH_TOKEN, &served.address, &served.agent_token]));
    let url = format!("http://127.0.0.1:{}/mcp", proxy.line());
    let suite = format!("{tools}/node/node_modules/@modelcontextprotocol/conformance/dist/index.js");
    for (revision, scenario, passed) in SCENARIOS {
        let words = [&suite, "server", "--url", &url, "--scenario", scenario, "--spec-version", revision];
        let done = Done::of(node().args(words)).says(&format!("Passed: {passed},"));
        let mut errors = done.stdout.lines().map(str::trim).filter(|line| line.starts_with("Error:"));
        assert!(errors.all(|error| NOT_APPLICABLE.iter().any(|start| error.starts_with(start))), "{}", done.stdout);
    }
}

#[test]
fn schemathesis_finds_no_server_error_and_no_answer_outside_the_schema() {
    let shop = Shop::new();
    let served = shop.serve_with(&["--max-sandboxes", "8"]);
    served.api("POST /v1/sandboxes", json!({ "name": "fuzzed" }));
    // With made-up names, nearly every request would end at a 404.
    let names = format!("[parameters]\n'path.sandbox' = 'fuzzed'\n'query.workspace' = '{}'\n", shop.repo.display());
    shop.write("../schemathesis.toml", names);
    // These two would leave the others no sandbox, so they come last.
    for selection in ["--exclude-operation-id-regex", "--include-operation-id-regex"] {
        let mut command = shop.command(format!("{}/python/bin/schemathesis", tools()));
        command.current_dir(&shop.home).args(["run", &format!("http://{}/openapi.json", served.address)]);
        command.args([
            selection,
            "remove_sandbox|set_expiry",
            "--header",
            &format!("Authorization: Bearer {}", served.token),
        ]);
        // With no worker, this stream never ends.
        command.args(["--exclude-operation-id", "follow_task"]);
        command.args(["--checks", "not_a_server_error,content_type_conformance,response_schema_conformance"]);
        command.args(["--phases", "coverage,fuzzing", "--max-examples", "25", "--seed", "1"]);
        Done::of(command.args(["--suppress-health-check", "all", "--request-timeout", "120", "--no-color"]))
            .ends_with(0);
    }
}

#[test]
fn an_outside_validator_takes_the_manuals_policies_and_refuses_mistakes() {
    const CHECK: &str = r#"
import glob, re, sys, tomllib, jsonschema_rs, json
is_valid = jsonschema_rs.Draft7Validator(json.load(sys.stdin)).is_valid
pages = "".join(open(page).read() for page in glob.glob(sys.argv[1] + "/*.md"))
policies = re.findall(r"```toml\n(.*?)```", pages, re.S)
assert len(policies) > 20
for policy in policies:
    assert is_valid(tomllib.loads(policy)), policy
for mistake in ["sandbox.hdie = []", "git.sign = 1", "rule = [{id = 'a', kind = 'owners', to = []}]",
                "rule = [{id = 'a', kind = 'other'}]", "rule = [{id = 'syntax', to = []}]", "hook = [{id = 'a'}]"]:
    assert not is_valid(tomllib.loads(mistake)), mistake
"#;
    let (shop, docs) = (Shop::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs"));
    shop.write("../check.py", CHECK);
    shop.host(&format!("cofferdam generate schema | {}/python/bin/python ../check.py {docs}", tools()));
}
