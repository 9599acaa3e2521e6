use cofferdam_core::EdgeKind;
use cofferdam_policy::{Rule, RuleKind, Scope};

use super::{Edit, NONE, World};
use crate::kinds::forbid_import::ForbidImport;
use crate::kinds::layers::Layers;
use crate::kinds::no_cycles::{Group, NoCycles};

fn owned(globs: &[&str]) -> Vec<String> {
    globs.iter().map(|&glob| glob.to_owned()).collect()
}

fn forbid(paths: &[&str], to: &[&str], packages: &[&str]) -> Rule {
    let keys = ForbidImport { to: owned(to), packages: owned(packages), edges: EdgeKind::ALL.into() };
    Rule { paths: owned(paths), ..Rule::new("mine", RuleKind::new(keys), Scope::Project) }
}

fn boundary() -> Rule {
    forbid(&["billing/**"], &["subs/**"], &[])
}

fn no_cycles(group: Group) -> Rule {
    Rule::new("mine", RuleKind::new(NoCycles { group, edges: vec![EdgeKind::Runtime] }), Scope::Project)
}

fn world(rule: Rule, tree: &[(&str, &str)], edits: &[Edit<'_>]) -> World {
    let mut world = World::with(edits);
    world.files = tree.iter().map(|&(path, text)| (path.into(), text.into())).collect();
    world.policy.rules.push(rule);
    world
}

fn messages(world: &World) -> Vec<String> {
    world.findings().into_iter().map(|finding| finding.message).collect()
}

const PLAN: (&str, &str) = ("subs/plan.ts", "export const plan = 1;");
const LEGACY: &str = "import '../subs/plan';";

#[test]
fn an_old_violation_stays_old_wherever_it_moves() {
    let moves: [&[Edit<'_>]; 5] = [
        &[("billing/old.ts", LEGACY, "import 'fs';\nimport { plan } from '../subs/plan.js';")],
        &[("billing/old.ts", LEGACY, NONE), ("billing/deep/new.ts", NONE, "import '../../subs/plan';")],
        &[("billing/new.ts", "", LEGACY), ("billing/old.ts", LEGACY, "")],
        &[("billing/old.ts", LEGACY, "import '../subs/tier';"), (PLAN.0, PLAN.1, NONE), ("subs/tier.ts", NONE, PLAN.1)],
        &[("billing/old.ts", "import '../subs/later';", "import '../subs/later';\n"), ("subs/later.ts", NONE, "")],
    ];
    for edits in moves {
        assert_eq!(world(boundary(), &[PLAN], edits).verdict(), "", "{edits:?}");
    }
}

#[test]
fn a_violation_may_not_spread_or_move_in() {
    let changes: [&[Edit<'_>]; 3] = [
        &[("billing/copy.ts", NONE, LEGACY), ("billing/old.ts", LEGACY, &format!("{LEGACY}\n// more"))],
        &[("billing/a.ts", "", LEGACY), ("billing/b.ts", "", LEGACY), ("billing/old.ts", LEGACY, "")],
        &[("billing/new.ts", NONE, LEGACY), ("web/old.ts", LEGACY, NONE)],
    ];
    for edits in changes {
        assert_eq!(world(boundary(), &[PLAN], edits).verdict(), "block mine", "{edits:?}");
    }
}

#[test]
fn an_untouched_import_can_be_sent_somewhere_forbidden() {
    let tsconfig = |folder| format!(r#"{{"compilerOptions": {{"paths": {{"@x/*": ["./{folder}/*"]}}}}}}"#);
    let tree = [PLAN, ("shared/plan.ts", ""), ("billing/a.ts", "import '@x/plan';"), ("billing/b.py", "import subs.x")];
    for (edit, importer) in [
        (("tsconfig.json", &*tsconfig("shared"), &*tsconfig("subs")), "billing/a.ts"),
        (("subs/x.py", NONE, ""), "billing/b.py"),
    ] {
        assert_eq!(world(boundary(), &tree, &[edit]).findings()[0].path, Some(importer.into()));
    }
    let tree = [PLAN, ("billing/a.ts", "import './plan';")];
    let link = world(boundary(), &tree, &[("billing/plan.ts", "", "-> ../subs/plan.ts")]);
    assert_eq!(messages(&link), ["billing/a.ts may not import subs/plan.ts"]);
}

#[test]
fn what_the_graph_cannot_see_is_reported() {
    let adding = |text: &str| world(boundary(), &[PLAN], &[("billing/a.ts", "import './old';", text)]).verdict();
    assert_eq!(adding("import './old'; import 'fs';"), "");
    assert_eq!(adding("import './old'; import './soon';"), "observe mine");
    assert_eq!(adding("import '../subs/soon';"), "block mine, observe mine");
    assert_eq!(adding(&format!("{LEGACY} x = {}1", "!".repeat(30_000))), "escalate syntax, escalate mine");
}

#[test]
fn history_and_commits() {
    let edit = [("billing/a.ts", "", LEGACY)];
    assert_eq!(world(boundary(), &[PLAN], &edit).knowing("billing/a.ts", &[LEGACY]).verdict(), "");
    assert_eq!(world(boundary(), &[PLAN], &[]).commit(&edit).verdict(), "block mine");
}

#[test]
fn packages_are_named_as_imports_spell_them() {
    let rule = || forbid(&[], &[], &["os.path", "lodash", "@aws-sdk/*", "fs", "std::process", "net/http"]);
    for (path, text, is_forbidden) in [
        ("a.py", "from os import path", true),
        ("a.py", "import os, fsspec", false),
        ("a.ts", "import 'lodash/fp';", true),
        ("a.ts", "import 'lodash.merge'; import './lodash';", false),
        ("a.ts", "import '@aws-sdk/s3/deep';", true),
        ("a.ts", "import 'node:fs/promises';", true),
        ("a.rs", "fn f() { std::process::exit(1) }", true),
        ("a.go", "package a\nimport \"net/http/pprof\"", true),
    ] {
        let verdict = world(rule(), &[], &[(path, NONE, text)]).verdict();
        assert_eq!(verdict.starts_with("block mine"), is_forbidden, "{text}");
    }
}

#[test]
fn a_file_added_to_a_go_package_is_no_new_import() {
    let tree = [("go.mod", "module m"), ("billing/a.go", "package a\nimport \"m/subs\""), ("subs/a.go", "package s")];
    assert_eq!(world(boundary(), &tree, &[("subs/b.go", NONE, "package s")]).verdict(), "");
}

#[test]
fn the_most_specific_layer_holds_a_file() {
    let keys =
        Layers { layers: owned(&["app/**", "app/mid/**", "app/db/**"]), strict: true, edges: EdgeKind::ALL.into() };
    let rule = Rule::new("mine", RuleKind::new(keys), Scope::Project);
    let tree = [("app/main.py", ""), ("app/mid/m.py", ""), ("app/db/d.py", "")];
    let adding = |path, text| messages(&world(rule.clone(), &tree, &[(path, NONE, text)]));
    assert_eq!(adding("app/a.py", "import app.mid.m, app.main"), [""; 0]);
    assert_eq!(adding("app/a.py", "import app.db.d"), ["app/a.py may not import app/db/d.py: that skips `app/mid/**`"]);
    assert_eq!(
        adding("app/db/a.py", "import app.main"),
        ["app/db/a.py may not import app/main.py: `app/**` is above `app/db/**`"]
    );
}

#[test]
fn a_cycle_is_shown_once_by_its_shortest_path() {
    let tree = [("b.py", "import c, d"), ("c.py", "import d"), ("d.py", "import a")];
    let closing = world(no_cycles(Group::File), &tree, &[("a.py", NONE, "import b")]);
    assert_eq!(messages(&closing), ["this import closes a cycle: a.py → b.py → d.py → a.py"]);
    let both_new = [("a.py", NONE, "import b"), ("b.py", NONE, "import a")];
    assert_eq!(world(no_cycles(Group::File), &[], &both_new).verdict(), "block mine");
}

#[test]
fn an_old_cycle_may_be_edited_imported_and_renamed() {
    let changes: [&[Edit<'_>]; 3] = [
        &[("a.py", "import b", "import os\nfrom b import more")],
        &[("c.py", NONE, "import a")],
        &[("a.py", "import b", NONE), ("b.py", "import a", "import z"), ("z.py", NONE, "import b")],
    ];
    for edits in changes {
        let tree = [("a.py", "import b"), ("b.py", "import a")];
        assert_eq!(world(no_cycles(Group::File), &tree, edits).verdict(), "", "{edits:?}");
    }
}

/// <https://github.com/sverweij/dependency-cruiser/issues/695>
#[test]
fn a_type_only_edge_anywhere_breaks_a_cycle() {
    let tree = [("b.ts", "import type { C } from './c';"), ("c.ts", "import './a';")];
    assert_eq!(world(no_cycles(Group::File), &tree, &[("a.ts", "", "import './b';")]).verdict(), "");
    let hardened = [("b.ts", tree[0].1, "import './c';")];
    assert_eq!(world(no_cycles(Group::File), &[tree[1], ("a.ts", "import './b';")], &hardened).verdict(), "block mine");
}

/// <https://github.com/sverweij/dependency-cruiser/issues/671>
#[test]
fn a_cycle_through_a_barrel_can_be_excepted() {
    let (tree, edit) = ([("ui/index.ts", "export * from './a';")], [("ui/a.ts", "", "import '.';")]);
    assert!(world(no_cycles(Group::File), &tree, &edit).findings()[0].instead.starts_with("Import from the file that"));
    let rule = Rule { except: owned(&["**/index.ts"]), ..no_cycles(Group::File) };
    assert_eq!(world(rule, &tree, &edit).verdict(), "");
}

#[test]
fn packages_can_form_a_cycle_where_files_do_not() {
    let tree = [
        ("a/package.json", "{}"),
        ("a/src/x.ts", "import '../../b/y';"),
        ("a/z.ts", ""),
        ("b/package.json", "{}"),
        ("b/y.ts", ""),
    ];
    let edit = [("b/w.ts", NONE, "import '../a/z';")];
    assert_eq!(world(no_cycles(Group::File), &tree, &edit).verdict(), "");
    assert_eq!(messages(&world(no_cycles(Group::Package), &tree, &edit)), ["this import closes a cycle: b → a → b"]);
    let tangled = [&tree[..], &[("b/old.ts", "import '../a/src/x';")]].concat();
    assert_eq!(world(no_cycles(Group::Package), &tangled, &edit).verdict(), "");
}
