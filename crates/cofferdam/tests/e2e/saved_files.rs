//! The files that people write, as their editors and shells save them.

use serde_json::Value;

use crate::support::{Done, Shop};

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
}

/// Each must give the clean file's result.
fn encodings(clean: &str) -> [(&'static str, Vec<u8>); 6] {
    let windows = clean.replace('\n', "\r\n");
    [
        ("a byte-order mark", format!("\u{feff}{clean}").into()),
        ("CRLF", windows.clone().into()),
        ("UTF-16 from PowerShell", utf16(&windows, u16::to_le_bytes)),
        ("big-endian UTF-16", utf16(clean, u16::to_be_bytes)),
        ("no last line end", clean.trim_end().into()),
        ("empty lines around it", format!("\n\n{clean}\n\n").into()),
    ]
}

fn oddly_spaced(clean: &str) -> (&'static str, Vec<u8>) {
    ("odd spacing", clean.lines().map(|line| format!(" \t{line}  \n")).collect::<String>().into())
}

fn latin1(text: &str) -> Vec<u8> {
    text.chars().map(|character| u8::try_from(character).unwrap()).collect()
}

#[track_caller]
fn assert_alike(
    clean: &str,
    forms: impl IntoIterator<Item = (&'static str, Vec<u8>)>,
    result: impl Fn(&[u8]) -> Value,
) {
    let expected = result(clean.as_bytes());
    for (form, saved) in encodings(clean).into_iter().chain(forms) {
        assert_eq!(result(&saved), expected, "{form}");
    }
}

/// With `file` committed, judges the addition of a source file that imports another.
fn check_with(shop: &Shop, file: &str, saved: &[u8]) -> Done {
    shop.write(file, saved);
    shop.host("rm -f src/café.ts; git add -A; git commit -qm more --allow-empty");
    shop.write("src/café.ts", "import '@menü/secret';\n");
    shop.cofferdam(&["check", "--base", "HEAD", "--json"])
}

#[track_caller]
fn findings(done: Done, status: i32) -> Value {
    done.ends_with(status).json()["findings"].take()
}

#[test]
fn a_policy() {
    let clean = "[[rule]]\nid = 'menu'\nkind = 'protected-paths'\npaths = ['src/café.*']\nwhy = 'Zoë says so'\n";
    let shop = Shop::new();
    let check = |saved: &[u8]| check_with(&shop, "cofferdam.toml", saved);
    assert_alike(clean, [oddly_spaced(clean)], |saved| findings(check(saved), 3));
    check(&latin1(clean)).ends_with(2).says("cofferdam.toml:4").says("save the file as UTF-8");
    check(clean.replace("kind", "Kind").as_bytes()).ends_with(2).says("did you mean `kind`");
    check(clean.replace("protected-paths", "PROTECTED-PATHS").as_bytes()).ends_with(2).says("`protected-paths`");
    check(clean.replace("'menu'", "“menu”").as_bytes()).ends_with(2).says("cofferdam.toml:2");
}

#[test]
fn codeowners() {
    let clean = "# Zoë's\n* @acme/all\n/src/café.ts @acme/menu zoe@example.test\n";
    let shop = Shop::new();
    shop.write("cofferdam.toml", "[[rule]]\nid = 'owners'\nkind = 'owners'\n");
    let owners = |saved: &[u8]| findings(check_with(&shop, "CODEOWNERS", saved), 3)[0]["owners"].take();
    assert_eq!(owners(clean.as_bytes())[0], "@acme/menu");
    let tabs = ("tabs", clean.replace(' ', "\t\t").into());
    assert_alike(clean, [oddly_spaced(clean), tabs, ("Latin-1", latin1(clean))], owners);
    // As on GitHub, a path's letter case counts.
    assert_eq!(owners(clean.replace("/src", "/SRC").as_bytes())[0], "@acme/all");
}

#[test]
fn tsconfig() {
    let clean = "{\n// Zoë's\n\"compilerOptions\": {\n\"paths\": { \"@menü/*\": [\"./menu/*\"], },\n},\n}\n";
    let shop = Shop::new();
    shop.write("cofferdam.toml", "[[rule]]\nid = 'menu'\nkind = 'forbid-import'\nto = ['menu/**']\n");
    shop.write("menu/secret.ts", "export {};\n");
    let check = |saved: &[u8]| check_with(&shop, "tsconfig.json", saved);
    assert_alike(clean, [oddly_spaced(clean), ("Latin-1", latin1(clean))], |saved| findings(check(saved), 1));
    check(clean.replace("\"paths\"", "“paths”").as_bytes()).ends_with(3).says("tsconfig.json");
    // As for the compiler, a key's letter case counts.
    check(clean.replace("paths", "Paths").as_bytes()).says("@menü/secret");
}

#[test]
fn a_patch() {
    let shop = Shop::new();
    let clean = shop.host(
        "echo 'x = \"é\"' > src/café.py; git add -A; git commit -qm more
         echo 'def zoë(:' >> src/café.py; git -c core.quotePath=false diff; git checkout -q .",
    );
    let check = |saved: &[u8]| {
        shop.write("../change.patch", saved);
        shop.cofferdam(&["check", "--patch", "../change.patch", "--json"])
    };
    let mailed = ("in a mail", format!("Hello,\n\nhere it is:\n\n{clean}-- \nZoë\n").into());
    assert_alike(&clean, [mailed], |saved| findings(check(saved), 1));
    check(&oddly_spaced(&clean).1).ends_with(2).says("no unified diff");
    check(clean.replace('\n', "  \n").as_bytes()).ends_with(2).says("spaces");
    check(clean.replace("src/", "SRC/").as_bytes()).ends_with(2).says("SRC/café.py");
    check(&latin1(&clean)).ends_with(2).says("does not exist");
}

#[test]
fn a_harnesss_settings() {
    for (harness, file, clean) in [
        ("claude-code", "../.claude/settings.json", "{\n\"env\": {\n\"NAME\": \"Zoë\"\n}\n}\n"),
        ("gemini", "../.gemini/settings.json", "{\n// ours\n\"ui\": {\n\"theme\": \"Zoë\"\n}\n}\n"),
        ("codex", "../.codex/config.toml", "# ours\nmodel = \"Zoë\"\n"),
    ] {
        for (form, saved) in encodings(clean).into_iter().chain([oddly_spaced(clean), ("Latin-1", latin1(clean))]) {
            let shop = Shop::new();
            shop.write(file, &saved);
            let installed = shop.cofferdam(&["install", harness]);
            if str::from_utf8(&saved).is_err() || (form == "a byte-order mark" && installed.status != 0) {
                // Mending the file would switch on settings that the harness may have been unable to read.
                installed.ends_with(2).says(&file[3..]).says("UTF-8");
            } else {
                assert!(installed.status == 0 && shop.read(file).contains("Zoë"), "{harness}, {form}: {installed:?}");
                shop.cofferdam(&["uninstall", harness]).ok();
            }
            assert_eq!(std::fs::read(shop.path(file)).unwrap(), saved, "{harness}, {form}");
        }
    }
}
