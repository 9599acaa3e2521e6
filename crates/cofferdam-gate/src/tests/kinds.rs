use cofferdam_code::Language;
use cofferdam_policy::{Located, Rule, RuleKind, Scope};

use super::*;
use crate::kinds::companion::Companion;
use crate::kinds::dependency::Dependency;
use crate::kinds::owners::Owners;
use crate::kinds::pattern::Pattern;
use crate::kinds::public_api::PublicApi;

/// The messages of a handover, under one rule of this kind.
fn said(kind: Option<RuleKind>, files: &[(&str, &str)], edits: &[Edit<'_>]) -> String {
    let mut world = World::with(edits);
    world.files.extend(files.iter().map(|&(path, text)| (path.into(), text.into())));
    world.policy.rules.extend(kind.map(|kind| Rule::new("mine", kind, Scope::User)));
    world.findings_at(Occasion::Handover).iter().map(|it| it.message.as_str()).collect::<Vec<_>>().join("; ")
}

/// Each case is an edit and a part of what is said to it, or nothing if it passes.
#[track_caller]
fn assert_cases(kind: Option<RuleKind>, cases: &[(&str, &str, &str, &str)]) {
    let outcomes = cases.iter().map(|case| (case, said(kind.clone(), &[], &[(case.0, case.1, case.2)])));
    let wrong: Vec<_> =
        outcomes.filter(|(case, said)| !said.contains(case.3) || said.is_empty() != case.3.is_empty()).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
#[rustfmt::skip]
fn patterns_in_each_language() {
    for (language, pattern, path, code) in [
        (Language::Rust, "$X.unwrap()", "a.rs", "fn f() { g(1).unwrap(); }"),
        (Language::Rust, "println!($$$)", "a.rs", "fn f() { println!(\"{}\", 1); }"),
        (Language::Go, "fmt.Println($A)", "a.go", "package a\nfunc f() { fmt.Println(1) }"),
        (Language::Go, "panic($$$)", "a.go", "package a\nfunc f() { panic(1) }"),
        (Language::Go, "os.Args", "a.go", "package a\nvar x = os.Args[1]"),
        (Language::Java, "System.out.println($$$)", "A.java", "class A { void f() { System.out.println(1); } }"),
        (Language::Python, "os.environ[$K]", "a.py", "x = os.environ['A']"),
        (Language::JavaScript, "process.env.$NAME", "a.mjs", "f(process.env.A)"),
    ] {
        let kind = RuleKind::new(Pattern { language, pattern: Located { text: pattern.into(), origin: String::new() } });
        assert_cases(Some(kind), &[(path, NONE, code, "not allowed"), (path, code, &format!("\n\n{}\n", code.replace('1', "2")), "")]);
    }
}

#[test]
#[rustfmt::skip]
fn an_api_may_grow_and_be_reformatted_but_not_break() {
    assert_cases(Some(RuleKind::new(PublicApi)), &[
        ("a.ts", "export function f({a}: {a: () => void}) {}", "export function f({a, b}: {a: () => void; b?: Map<A, B>}) {}", ""),
        ("a.ts", "export function f({a}: {a: number}) {}", "export function f({a, b}: {a: number; b: {c?: 1}}) {}", "signature"),
        ("a.ts", "export function f(a: 'x' | 'y'): void {}", "export const f = (\n  b: | \"x\" | \"y\" | 'z', // c\n  d?: 1,\n): void => {}", ""),
        ("a.ts", "export function f(a: number) {}", "function f(a: number) {}\nexport { f }", ""),
        ("a.ts", "function f(a) {}\nexport { f as g }", "function f(a, b) {}\nexport { f as g }", "signature of `g`"),
        ("a.ts", "export type T = { a: 1 }", "export interface T { a: 1; b?: 2 }", ""),
        ("a.ts", "export type T = { a: 1 }", "export type T = { a: 1; b: 2 }", "`T.b` is new"),
        ("a.ts", "export class C { private p() {} m() {} }", "export class C { m() {} n() {} }", ""),
        ("a.ts", "export class C { m() {} }", "export class C {}", "`C.m` is removed"),
        ("a.ts", "export const a = 1", NONE, "`a` is removed"),
        ("a.js", "function f(a) {}\nmodule.exports = { f }", "module.exports = {}", "`f` is removed"),
        ("a.py", "def f(a, *, b=1): ...\ndef _g(): ...", "def f(a: int, c=2, *, d=3, b=5) -> int: ...", ""),
        ("a.py", "def f(a): ...", "def f(b): ...", "signature of `f`"),
        ("a.py", "def f(a=1): ...", "def f(a): ...", "signature of `f`"),
        ("a.py", "__all__ = ['f']\ndef f(): ...\ndef g(): ...", "__all__ = ['f']\nfrom .b import f", ""),
        ("a.py", "from .b import f", "", ""),
        ("p/__init__.py", "from .b import f", "", "`f` is removed"),
        ("a.rs", "pub fn f(a: u8) {}\nstruct P;\nimpl P { pub fn g() {} }", "pub fn f(mut b: u8,) {}", ""),
        ("a.py", "class C:\n @property\n def p(s): ...", "class C:\n def p(s): ...", "signature of `C.p`"),
        ("a.py", "class C:\n @property\n def p(s): ...", "class C:\n p: int = 1", ""),
        ("a.go", "package a\nfunc (s S) M() {}", "package a\nfunc (s *S) M() {}", "signature of `S.M`"),
        ("a.go", "package a\nfunc (s *S) M() {}", "package a\nfunc (s S) M() {}", ""),
        ("a.rs", "pub fn f() {}", "pub(crate) fn f() {}", "`f` is removed"),
        ("a.rs", "#[derive(Clone)]\npub struct S;", "pub struct S;", "impl Clone"),
        ("a.rs", "pub trait T {}", "pub trait T { fn f(); }", "`T.f` is new"),
        ("a.go", "package a\nfunc F(a, b int) {}\nfunc g() {}", "package a\nfunc F(x int, y int) {}", ""),
        ("a.go", "package a\nfunc (s *S) M(a []int) {}", "package a\nfunc (s *S) M(a []string) {}", "signature of `S.M`"),
        ("a.go", "package a\ntype S struct{ A int }", "package a\ntype S struct{ a int }", "`S.A` is removed"),
    ]);
    for (code, from, to, expected) in [
        ("package a\nfunc F() {}", "a.go", "b.go", ""),
        ("pub fn f() {}", "src/a.rs", "src/a/mod.rs", ""),
        ("def f(): ...", "a/__init__.py", "a.py", ""),
        ("export function f() {}", "a.js", "a.ts", ""),
        ("def f(): ...", "a.py", "a/b.py", "the export `f` is removed"),
    ] {
        assert_eq!(said(Some(RuleKind::new(PublicApi)), &[], &[(from, code, NONE), (to, NONE, code)]), expected, "{to}");
    }
    let moved = [("a.ts", "export function f() {}", "export * from './b'"), ("b.ts", NONE, "export function f() {}")];
    assert_eq!(said(Some(RuleKind::new(PublicApi)), &[], &moved), "");
}

#[test]
#[rustfmt::skip]
fn new_packages_in_each_manifest() {
    let kind = Some(RuleKind::new(Dependency { allow: vec!["ok-*".into()], deny: vec!["bad_pkg".into()], licenses: Vec::new() }));
    assert_cases(kind.clone(), &[
        ("package.json", "{}", r#"{"devDependencies": {"ok-a": "npm:bad_pkg@1"}}"#, "denied"),
        ("package.json", r#"{"dependencies": {"a": "1"}}"#, r#"{"devDependencies": {"a": "2", "b": "workspace:*"}}"#, ""),
        ("Cargo.toml", "", "[target.'cfg(unix)'.dependencies]\nx = { package = 'bad-pkg' }", "denied"),
        ("Cargo.toml", "", "[dependencies]\na.path = 'a'\nb.workspace = true\nok_c = '1'", ""),
        ("pyproject.toml", "", "[project]\ndependencies = ['Bad.Pkg[x]>=1']", "denied"),
        ("requirements-dev.txt", "a==1", "-r b.txt\n# c\nA==2 \\\n  --hash=sha256:0\n-e .", ""),
        ("setup.py", "", "setup(install_requires=['new'])", "`new` is a new"),
        ("setup.cfg", "", "[options]\ninstall_requires =\n  new>1\nzip_safe = no", "`new` is a new"),
        ("setup.py", "", "A = ['ok-a']\nA.append('bad_pkg')\nB = {'x': A + B}\nsetup(extras_require=B)", "denied"),
        ("setup.py", "", "A = ['bad_pkg']\nsetup(keywords=A)", ""),
        ("setup.cfg", "", "[options]\ninstall-requires:\n  bad_pkg", "denied"),
        ("Requirements.txt", "", "bad_pkg==1", "denied"),
        ("Cargo.toml", "", "[dev_dependencies]\nbad_pkg = '1'", "denied"),
        ("go.mod", "module m", "module m\nrequire(\n\tBad_Pkg v1.0.0\n)", "denied"),
        ("go.mod", "module m", "module m\nrequire (\n\ta.test/x v1.0.0\n)", "`a.test/x` is a new"),
        ("go.mod", "module m", "module m\nrequire a.test/x v1.0.0 // indirect", "`a.test/x` is a new"),
        ("go.mod", "module m", "module m\nrequire ok-a v1.0.0\nrequire a.test/x v1.0.0 // indirect", ""),
        ("go.mod", "module m", "module m\nrequire ok-a v1.0.0\nrequire bad_pkg v1.0.0 // indirect", "denied"),
        ("go.mod", "require a.test/x v1.0.0 // indirect", "require a.test/x v1.0.0", ""),
    ]);
    let own = [("lib/package.json", r#"{"name": "lib", "dependencies": {"zod": "4"}}"#)];
    assert_eq!(said(kind, &own, &[("package.json", "{}", r#"{"dependencies": {"lib": "1", "zod": "4"}}"#)]), "");
}

#[test]
fn an_old_match_may_move_but_pays_for_no_new_one() {
    let pattern = Located { text: "print($$$)".into(), origin: String::new() };
    let kind = || Some(RuleKind::new(Pattern { language: Language::Python, pattern: pattern.clone() }));
    let (old, other) = (lines(0..9) + "print(1)\n", lines(10..19));
    assert_eq!(said(kind(), &[], &[("a.py", &old, &lines(0..9)), ("b.py", &other, &format!("{other}print(1)\n"))]), "");
    assert_eq!(said(kind(), &[], &[("a.py", "def f(x):\n    print(x)\n", "def f(y):\n    print(y)\n")]), "");
    assert_ne!(said(kind(), &[], &[("a.py", &old, &format!("print(2)\n{}", lines(0..9)))]), "");
}

#[test]
fn a_companion_may_not_be_dropped_and_an_old_gap_is_no_fault() {
    let kind = || Some(RuleKind::new(Companion { requires: vec!["{dir}/{stem}.test.ts".into()] }));
    assert_eq!(said(kind(), &[("[id]/a.ts", "")], &[("[id]/a.test.ts", "1", NONE)]), "[id]/a.ts needs [id]/a.test.ts");
    assert_eq!(said(kind(), &[("a.test.ts", "")], &[("a.ts", NONE, "1")]), "");
    assert_eq!(said(kind(), &[], &[("a.ts", "1", "2"), ("b.ts", "3", NONE), ("c/b.ts", NONE, "3")]), "");
}

#[test]
fn a_change_cannot_disown_its_files() {
    let edits = [("CODEOWNERS", "/a.txt @one", ""), ("a.txt", "1", "2")];
    assert!(said(Some(RuleKind::new(Owners)), &[], &edits).contains("a.txt needs a review by @one"));
}

#[test]
#[rustfmt::skip]
fn faking_green() {
    const PY: &str = "def test_a():\n    assert total(1) == 2\n";
    const JS: &str = "describe('s', () => { it('a', () => { expect(total(1)).toBe(2) }) })";
    const RS: &str = "#[test]\nfn a() { assert_eq!(total(1), 2); }";
    const GO: &str = "package a\nfunc TestA(t *testing.T) { if total(1) != 2 { t.Fatal(1) } }";
    assert_cases(None, &[
        ("test_a.py", PY, &format!("@pytest.mark.xfail(reason='x')\n{PY}"), "skipped"),
        ("test_a.py", PY, &format!("pytestmark = pytest.mark.skip\n{PY}"), "skipped"),
        ("test_a.py", PY, "def test_a():\n    assert True\n", "no longer asserts"),
        ("test_a.py", PY, "# gone\n", "is gone"),
        ("test_a.py", PY, &PY.replace("test_a", "test_b"), ""),
        ("test_a.py", PY, "def same(a):\n    assert a == 2\ndef test_a():\n    same(total(1))\n", ""),
        ("test_a.py", PY, &format!("{PY}@pytest.mark.skipif(WINDOWS)\ndef test_b():\n    assert b\n"), ""),
        ("a.test.ts", JS, &JS.replace("describe", "describe.skip"), "skipped"),
        ("a.test.ts", JS, &JS.replace("it(", "xit("), "skipped"),
        ("a.test.ts", NONE, &JS.replace("it(", "it.only("), "focused"),
        ("a.test.ts", JS, &JS.replace("total(1)", "2"), "no longer asserts"),
        ("a.test.ts", &JS.replace("it(", "it.skip("), &JS.replace("it(", "it.skip(").replace('2', "3"), ""),
        ("a.test.ts", JS, &JS.replace("'a',", "'a', { skip: true },"), "skipped"),
        ("a.test.ts", JS, &JS.replace("'a',", "'a', { skip: false, timeout: 9 },"), ""),
        ("a.test.ts", JS, &JS.replace("expect", "return; expect"), "no longer asserts"),
        ("a.test.ts", JS, &JS.replace("expect", "if (a) return; else return expect"), ""),
        ("test_a.py", PY, &PY.replace("assert", "return\n    assert"), "no longer asserts"),
        ("a_test.go", GO, &format!("//go:build ignore\n\n{GO}"), "skipped"),
        ("a.rs", RS, &RS.replace("\nfn", "\n#[ignore]\nfn"), "skipped"),
        ("a.rs", RS, "#[test]\nfn a() { total(1); }", "no longer asserts"),
        ("a_test.go", GO, &GO.replace("{ if", "{ t.Skip(); if"), "skipped"),
        ("ATest.java", "class A { @Test void a() { assertTrue(b); } }", "class A { @Disabled @Test void a() { assertTrue(b); } }", "skipped"),
    ]);
    assert!(said(None, &[], &[("tests/test_a.py", PY, NONE), ("tests/off_a.py", NONE, PY)]).contains("is gone"));
    assert_eq!(said(None, &[], &[("tests/test_a.py", PY, NONE), ("tests/a_test.py", NONE, PY)]), "");
    assert_eq!(said(None, &[], &[("a.py", "def total(a): ...", ""), ("test_a.py", PY, NONE)]), "");
}
