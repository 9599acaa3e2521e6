use super::*;

fn check(name: &str, bytes: impl AsRef<[u8]>) -> Result<(), Problem> {
    Language::of(name).unwrap().check(&decode(bytes.as_ref()))
}

#[test]
fn an_error_has_its_line() {
    for (name, text, line) in [
        ("a.py", "x = 1\n  y = 2\n", 2),
        ("a.py", "x = 1\r\ndef f(:\r\n", 2),
        ("a.py", "x = 1\nif x:\n", 2),
        ("a.py", "print 'two'\n", 1),
        ("a.ts", "let a = 1;\nlet b: = 2;\n", 2),
        ("a.js", "let a;\nlet = = 2;\n", 2),
        ("a.js", "let a;\nlet b: number = 2;\n", 2),
        ("a.tsx", "let a = 1;\nlet b = <p>{= 2}</p>;\n", 2),
        ("a.rs", "fn a() {}\nfn b() { let = 1; }\n", 2),
        ("a.rs", "#!/usr/bin/env cargo\nfn b() {\n", 2),
        ("a.rs", "fn a() {}\n#[test]\n", 2),
        ("a.go", "pakage a\n", 1),
        ("a.go", "package a\nfunc ( {}\n", 2),
        ("a.go", "package a\n\nfunc f() {\n\tx := := 1\n}\n", 4),
        ("a.go", "package a\n\n/* a\nb */\nvar s = `a\nb`\nvar t = \"open\n", 7),
        ("A.java", "class A {\n  boolean a = o instanceof S.C(int r);\n  int = ;\n}\n", 3),
        ("A.java", "class A {\n  int = ;\n}\n", 2),
        ("A.java", "class A {\n  void f() {\n    int a = 1\n  }\n}\n", 3),
        ("a.json", "{\"a\": 1,\n \"b\": }\n", 2),
        ("a.json", "{\"a\": 1\n \"b\": 2}\n", 1),
        ("package.json", "{\n// no\n}\n", 2),
        ("package.json", "{\n\"a\": 1,}\n", 2),
        ("tsconfig.json", "{\n\"a\": }\n", 2),
        ("a.toml", "a = 1\nb = = 2\n", 2),
        ("Cargo.lock", "a = 1\na = 2\n", 2),
        ("a.yaml", "a: 1\nb: c: d\n", 2),
        ("a.yml", "a: 1\nb: *missing\n", 2),
    ] {
        match check(name, text) {
            Err(Problem::Invalid(error)) => assert_eq!(error.line, line, "{name}: {text:?}: {error}"),
            other => panic!("{name}: {text:?}: {other:?}"),
        }
    }
}

#[test]
fn a_bracket_that_is_never_closed_is_pointed_at() {
    for (name, text, expected) in [
        ("a.py", "def total(items:\n    return sum(items)\n", "1:10: `(` is never closed"),
        ("a.py", "a = ')'\nb = [f(1),\n  2\nc = 3\n", "2:5: `[` is never closed"),
        ("a.py", "x = {\n", "1:5: `{` is never closed"),
        ("a.ts", "function f() {\n  return `${1}`;\n", "1:14: `{` is never closed"),
        ("a.js", "function f() {\n  g(')', 1\n  h();\n}\n", "2:4: `(` is never closed"),
        ("a.rs", "fn a() {}\nfn b() {\n    a();\n", "2:8: `{` is never closed"),
        ("a.go", "package é\nfunc f() {\n\tg(1\n\th()\n}\n", "3:3: `(` is never closed"),
    ] {
        assert_eq!(check(name, text).unwrap_err().to_string(), expected, "{name}: {text:?}");
    }
    for (name, text) in [("a.py", "x = = 1\nf(\n"), ("a.py", "f('a)\n"), ("a.py", "f(1]\n"), ("a.js", "f(1 2);\n")] {
        let error = check(name, text).unwrap_err().to_string();
        assert!(error.starts_with("1:") && !error.contains("never closed"), "{text:?}: {error}");
    }
}

#[test]
fn a_column_counts_characters() {
    let Err(Problem::Invalid(error)) = check("a.py", "é = 'ü' $\n") else { panic!("accepted") };
    assert_eq!((error.line, error.column), (1, 9));
}

#[test]
fn unusual_but_valid_files_pass() {
    let cases: &[(&str, &[u8])] = &[
        ("a.py", b"\xef\xbb\xbfx = 1\r\ny = 2\r\n"),
        ("a.py", b"# -*- coding: latin-1 -*-\ncaf\xe9 = '\xe9\xa7'\n"),
        ("a.py", b"#!/usr/bin/env python\nclass Box[T = int]:\n    x = f'{a!r:{'>'}10}' + t'{b}'\n"),
        ("a.ts", b"export interface Box<in out T> { value: T }\nexport type * from 'a';\nlet a = <T>b;"),
        ("a.ts", b"@Component({}) export class A { constructor(@Inject(B) private b: B) {} accessor c = 1 }"),
        ("a.ts", b"import fs = require('fs');\nexport = fs;\n"),
        ("a.ts", b"<?xml version=\"1.0\"?>\n<TS></TS>\n"),
        ("a.d.ts", b"export const a: number;\nexport function f(): void;\n"),
        ("a.d.css.ts", b"export const a: string;\n"),
        ("a.js", b"export const view = () => <p>it's here</p>;\n"),
        ("a.js", b"#!/usr/bin/env node\nif (a) return;\nwith (a) { var await = 010; }\n"),
        ("a.js", b"/**\n * @flow strict\n */\nfunction f(a: ?number) {}\n"),
        ("a.js", b"@observer export class A { @observable a = 1 }"),
        ("a.mjs", b"import a from './a.json' with { type: 'json' };\nawait a;\n"),
        ("a.cjs", b"module.exports = new.target;\nreturn;\n"),
        ("a.rs", b"#!/usr/bin/env cargo\nfn main() { if let Some(a) = b && a {} }\n"),
        ("a.rs", b"#![no_std]\n"),
        ("a.rs", b"fn f(a: Box<Fn(u8) + Send>) { try!(a); }\n"),
        ("table.rs", b"&[(1, 2), (3, 4)]\n"),
        ("a.go", b"\xef\xbb\xbfpackage a\r\n\r\nfunc F[T any](a T) { for range 3 {} }\r\n"),
        ("a.go", b""),
        ("A.java", b"record A(int a) { int f(Object o) { return switch (o) { case A(int b) when b > 1 -> 1; default -> 0; }; } }"),
        ("A.java", b"class A { int f(Object o, String @N ... a) { if (o instanceof S.C(int r)) {} return switch (o) { case B(a.S.C(var r)) -> 1; case final String s -> 2; }; } }"),
        ("A.java", b"import module java.base;\nvoid main() {}\n"),
        ("A.java", b"class A extends B {\n  A(int a) {\n    check(a);\n    super(a);\n  }\n}\n"),
        ("a.json", b"\xff\xfe{\0}\0"),
        ("a.json", b"{\"a\": 1}\n{\"a\": 2}\n"),
        ("a.json", b"[\"\\ud800\", 1e999]"),
        ("web/tsconfig.build.json", b"{\n  // strict\n  \"strict\": true,\n}\n"),
        (".vscode/extensions.json", b"{ /* none */ }"),
        (".eslintrc.json", b"{ /* none */ }"),
        ("a.json5", b"{a: 'b', c: 0xff,}"),
        ("a.yaml", b"a: !Ref Thing\n---\nb: &x {c: 1}\nd: *x\ne: !!python/name:a.b\nf: ${{ g }}\n"),
        ("a.yaml", b"a: [\n  1,\n]\nb: \"one\ntwo\"\n"),
    ];
    for (name, bytes) in cases {
        assert_eq!(check(name, bytes), Ok(()), "{name}: {}", decode(bytes));
    }
}

/// A file name, and a text as: start, what is repeated, middle, what is repeated after it, end.
const DEEP: &[(&str, [&str; 5])] = &[
    ("a.py", ["x = ", "(", "1", ")", ""]),
    ("a.py", ["x = ", "-", "1", "", ""]),
    ("a.py", ["x = ", "1 + ", "1", "", ""]),
    ("a.py", ["x = ", "1 if a else ", "1", "", ""]),
    ("a.py", ["x = ", "lambda a, b: ", "1", "", ""]),
    ("a.py", ["x = a", ".b()", "", "", ""]),
    ("a.py", ["x = ", "f'{", "1", "}'", ""]),
    ("a.js", ["x = ", "[", "1", "]", ""]),
    ("a.js", ["x = ", "[']',", "1", "]", ""]),
    ("a.js", ["x = ", "[/[/]]/,", "1", "]", ""]),
    ("a.js", ["x = ", "!", "1", "", ""]),
    ("a.js", ["x = ", "typeof ", "1", "", ""]),
    ("a.js", ["x = ", "a ? b :\n", "1", "", ""]),
    ("a.js", ["x = ", "a => ", "1", "", ""]),
    ("a.js", ["x = ", "`${", "1", "}`", ""]),
    ("a.js", ["x = ", "<a>", "1", "</a>", ""]),
    ("a.js", ["", "if (a) b, c;\nelse ", "d", "", ""]),
    ("a.js", ["", "if (a)\n", "d", "", ""]),
    ("a.ts", ["let x: ", "A<B, ", "C", ">", ""]),
    ("a.ts", ["x = ", "a < ", "b", "", ""]),
    ("a.ts", ["let x: ", "keyof ", "C", "", ""]),
    ("a.rs", ["const A: u8 = ", "(", "1", ")", ";"]),
    ("a.rs", ["const A: u8 = ", "!", "1", "", ";"]),
    ("a.rs", ["const A: u8 = ", "1 + ", "1", "", ";"]),
    ("a.rs", ["const A: u8 = ", "|a, b| ", "1", "", ";"]),
    ("a.rs", ["type A = ", "&", "u8", "", ";"]),
    ("a.rs", ["type A = ", "B<C, ", "u8", ">", ";"]),
    ("a.rs", ["fn f() { ", "return ", "1", "", "}"]),
    ("a.rs", ["fn f() { ", "if a {} else ", "{}", "", "}"]),
    ("a.go", ["package a\nvar x = ", "(", "1", ")", ""]),
    ("a.go", ["package a\nvar x = ", "!", "a", "", ""]),
    ("a.go", ["package a\nvar x = ", "1 +\n", "1", "", ""]),
    ("a.go", ["package a\nvar x ", "[]", "int", "", ""]),
    ("a.go", ["package a\nfunc f() { ", "if a(); b {\n} else ", "{}", "", "}"]),
    ("a.json", ["", "[", "1", "]", ""]),
    ("a.toml", ["a = ", "[", "1", "]", ""]),
    ("a.toml", ["", "a.", "a = 1", "", ""]),
    ("a.yaml", ["", "[", "1", "]", ""]),
    ("a.yaml", ["", "- ", "1", "", ""]),
];

fn nested([start, opening, middle, closing, end]: [&str; 5], depth: usize) -> String {
    [start, &opening.repeat(depth), middle, &closing.repeat(depth), end].concat()
}

#[test]
fn nesting_of_any_depth_passes_or_is_refused() {
    for &(name, shape) in DEEP {
        assert_eq!(check(name, nested(shape, 30)), Ok(()), "{name}: {shape:?}");
        assert_eq!(check(name, nested(shape, 100_000)), Err(Limit::Depth.into()), "{name}: {shape:?}");
        // Just within each limit, where the stack is at its fullest.
        for depth in [990, 4_900, 9_900, 19_900] {
            let outcome = check(name, nested(shape, depth));
            assert!(matches!(outcome, Ok(()) | Err(Problem::Unchecked(Limit::Depth))), "{shape:?}: {outcome:?}");
        }
    }
    assert_eq!(check("A.java", nested(["class A { int a = ", "(", "1", ")", "; }"], 100_000)), Ok(()));
}

#[test]
fn length_is_not_depth() {
    for (name, shape) in [
        ("a.py", ["x = [", "-1, ", "]\n", "a.b()\n", ""]),
        ("a.js", ["x = [", "-1, ", "]\n", "a.b()\n", ""]),
        ("a.js", ["", "function f(){}", "", "if (a) b(); else c();", ""]),
        ("a.ts", ["", "let a: A<B> = c < d\n", "", "", ""]),
        ("a.rs", ["", "fn f<T>() {}", "fn g() { match a {", "1 | 2 => {}", "} }"]),
        ("a.go", ["package a\nfunc f() {\n", "if a {\n} else {\n}\n", "", "a.b()\n", "}"]),
    ] {
        assert_eq!(check(name, nested(shape, 25_000)), Ok(()), "{name}: {shape:?}");
    }
}

#[test]
fn aliases_are_not_expanded() {
    let levels = (1..100).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1));
    assert_eq!(check("a.yaml", format!("a0: &a0 x\n{}", levels.collect::<String>())), Ok(()));
}
