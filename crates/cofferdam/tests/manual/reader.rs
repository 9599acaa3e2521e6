//! Someone who types an example: in a small project with a remote, beside a forge and a scripted model.

use serde_json::{Value, json};

use crate::agent::{Agent, Played};
use crate::pages::{ROOT, is_set_up};
use crate::support::Shop;

const REPORT: &str = "No tax is added\n";
const PACKAGE: &str = r#"{"name": "shop", "version": "1.0.0", "scripts": {"test": "echo all is well"},
  "dependencies": {"prices": "file:prices"}}"#;

/// Has both Claude Code and Codex.
pub struct Reader(pub Agent);

/// With an uncommitted edit.
pub fn furnish(shop: &mut Shop) {
    shop.write("../bug.md", REPORT);
    shop.write("bug.md", REPORT);
    shop.write("package.json", PACKAGE);
    shop.write("prices/package.json", r#"{"name": "prices", "version": "1.0.0"}"#);
    shop.write("src/cart.ts", "export {};\n");
    shop.host(&format!("cp {ROOT}/examples/shop/codemod.sh .; git add -A; git commit -qm more"));
    shop.add_remote();
    shop.host("echo '// draft' >> src/cart.ts");
}

impl Reader {
    pub fn new() -> Self {
        let mut agent = Agent::new("codex");
        agent.add("claude-code");
        furnish(&mut agent.shop);
        agent.shop.write("../reader.sh", include_str!("reader.sh"));
        agent.shop.write("../forge/issue-412.json", json!({ "title": REPORT.trim(), "body": "" }).to_string());
        let quiet_npm = [("npm_config_audit", "false"), ("npm_config_fund", "false")];
        agent.shop.env.extend(quiet_npm.map(|(name, value)| (name.to_owned(), value.into())));
        Self(agent)
    }

    pub fn with_microvm() -> Self {
        let (mut reader, folder) = (Self::new(), set_up("COFFERDAM_MICROVM"));
        let path = format!("{}:{folder}/bin", reader.shop().env["PATH"].display());
        let variables = [("PATH", path), ("COFFERDAM_GUEST", format!("{folder}/guest"))];
        reader.0.shop.env.extend(variables.map(|(name, value)| (name.to_owned(), value.into())));
        reader
    }

    pub fn shop(&self) -> &Shop {
        &self.0.shop
    }

    /// The model's part in a turn in which the harness writes `src/tax.py`.
    pub fn turn_of(&mut self, harness: &'static str) -> [Value; 2] {
        self.0.name = harness;
        [self.0.write("src/tax.py", "RATE = 0.2"), json!({ "text": "Fixed." })]
    }

    /// Every line has to succeed.
    pub fn types(&mut self, script: &str, model: &[Value]) -> Played {
        let lines: Vec<&str> = script.lines().filter(|line| !is_set_up(line.trim_start())).collect();
        self.shop().write("../example.sh", format!("source ~/reader.sh\n{}\n", lines.join("\n")));
        self.0.words =
            "python3 -B ../forge/forge.py ../forge bash ../example.sh".split(' ').map(str::to_owned).collect();
        self.0.play(model)
    }
}

/// What the install script that `scripts/test` runs for this variable has printed.
pub fn set_up(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("set {variable} as scripts/test does"))
}
