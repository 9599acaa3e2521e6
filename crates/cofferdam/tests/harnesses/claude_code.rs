//! A day's work in Claude Code, with cofferdam installed.

use serde_json::{Value, json};

use crate::agent::Agent;

const TOTAL: &str = "const pad = require('pad');\nmodule.exports = (items) => pad(items.length);\n";
const TEST: &str = "require('assert').equal(require('./total')([1, 2]), '#2'); console.log('tests pass');\n";
const SERVER: &str =
    "require('http').createServer((_, out) => out.end('total ' + require('./total')([]))).listen(3000);\n";
const FETCH: &str = "for n in $(seq 300); do node -e \"fetch('http://localhost:3000').then(r => r.text()).then(console.log)\" 2>/dev/null && break; sleep 0.1; done";

fn read(path: impl serde::Serialize) -> Value {
    json!({ "tool": "Read", "input": { "file_path": path } })
}

#[test]
fn a_whole_job_from_installing_a_package_to_the_commit() {
    let agent = Agent::installed("claude-code");
    let shop = &agent.shop;
    shop.write("../package/package.json", r#"{"name": "pad", "version": "1.0.0"}"#);
    shop.write("../package/index.js", "module.exports = (n) => '#' + n;\n");
    shop.write("package.json", r#"{"name": "shop", "scripts": {"test": "node web/test.js"}}"#);
    shop.write("web/total.js", "module.exports = (items) => items.length;\n");
    shop.write("web/test.js", TEST);
    shop.write("web/server.js", SERVER);
    shop.host("tar czf ../pad.tgz -C .. package && git add -A && git commit -qm web");

    let total = shop.path("web/total.js");
    let edit = json!({ "file_path": total, "old_string": shop.read("web/total.js"), "new_string": TOTAL });
    let played = agent.play(&[
        agent.shell("npm install --offline --no-audit ../pad.tgz"),
        read(&total),
        json!({ "tool": "Edit", "input": edit }),
        agent.shell("cd web"),
        agent.shell("echo '# Web' > NOTES.md && sed -i 's/length)/length/' total.js"),
        agent.shell("cofferdam diff --id {id}"),
        agent.shell("cofferdam run --amend {id} -- sed -i 's/length;/length);/' total.js"),
        agent.shell("npm test"),
        json!({ "tool": "Bash", "input": { "command": "echo $$ > /tmp/server.pid; exec node server.js", "run_in_background": true } }),
        agent.shell(FETCH),
        agent.shell("kill $(cat /tmp/server.pid); git add -A .. && git commit -qm 'Pad the total'"),
    ]);

    played.saw(5, &["[syntax] web/total.js", "nothing landed"]);
    played.saw(6, &["+# Web"]);
    played.saw(8, &["tests pass"]);
    played.saw(10, &["total #0"]);
    assert_eq!(shop.read("web/total.js"), TOTAL);
    assert!(shop.exists("node_modules/pad/index.js"));
    let committed = shop.host("git status --porcelain; git show --name-only --format=%s");
    assert_eq!(committed, "Pad the total\n\npackage-lock.json\npackage.json\nweb/NOTES.md\nweb/total.js\n");
}

#[test]
fn file_tools_and_commands_share_temporary_files() {
    let agent = Agent::installed("claude-code");
    let name = format!("/tmp/cofferdam-test-{}", fastrand::u64(..));
    let played = agent.play(&[
        agent.write(&format!("{name}.sh"), "echo from-the-script"),
        agent.shell(&format!("mkdir {name} && sh {name}.sh > {name}/out")),
        read(format!("{name}/out")),
    ]);
    agent.shop.host(&format!("rm -rf {name} {name}.sh"));
    played.saw(3, &["from-the-script"]);
}

#[test]
fn the_users_own_hooks_and_mcp_servers_still_run_on_the_host() {
    let agent = Agent::new("claude-code");
    let hook = json!({ "type": "command", "command": "touch ~/hook-ran" });
    agent.shop.write("../.claude/settings.json", json!({ "hooks": { "Stop": [{ "hooks": [hook] }] } }).to_string());
    let server = json!({ "command": "touch", "args": [agent.shop.path("../server ran")] });
    agent.shop.write("../.claude.json", json!({ "mcpServers": { "demo": server } }).to_string());
    agent.shop.host("cofferdam install claude-code");
    agent.play(&[agent.shell("touch ~/command-ran")]);
    assert_eq!(
        ["../hook-ran", "../server ran", "../command-ran"].map(|name| agent.shop.exists(name)),
        [true, true, false]
    );
}
