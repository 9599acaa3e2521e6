//! A verdict in the forms that CI services show beside the code.

use std::collections::BTreeSet;

use cofferdam_core::{Decision, Finding, Verdict, printable};
use serde_json::{Value, json};

/// Where a finding about no one file is shown: code scanning refuses a result with no location.
const POLICY_FILE: &str = "cofferdam.toml";

/// GitHub Actions workflow commands, one line for each finding.
pub fn github(verdict: &Verdict) -> String {
    let data = |text: &str| text.replace('%', "%25").lines().map(printable).collect::<Vec<_>>().join("%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let command = |finding: &Finding| {
        let level = level(finding, "notice");
        let file = finding.path.iter().map(|path| format!("file={},", property(&path.to_str_lossy())));
        let place: String = file.chain(finding.line.map(|line| format!("line={line},"))).collect();
        format!("::{level} {place}title={}::{}\n", property(&finding.rule), data(&explanation(finding)))
    };
    verdict.findings.iter().map(command).collect()
}

/// SARIF 2.1.0.
pub fn sarif(verdict: &Verdict) -> Value {
    let rules: BTreeSet<&str> = verdict.findings.iter().map(|finding| finding.rule.as_str()).collect();
    let result = |finding: &Finding| {
        let uri = uri(finding.path.as_ref().map_or(POLICY_FILE.as_bytes(), |path| path.as_bytes()));
        json!({
            "ruleId": finding.rule,
            "level": level(finding, "note"),
            "message": { "text": explanation(finding) },
            "locations": [{ "physicalLocation": {
                "artifactLocation": { "uri": uri, "uriBaseId": "%SRCROOT%" },
                "region": { "startLine": finding.line.unwrap_or(1) },
            } }],
            "properties": { "decision": finding.decision, "owners": finding.owners },
        })
    };
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "cofferdam",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": rules.iter().map(|id| json!({ "id": id })).collect::<Vec<_>>(),
            } },
            "results": verdict.findings.iter().map(result).collect::<Vec<_>>(),
        }],
    })
}

fn level(finding: &Finding, mildest: &'static str) -> &'static str {
    match finding.decision {
        Decision::Block => "error",
        Decision::Escalate => "warning",
        Decision::Observe | Decision::Allow => mildest,
    }
}

fn explanation(finding: &Finding) -> String {
    let why = finding.why.iter().map(|why| format!("\nWhy: {why}"));
    let owners = (!finding.owners.is_empty()).then(|| format!("\nOwners: {}", finding.owners.join(", ")));
    format!("{}\nInstead: {}{}", finding.message, finding.instead, why.chain(owners).collect::<String>())
}

fn uri(path: &[u8]) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte);
    path.iter()
        .map(|&byte| if is_plain(byte) { char::from(byte).to_string() } else { format!("%{byte:02X}") })
        .collect()
}
