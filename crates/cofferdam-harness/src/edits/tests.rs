use super::*;

fn replace(text: &str, old: &str, new: &str) -> Fitted {
    Replacement { old: old.into(), new: new.into(), everywhere: false }.apply(text)
}

/// Each file after the patch, where `a.txt` held `before`.
fn patched(anchors: Anchors, before: &str, body: &str) -> Result<Vec<(String, Option<String>)>, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.txt"), before).unwrap();
    let name = |path: PathBuf| path.strip_prefix(folder.path()).unwrap().display().to_string();
    match apply_patch(&format!("*** Begin Patch\n{body}*** End Patch"), folder.path(), anchors, false).unwrap() {
        Call::Change(files) => Ok(files.into_iter().map(|file| (name(file.path), file.content)).collect()),
        other => Err(format!("{other:?}")),
    }
}

fn updated(anchors: Anchors, before: &str, hunks: &str) -> String {
    patched(anchors, before, &format!("*** Update File: a.txt\n{hunks}")).unwrap().remove(0).1.unwrap()
}

#[test]
fn a_replacement_forgives_line_endings_and_curled_quotes_and_nothing_else() {
    assert_eq!(replace("a\r\nb\r\nc\r\n", "a\nb", "x\ny").unwrap(), "x\r\ny\r\nc\r\n");
    assert_eq!(replace("é say “hi” now", "\"hi\"", "bye").unwrap(), "é say bye now");
    assert_eq!(replace("", "", "new").unwrap(), "new");
    assert!(replace("if a:\n    b\n", "if a:\n  b", "").is_err());
}

#[test]
fn an_insertion_goes_after_its_line() {
    assert_eq!(insert("a\nb\n", 1, "x").unwrap(), "a\nx\nb\n");
    assert!(insert("a\n", 2, "x").is_err());
}

#[test]
fn hunks_find_their_places_in_order() {
    let before = "def a():\n    go\ndef b():\n    go\nend\nend\n";
    let hunks = "@@ def b():\n-    go  \n+    stop\n@@\n-end\n+fin\n*** End of File\n";
    assert_eq!(updated(Anchors::Required, before, hunks), "def a():\n    go\ndef b():\n    stop\nend\nfin\n");
}

#[test]
fn lines_without_context_go_where_each_harness_puts_them() {
    assert_eq!(updated(Anchors::Required, "a\nb\n", "@@ a\n+x\n"), "a\nb\nx\n");
    assert_eq!(updated(Anchors::Hints, "a\nb\n", "@@ a\n+x\n"), "a\nx\nb\n");
}

#[test]
fn a_patch_adds_moves_and_builds_on_itself() {
    let body =
        "*** Update File: a.txt\n*** Move to: b.txt\n-a\n+b\n*** Add File: c.txt\n+c\n*** Update File: c.txt\n c\n+d\n";
    let expected = [("a.txt", None), ("b.txt", Some("b\n")), ("c.txt", Some("c\nd\n"))];
    let expected = expected.map(|(name, content)| (name.to_owned(), content.map(str::to_owned)));
    assert_eq!(patched(Anchors::Required, "a\n", body).unwrap(), expected);
}

#[test]
fn a_patch_that_does_not_fit_says_why() {
    assert!(patched(Anchors::Required, "a\n", "*** Update File: a.txt\n-z\n").unwrap_err().contains("from `z`"));
    assert!(patched(Anchors::Required, "a\n", "*** Update File: a.txt\né\n").unwrap_err().contains("no place"));
    assert!(patched(Anchors::Required, "a\n", "*** Update File: b.txt\n-a\n").unwrap_err().contains("no such file"));
}

#[test]
fn a_cell_is_found_by_id_or_place() {
    let notebook = r#"{"cells": [{"id": "c1", "source": "one"}, {"source": "two"}]}"#;
    let edit = |id, mode| CellEdit { id: Some(id), source: "new", kind: None, mode }.apply(notebook);
    let sources = |text: String| ["one", "new", "two"].map(|source| text.contains(source));
    assert_eq!(sources(edit("c1", "replace").unwrap()), [false, true, true]);
    assert_eq!(sources(edit("cell-1", "delete").unwrap()), [true, false, false]);
    assert_eq!(sources(edit("c1", "insert").unwrap()), [true; 3]);
    assert!(edit("cell-2", "replace").is_err());
}

#[test]
fn a_damaged_patch_is_refused_or_is_judged() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.txt"), "def a():\r\n    gö\nend").unwrap();
    let samples = [
        "*** Update File: a.txt\n*** Move to: b.txt\n@@ def a():\n-    gö\n+    stop\n end\n*** End of File\n",
        "*** Add File: c/d.txt\n+new\n*** Delete File: a.txt\n",
    ];
    cofferdam_fuzz::text(3_000, &samples.map(|body| format!("*** Begin Patch\n{body}*** End Patch")), |patch| {
        for anchors in [Anchors::Required, Anchors::Hints] {
            assert!(!matches!(apply_patch(patch, folder.path(), anchors, false), Ok(Call::Other)));
        }
    });
}
