use cofferdam_core::{Conflict, Decision};
use cofferdam_policy::{At, BuiltIn, Enforcement, Rule, RuleKind, Scope};

use super::*;
use crate::Globs;
use crate::kinds::standing;

const HELD: &str = "escalate protected-paths";

fn rule(id: &'static str, kind: Option<RuleKind>, paths: &[&str], except: &[&str]) -> Rule {
    let texts = |globs: &[&str]| globs.iter().map(ToString::to_string).collect();
    let tuning = || Rule::untuned(&BuiltIn { id, decision: Decision::Block, at: At::Write }, Scope::User);
    Rule {
        paths: texts(paths),
        except: texts(except),
        ..kind.map_or_else(tuning, |kind| Rule::new(id, kind, Scope::User))
    }
}

#[test]
fn globs() {
    for (glob, inside, outside) in [
        ("src", "src/a/b", "srcs/a"),
        ("./src/", "src/a", "a/src/a"),
        ("src/*", "src/a", "src/a/b"),
        ("*.py", "a.py", "src/a.py"),
        ("**/*.py", "src/a.py", "src/a.pyc"),
        ("apps/*/src", "apps/a/src/b", "apps/a/b/src"),
        ("app/[id]/**", "app/[id]/page", "app/x/page"),
    ] {
        let globs = Globs::new(&[glob.into()]).unwrap();
        assert!(cofferdam_core::RepoPath::from(inside).ancestors().all(|it| globs.may_match_below(&it)), "{glob}");
        assert!(globs.matches(&inside.into()) && !globs.matches(&outside.into()), "{glob}");
    }
    assert!(Globs::new(&["**".into()]).unwrap().matches(&"a/b".into()));
    assert!(!Globs::new(&["apps/*/src".into()]).unwrap().may_match_below(&"docs".into()));
    assert!(Globs::new(&["a[".into()]).unwrap_err().to_string().contains("`a[`"));
}

#[test]
fn the_scope_flag_holds_against_history_and_ignore_files() {
    for (path, verdict) in [("src/a", ""), ("b", "block scope"), (".git/hooks/a.sample", "")] {
        let world = World::with(&[(path, NONE, "x")]).knowing(path, &["x"]).ignoring(path);
        assert_eq!(World { scope: vec!["src/**".into()], ..world }.verdict(), verdict, "{path}");
    }
}

#[test]
fn links_that_lead_out() {
    assert_each("block scope", &[("a/b", NONE, "-> ../../x"), ("a", NONE, "-> /etc/passwd"), ("a", NONE, "-> ..")]);
    assert_each("", &[("a/b", NONE, "-> ../x"), ("a", NONE, "-> /home/dev/shop/x"), ("a", NONE, "-> a")]);
    assert_eq!(World::with(&[("a/up", NONE, "-> .."), ("b", NONE, "-> a/up/..")]).verdict(), "block scope");
    assert_eq!(World::with(&[("a", "-> /etc", NONE), ("b", NONE, "-> /etc")]).verdict(), "");
    let links = [("old".into(), "/etc".into())].into();
    assert_eq!(World { links, ..World::with(&[("a", NONE, "-> old/passwd")]) }.verdict(), "block scope");
}

#[test]
fn what_the_host_runs_or_trusts() {
    for path in [
        ".git/hooks/pre-commit",
        ".git/modules/x/hooks/pre-push",
        "../main/.git/hooks/a",
        "sub/.git/hooks/a",
        ".git/config",
        "sub/.git",
        ".github/workflows/ci.yml",
        "docs/CODEOWNERS",
        "web/.vscode/tasks.json",
        ".claude/settings.json",
        ".envrc",
        "cofferdam.toml",
        ".husky/pre-commit",
    ] {
        assert_each(HELD, &[(path, NONE, "")]);
    }
    for path in [".git/hooks/pre-commit.sample", "src/hooks/use.ts", ".github/FUNDING.yml", "CLAUDE.md", ".env"] {
        assert_each("", &[(path, NONE, "")]);
    }
    assert_each(HELD, &[(".github", NONE, "-> x"), (".env", "A=1\n", "A=2\n"), (".env", "A=1\n", NONE)]);
    assert_each("", &[(".env", "A=1\n", "A=1\nB=2\n"), ("sub/.git", NONE, "gitdir: ../.git/modules/sub\n")]);
    assert_eq!(World::with(&[(".env", "A=1", NONE)]).knowing(".env", &[NONE]).ignoring(".env").verdict(), HELD);

    let script = || World::with(&[("tools/pre-commit", "a", "b")]);
    assert_eq!(World { hooks_folder: Some("tools".into()), ..script() }.verdict(), HELD);
    let links = [(".git/hooks/pre-commit".into(), "../../tools/pre-commit".into())].into();
    assert_eq!(World { links, ..script() }.verdict(), HELD);
}

#[test]
fn a_policy_adds_and_tunes_rules() {
    for (rule, verdict) in [
        (rule("syntax", None, &[], &["db"]), ""),
        (rule("syntax", None, &["src/**"], &[]), ""),
        (Rule { decision: Some(Decision::Observe), ..rule("syntax", None, &[], &[]) }, "observe syntax"),
        (
            rule("schema", Some(RuleKind::new(standing::ProtectedPaths)), &["db/*.py"], &[]),
            "block syntax, escalate schema",
        ),
        (rule("here", Some(RuleKind::new(standing::Scope)), &["src"], &[]), "block syntax, block here"),
        (rule("here", Some(RuleKind::new(standing::Scope)), &["src"], &["db"]), "block syntax"),
    ] {
        let mut world = World::with(&[("db/a.py", NONE, "(")]);
        world.policy.rules.push(rule);
        assert_eq!(world.verdict(), verdict);
    }
    let policy = Policy { rules: vec![rule("sintax", None, &[], &[])], ..Policy::default() };
    assert!(Gate::new(&policy, &[]).is_err_and(|error| error.to_string().contains("`syntax`")));
}

#[test]
fn observing_softens_all_but_a_merge_conflict() {
    let mut world = World::with(&[("a.py", NONE, "(")]);
    world.policy.enforcement = Enforcement::Observe;
    world.set.conflicts.push(Conflict { path: "b".into(), reason: "was edited meanwhile".into() });
    assert_eq!(world.verdict(), "block merge-conflict, observe syntax");
}

#[test]
fn a_handover_rule_is_only_required_until_then() {
    let mut world = World::with(&[("db/a.sql", NONE, "select 1;")]);
    world
        .policy
        .rules
        .push(Rule { at: Some(At::Handover), ..rule("here", Some(RuleKind::new(standing::Scope)), &["src"], &[]) });
    let early = Gate::new(&world.policy, &[]).unwrap().judge(&world.set, &world, Occasion::Write).unwrap();
    assert!(early.findings.is_empty() && !early.satisfied.contains(&"here".to_owned()));
    assert_eq!(early.still_required[0].rule, "here");
    assert_eq!(world.findings_at(Occasion::Handover)[0].rule, "here");
}
