use super::*;

/// `-> target` is a link.
fn graph(files: &[(&str, &str)]) -> Graph {
    let content = |text: &str| match text.strip_prefix("-> ") {
        Some(target) => Content::Link(target.into()),
        None => Content::File(text.into()),
    };
    Graph::new(None, files.iter().map(|&(path, text)| (path.to_owned(), content(text))).collect())
}

/// Puts each text at `path` in turn, and checks where its imports lead.
#[track_caller]
fn assert_leads(files: &[(&str, &str)], path: &str, cases: &[(&str, &str)]) {
    let describe = |edge: &Edge| {
        let target = match &edge.target {
            Target::File(file) => file.to_string(),
            Target::Package => "package".to_owned(),
            Target::Unresolved(place) => format!("?{}", place.as_deref().unwrap_or_default()),
        };
        format!("{target} {}", edge.import.kind).replace(" runtime", "")
    };
    let found = cases.iter().map(|&(text, _)| {
        let edges = graph(&[files, &[(path, text)]].concat()).edges(path).unwrap();
        (text, edges.iter().map(describe).collect::<Vec<_>>().join(", "))
    });
    let wrong: Vec<_> = found.zip(cases).filter(|((_, found), (_, expected))| found != expected).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn python() {
    let files = [
        ("src/app/__init__.py", ""),
        ("src/app/ui/__init__.py", ""),
        ("src/app/ui/view.py", ""),
        ("src/app/ui/view.pyi", ""),
        ("src/app/core/__init__.py", ""),
        ("src/app/core/json.py", ""),
        ("src/app/core/alias.py", "-> ../ui/view.py"),
        ("redis/redis.conf", ""),
    ];
    assert_leads(
        &files,
        "src/app/core/a.py",
        &[
            ("from ..ui import view", "src/app/ui/view.py"),
            (
                "from app.ui import (\n  one,\n  two,\n  view as v,\n)\ndef f(): pass",
                "src/app/ui/__init__.py, src/app/ui/view.py",
            ),
            ("from . import json, alias", "src/app/core/json.py, src/app/ui/view.py"),
            ("import json, redis\nfrom redis import Redis", "package, package, package"),
            ("class A:\n  def f():\n    import app.ui.view", "src/app/ui/view.py deferred"),
            ("try:\n  import app.ui\nexcept E:\n  pass", "src/app/ui/__init__.py"),
            ("importlib.import_module('app.ui.view')", "src/app/ui/view.py"),
            ("'''\nimport app.ui\ndef f(): pass\n'''\n# import app", ""),
            ("def broken(:\n  pass\nimport app.ui", "src/app/ui/__init__.py"),
            ("import app.ui.gone\nfrom .gone import a", "?src/app/ui/gone.py, ?src/app/core/gone.py"),
            ("from ...... import a", "?"),
        ],
    );
}

/// <https://github.com/seddonym/import-linter/issues/145>
#[test]
fn python_imports_for_the_type_checker() {
    assert_leads(
        &[("b.py", ""), ("c.py", "")],
        "a.py",
        &[
            ("if t.TYPE_CHECKING:\n  import b\nelse:\n  import c", "b.py type-only, c.py"),
            ("if not TYPE_CHECKING:\n  import b\nelse:\n  import c", "b.py, c.py type-only"),
            ("if TYPE_CHECKING:\n  def f():\n    import b", "b.py type-only"),
        ],
    );
}

/// <https://github.com/python-grimp/grimp/issues/298>
#[test]
fn python_folders_without_an_init_file() {
    assert_leads(
        &[("app/__init__.py", ""), ("app/ui/view.py", "")],
        "app/core/a.py",
        &[
            ("from app.ui import view", "app/ui/view.py"),
            ("from app.ui import gone", "?app/ui/gone.py"),
            ("import app.ui", ""),
        ],
    );
}

/// <https://github.com/tach-org/tach/issues/918>
#[test]
fn a_python_namespace_over_several_roots() {
    let files = [
        ("libs/one/src/acme/one/__init__.py", ""),
        ("libs/two/src/acme/two/__init__.py", ""),
        ("libs/three/pyproject.toml", "[tool.setuptools.packages.find]\nwhere = ['code']"),
        ("libs/three/code/acme/three.py", ""),
    ];
    assert_leads(
        &files,
        "libs/one/src/acme/one/a.py",
        &[
            ("from acme import two", "libs/two/src/acme/two/__init__.py"),
            ("import acme.three", "libs/three/code/acme/three.py"),
            ("import acme.from_an_index", "package"),
        ],
    );
}

#[test]
fn javascript_edge_kinds() {
    let files = [("b.ts", ""), ("package.json", r#"{"dependencies": {"zod": "4"}}"#)];
    assert_leads(
        &files,
        "a.ts",
        &[
            ("import { b } from './b'; b();", "b.ts"),
            ("import { b } from './b';", "b.ts"),
            ("import { B } from './b'; let a: B, c: typeof B; function f(B) { B() }", "b.ts type-only"),
            ("import { B } from './b'; class A extends B {}", "b.ts"),
            ("import { B } from './b'; export { B };", "b.ts"),
            ("import type B from './b'; export { type C } from './b';", "b.ts type-only, b.ts type-only"),
            ("let a: import('./b').B;", "b.ts type-only"),
            ("/// <reference path=\"b.ts\" />", "b.ts type-only"),
            ("export * from './b'; import b = require('./b');", "b.ts, b.ts"),
            ("await import(`./b`); () => require('./b');", "b.ts deferred, b.ts deferred"),
            ("// import './b';\nlet a = \"require('./b')\";", ""),
            ("import 'zod/v4'; import 'node:fs'; import 'path';", "package, package, package"),
            ("import './gone'; import '@/unknown'; import '../../b';", "?gone, ?, ?"),
        ],
    );
    assert_leads(&files, "a.vue", &[("<p>é</p>\n<script setup>\nimport './b'\n</script>", "b.ts")]);
    assert_leads(&files, "a.js", &[("// @flow\nimport './b';\nlet a: number = 1;", "b.ts")]);
    assert!(graph(&[("a.ts", "import './b'; let = = (")]).outline("a.ts").unwrap().gap.is_some());
}

/// <https://github.com/sverweij/dependency-cruiser/issues/364>
#[test]
fn a_js_ending_means_the_typescript_source() {
    assert_leads(
        &[("x.ts", ""), ("y.mts", ""), ("z.js", ""), ("w/index.tsx", "")],
        "a.ts",
        &[("import './x.js'; import './y.mjs'; import './z.js'; import './w';", "x.ts, y.mts, z.js, w/index.tsx")],
    );
}

/// <https://github.com/sverweij/dependency-cruiser/issues/565>, and 818 for `paths` without `baseUrl`.
#[test]
fn the_nearest_tsconfig_gives_the_aliases() {
    let files = [
        ("tsconfig.json", r#"{"compilerOptions": {"baseUrl": ".", "paths": {"@/*": ["lib/*"]}}}"#),
        ("web/tsconfig.json", r#"{"extends": ["@tsconfig/strictest", "./tsconfig.base.json"]}"#),
        ("web/tsconfig.base.json", "{\n// aliases\n\"compilerOptions\": {\"paths\": {\"@/*\": [\"./src/*\"]}},}"),
        ("lib/b.ts", ""),
        ("web/src/b.ts", ""),
    ];
    assert_leads(&files, "web/src/a.ts", &[("import '@/b'; import '@/gone';", "web/src/b.ts, ?web/src/gone")]);
    assert_leads(&files, "a.ts", &[("import '@/b'; import 'web/src/b';", "lib/b.ts, web/src/b.ts")]);
}

/// <https://github.com/sverweij/dependency-cruiser/issues/976> for `default`, and 913 for built output.
#[test]
fn a_workspace_package_leads_to_its_source() {
    let packages = [
        (
            "packages/a/package.json",
            r#"{"name": "@s/a", "exports": {"./plan": {"deno": "./no.ts", "default": "./plan.ts"}}}"#,
        ),
        ("packages/a/plan.ts", ""),
        ("packages/built/package.json", r#"{"name": "built", "main": "dist/index.js"}"#),
        ("packages/built/dist/index.js", ""),
        ("packages/built/src/index.ts", ""),
        ("packages/unbuilt/package.json", r#"{"name": "unbuilt", "exports": {"./*": {"import": "./dist/esm/*.mjs"}}}"#),
        ("packages/unbuilt/src/x.ts", ""),
        ("packages/web/package.json", r##"{"name": "web", "imports": {"#own": "./own.ts"}}"##),
        ("packages/web/own.ts", ""),
    ];
    for workspace in [
        ("package.json", r#"{"workspaces": ["packages/*"]}"#),
        ("pnpm-workspace.yaml", "packages:\n  - 'packages/**'\n  - '!**/test'\n"),
    ] {
        assert_leads(
            &[&packages[..], &[workspace]].concat(),
            "packages/web/a.ts",
            &[
                ("import '@s/a/plan';", "packages/a/plan.ts"),
                ("import '@s/a/hidden';", "?packages/a/hidden"),
                ("import 'built';", "packages/built/src/index.ts"),
                ("import 'unbuilt/x';", "packages/unbuilt/src/x.ts"),
                ("import '#own';", "packages/web/own.ts"),
            ],
        );
    }
}

#[test]
fn rust() {
    let files = [
        ("Cargo.toml", "[workspace.dependencies]\nshop-core = { path = 'core' }\nserde = '1'"),
        ("core/Cargo.toml", "[package]\nname = 'shop-core'"),
        ("core/src/lib.rs", "pub mod money; mod id; pub use id::Id;"),
        ("core/src/money.rs", ""),
        ("core/src/id.rs", ""),
        (
            "app/Cargo.toml",
            "[package]\nname = 'app'\n[dependencies]\nshop-core.workspace = true\nserde.workspace = true",
        ),
        ("app/src/lib.rs", "mod a; pub mod ui; #[path = \"x/y.rs\"] mod odd; pub use ui::form::Form;"),
        ("app/src/ui/mod.rs", "pub mod form;"),
        ("app/src/ui/form.rs", ""),
        ("app/src/a/inner.rs", ""),
        ("app/src/x/y.rs", ""),
    ];
    assert_leads(
        &files,
        "app/src/a.rs",
        &[
            (
                "use crate::{ui::{self, form::Form as F}, odd::*};",
                "app/src/ui/mod.rs, app/src/ui/form.rs, app/src/x/y.rs",
            ),
            ("fn f() { println!(\"{}\", super::ui::draw()); u8::from(Vec::new()) }", "app/src/ui/mod.rs"),
            ("use crate::ui as u; fn f() { u::form::show() }", "app/src/ui/mod.rs, app/src/ui/form.rs"),
            ("use super::*; fn f() { ui::draw() }", "app/src/lib.rs, app/src/ui/mod.rs"),
            ("use crate::Form;", "app/src/ui/form.rs"),
            ("mod inner;", ""),
            ("mod inner; use inner::X; enum E {} use E::*;", "app/src/a/inner.rs"),
            (
                "#[cfg(test)] mod tests { use super::*; use super::super::ui::X; } use crate::odd;",
                "app/src/ui/mod.rs deferred, app/src/x/y.rs",
            ),
            ("use shop_core::{Id, money::Cents};", "core/src/lib.rs, core/src/money.rs"),
            ("use std::fs; #[derive(serde::Serialize)] pub(crate) struct A;", "package, package"),
            ("use crate::gone::X; use nobody::Y;", "?app/src/gone.rs, ?"),
        ],
    );
    assert_leads(&files, "app/tests/it.rs", &[("use app::ui::form;", "app/src/ui/form.rs")]);
    assert_leads(&files, "app/src/ui/form.rs", &[("use super::super::odd::X;", "app/src/x/y.rs")]);
}

#[test]
fn go() {
    let files = [
        ("go.work", "use (\n\t./shop\n\t./tools // ours\n)\n"),
        ("shop/go.mod", "module example.test/shop\nreplace example.test/old v1.0.0 => ../old\n"),
        ("shop/web/a.go", ""),
        ("shop/web/b.go", ""),
        ("shop/web/b_test.go", ""),
        ("tools/go.mod", "module example.test/shop/tools\n"),
        ("tools/t.go", ""),
        ("old/o.go", ""),
    ];
    assert_leads(
        &files,
        "shop/store/s.go",
        &[
            (
                "package s\nimport (\n\t\"fmt\"\n\tw \"example.test/shop/web\"\n)\nvar a = f(\"x\")",
                "package, shop/web/a.go, shop/web/b.go",
            ),
            ("package s\nimport _ \"example.test/shop/tools\"\nimport `example.test/old`", "tools/t.go, old/o.go"),
            ("package s\nimport \"example.test/shopping\"\nimport \"example.test/shop/gone\"", "package, ?shop/gone"),
        ],
    );
}

#[test]
fn loops_of_links_and_reexports_end() {
    assert_leads(&[("b.ts", "-> c.ts"), ("c.ts", "-> b.ts")], "a.ts", &[("import './b';", "?b")]);
    let files = [("src/lib.rs", "mod a; mod b; pub use b::x;"), ("src/b.rs", "pub use crate::x;")];
    assert_leads(&files, "src/a.rs", &[("use crate::x;", "src/lib.rs")]);
}

#[test]
fn a_go_file_that_is_no_part_of_its_package_imports_later() {
    use cofferdam_core::EdgeKind::{Deferred, Runtime};
    for (start, kind) in
        [("package a", Runtime), ("package a_test", Deferred), ("//go:build ignore\n\npackage main", Deferred)]
    {
        let found = (Family::Go.importing().read)(&format!("{start}\nimport b_test \"m/b\"\n"), "a_test.go").unwrap();
        assert_eq!(found.imports[0].kind, kind, "{start}");
    }
}
