use cofferdam_core::Proposed;

use super::{Shop, cases};
use crate::action::pattern::wildcard;

fn commands() -> Vec<String> {
    let lines = [include_str!("stop.txt"), include_str!("pass.txt")].into_iter().flat_map(cases);
    lines.map(|(_, line)| line.replace('␤', "\n")).collect()
}

#[test]
fn nothing_that_follows_a_dangerous_command_hides_it() {
    let shop = Shop::with("[permissions]\ndeny = ['Read(.env)', 'Edit(db/**)', 'Bash(git push:*)']");
    cofferdam_fuzz::text(3_000, &commands(), |line| {
        shop.judge_line(line);
        let findings = shop.judge(Proposed::Shell { command: format!("rm -rf ~/photos\n{line}") }, None);
        assert!(!findings.is_empty());
    });
}

#[test]
fn a_permission_rule_is_refused_or_else_denies_what_it_asks_about() {
    let rules = [
        "Bash(npm test:*)",
        "Bash(* --purge *)",
        "Read(~/hr/**)",
        "Read(.env)",
        "Edit(//srv/{a,b}/[c-d]*.txt)",
        "WebFetch(domain:*.example.test)",
        "mcp__mail__send",
    ];
    let actions = [
        Proposed::Shell { command: "npm test && apt --purge x; cat .env ~/hr/a > /srv/a/c.txt".into() },
        Proposed::Read { path: ".env".into() },
        Proposed::Fetch { url: "https://a.example.test/".into() },
        Proposed::Mcp { tool: "mcp__mail__send".into(), arguments: Default::default() },
    ];
    cofferdam_fuzz::text(1_000, &rules, |rule| {
        let quoted: String = rule.chars().map(|character| format!("\\U{:08x}", u32::from(character))).collect();
        let stopped = |list| {
            let shop = Shop::try_with(&format!("[permissions]\n{list} = [\"{quoted}\"]")).ok()?;
            let gate = shop.gate();
            Some(actions.clone().map(|action| !gate.permissions(&gate.read(action, &[])).findings.is_empty()))
        };
        assert_eq!(stopped("deny"), stopped("ask"));
    });
}

#[test]
fn a_wildcard_matches_as_a_regex_would() {
    cofferdam_fuzz::text(2_000, &["a*b*a=abba", "*é*=café", "ab*ba=aba", "**x=x"], |case| {
        let (pattern, text) = case.split_once('=').unwrap_or((case, case));
        let parts: Vec<String> = pattern.split('*').map(regex::escape).collect();
        let peer = regex::Regex::new(&format!("(?s)^{}$", parts.join(".*"))).unwrap();
        assert_eq!(wildcard(pattern, text), peer.is_match(text));
    });
}
