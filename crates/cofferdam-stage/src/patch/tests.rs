use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use bstr::ByteSlice;
use cofferdam_core::{Change, Entry, RepoPath};
use tempfile::TempDir;

use super::{read, stats, write};
use crate::{Layout, Result, Store, Tree};

const BEFORE: &str = r#"
    seq 100 > numbers; seq 200 300 > moved; seq 400 500 > edited-and-moved; echo gone > gone; : > empty-gone
    echo 'echo hi' > script; printf 'a\r\nb\r\n' > crlf; printf 'a\rb\nend' > unended; echo x > emptied
    { printf '\0'; seq 3000; } > binary; printf '\0old' > binary-gone; echo text > to-binary
    ln -s numbers link; ln -s numbers link-to-file; echo a > file-to-link; ln -s numbers link-to-folder
    echo b > file-to-folder; mkdir -p folder-to-file/deep; echo c > folder-to-file/deep/inside
    echo d > 'with space'; echo e > 'moved "oddly" '; printf -- '-- a\n' > dashes; echo f > 'mode only'
"#;
const EDIT: &str = r#"
    sed -i 's/^7$/seven/; /^90$/d' numbers; mkdir new; mv moved new/home; chmod +x new/home script 'mode only'
    sed 's/450/x/' edited-and-moved > elsewhere; rm edited-and-moved gone empty-gone binary-gone; : > 'empty new'
    printf 'a\r\nc\r\n' > crlf; printf 'a\rb\nend!' > unended; : > emptied; echo more >> binary
    printf '\0\1' > to-binary; printf '\0new' > 'binary new'; ln -sf crlf link; ln -s nowhere link-new
    rm link-to-file file-to-link link-to-folder file-to-folder; echo g > link-to-file; ln -s crlf file-to-link
    mkdir file-to-folder link-to-folder; echo h > file-to-folder/inside; echo i > link-to-folder/inside
    rm -r folder-to-file; echo j > folder-to-file; echo k >> 'with space'; mv 'moved "oddly" ' 'to here '
    printf 'caf\351\n' > "$(printf 'caf\351\t\n\\x')"; echo l > é; printf '++ b\n' > dashes
"#;
const EDIT_NUMBERS: &str = "sed -i 's/^7$/seven/' numbers";

/// A repository `old`, and its copy `new` to edit.
struct Pair {
    folder: TempDir,
    store: Store,
}

impl Pair {
    fn new(before: &str, edit: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let pair = Self { store: Store::new(folder.path().join("store")), folder };
        pair.sh(
            ".",
            &format!("mkdir old; cd old; git init -q; {before}\ngit add -A; git commit -qm old; cp -a . ../new"),
        );
        pair.sh("new", edit);
        pair
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn sh(&self, folder: &str, script: &str) -> Vec<u8> {
        let output = Command::new("sh")
            .args(["-ec", &format!("umask 022; {script}")])
            .current_dir(self.path(folder))
            .env_clear()
            .envs([("PATH", std::env::var_os("PATH").unwrap()), ("HOME", self.path(".").into())])
            .envs([("GIT_AUTHOR_NAME", "A"), ("GIT_COMMITTER_NAME", "A"), ("EMAIL", "a@example.test")])
            .output()
            .unwrap();
        assert!(output.status.success(), "{script}: {}", output.stderr.as_bstr());
        output.stdout
    }

    fn tree(&self, name: &str) -> Tree {
        Tree::open(&Layout::discover(&self.path(name)).unwrap()).unwrap()
    }

    fn files(&self, name: &str) -> BTreeMap<RepoPath, Entry> {
        let (tree, listing) = (self.tree(name), self.sh(name, "find * ! -type d -print0"));
        let paths = listing.split_str("\0").filter(|path| !path.is_empty()).map(RepoPath::new);
        paths.map(|path| (path.clone(), tree.capture(&path, &self.store).unwrap().unwrap().0)).collect()
    }

    fn changes(&self) -> Vec<Change> {
        let (old, new) = (self.files("old"), self.files("new"));
        let paths: BTreeSet<_> = old.keys().chain(new.keys()).collect();
        let change = |path: &RepoPath| Change::new(path.clone(), old.get(path).cloned(), new.get(path).cloned());
        paths.into_iter().map(change).filter(|change| change.before != change.after).collect()
    }

    fn written(&self, changes: &[Change]) -> Vec<u8> {
        let mut patch = Vec::new();
        write(changes, &self.store, &mut patch).unwrap();
        patch
    }

    fn read(&self, patch: &[u8]) -> Result<Vec<Change>> {
        let mut changes = read(patch, &self.tree("old"), &self.store)?;
        for change in &mut changes {
            change.before.take_if(|entry| entry.is_folder());
        }
        Ok(changes)
    }

    fn assert_git_applies(&self, patch: &[u8]) {
        fs::write(self.path("patch"), patch).unwrap();
        self.sh("old", "git apply ../patch");
        assert_eq!(self.files("old"), self.files("new"));
    }
}

#[test]
fn every_kind_of_change_survives_git_apply_and_reading_back() {
    let pair = Pair::new(BEFORE, EDIT);
    let patch = pair.written(&pair.changes());
    assert!(patch.contains_str("rename from moved\nrename to new/home\n"));
    assert_eq!(pair.read(&patch).unwrap(), pair.changes());
    pair.assert_git_applies(&patch);
}

#[test]
fn random_edits_of_repetitive_text_survive_git_apply() {
    let pair = Pair::new("echo > seed", "");
    let mut random = fastrand::Rng::with_seed(7);
    for name in 0..300 {
        for side in ["old", "new"] {
            let text: Vec<u8> = (0..random.usize(..60)).map(|_| b"aab\r\n\n\n\n"[random.usize(..8)]).collect();
            fs::write(pair.path(&format!("{side}/{name}")), text).unwrap();
        }
    }
    pair.sh(".", "chmod 644 old/* new/*");
    let patch = pair.written(&pair.changes());
    assert_eq!(pair.read(&patch).unwrap(), pair.changes());
    pair.assert_git_applies(&patch);
}

#[test]
fn a_huge_shuffled_file_still_gives_an_exact_patch() {
    let pair = Pair::new("seq 200000 > big", "seq 200000 | rev | sort | rev > big");
    pair.assert_git_applies(&pair.written(&pair.changes()));
}

#[test]
fn an_edit_reads_as_git_writes_it() {
    let pair = Pair::new("{ echo 'def total():'; seq 40; } > numbers", "sed -i 's/^7$/seven/; /^3[01]$/d' numbers");
    let changes = pair.changes();
    assert_eq!(pair.written(&changes).as_bstr(), pair.sh("new", "git diff").as_bstr());
    assert_eq!(stats(&changes[0], &pair.store).unwrap(), Some((1, 3)));
    let binary = Change::new("b".into(), None, Some(pair.store.put_file(b"\0", 0o644).unwrap()));
    assert_eq!(stats(&binary, &pair.store).unwrap(), None);
}

#[test]
fn a_git_hook_is_shown_without_spoiling_the_patch() {
    let pair = Pair::new(BEFORE, EDIT_NUMBERS);
    let mut changes = pair.changes();
    changes.push(Change::new(".git/hooks/pre-push".into(), None, Some(pair.store.put_file(b"run\n", 0o755).unwrap())));
    let patch = pair.written(&changes);
    assert!(patch.contains_str("# +run\n"));
    pair.assert_git_applies(&patch);
}

#[test]
fn what_git_writes_is_read() {
    let pair = Pair::new(BEFORE, &format!("cp numbers copied; {EDIT} git add -A"));
    for options in ["", "--no-renames", "-C", "-U0", "--no-prefix", "--stat"] {
        let patch = pair.sh("new", &format!("git diff --cached --binary {options}"));
        assert_eq!(pair.read(&patch).unwrap(), pair.changes(), "{options}");
    }
    pair.sh("new", "git commit -qm one; echo 101 >> numbers; cp numbers twin; git mv new/home back; git add -A");
    let series = pair.sh("new", "git commit -qm two; git format-patch -C -C --stdout HEAD~2");
    assert_eq!(pair.read(&series).unwrap(), pair.changes());
}

#[test]
fn plain_diffs_are_read_also_among_git_ones() {
    let pair =
        Pair::new("seq 9 > numbers; echo a > gone", &format!("{EDIT_NUMBERS}; rm gone; mkdir d; echo b > d/new"));
    for script in [
        "diff -ruN -x .git ../old ../new | sed 's,\\.\\./,,g'",
        "git diff -- gone; diff -u --label numbers.orig --label numbers ../old/numbers numbers || :
         diff -u --label /dev/null --label b/d/new /dev/null d/new || :",
    ] {
        assert_eq!(pair.read(&pair.sh("new", script)).unwrap(), pair.changes(), "{script}");
    }
}

#[test]
fn a_submodule_is_left_out_but_a_file_labelled_as_one_is_not() {
    let pair = Pair::new(BEFORE, EDIT_NUMBERS);
    let submodule =
        pair.sh("new", "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub; git diff --cached");
    assert_eq!(pair.read(&submodule).unwrap(), []);
    assert_eq!(pair.read(&pair.sh("new", "git diff numbers").replace("100644", "160000")).unwrap(), pair.changes());
}

#[test]
fn how_a_patch_was_saved_makes_no_difference() {
    let pair = Pair::new(BEFORE, EDIT_NUMBERS);
    let clean = String::from_utf8(pair.sh("new", "git diff")).unwrap();
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [windows.as_bytes(), &utf16, clean.trim_end().as_bytes()] {
        assert_eq!(pair.read(saved).unwrap(), pair.changes());
    }
    assert_eq!(pair.read(b"").unwrap(), []);
}

#[test]
fn lines_that_are_at_an_end_already_are_not_added_again() {
    for edit in ["echo 101 >> numbers", "sed -i '1i 0' numbers"] {
        let pair = Pair::new(BEFORE, edit);
        let patch = pair.sh("new", "git diff");
        assert_eq!(pair.read(&patch).unwrap(), pair.changes());
        let message = read(&patch, &pair.tree("new"), &pair.store).unwrap_err().to_string();
        assert!(message.contains("applied already"), "{message}");
    }
}

#[test]
fn a_file_that_is_checked_out_with_crlf_keeps_it() {
    let before = "echo '*.bat text eol=crlf' > .gitattributes; printf 'a\\r\\nb\\r\\n' > run.bat";
    let pair = Pair::new(before, "printf 'c\\r\\n' >> run.bat");
    assert_eq!(pair.read(&pair.sh("new", "git diff")).unwrap(), pair.changes());
}

#[test]
fn a_series_keeps_what_a_later_commit_removes() {
    let pair = Pair::new(BEFORE, "echo a > a; git add a; git commit -qm one; git rm -q a; git commit -qm two");
    let patch = pair.sh("new", "git format-patch --stdout HEAD~2");
    let series = super::read_series(&patch, &pair.tree("old"), &pair.store).unwrap();
    assert_eq!(series.changes, []);
    let [first, second] = &series.commits[..] else { panic!("{:?}", series.commits) };
    assert_eq!(second.id.as_bytes(), pair.sh("new", "git rev-parse HEAD").trim());
    assert!(first.changes[0].after.is_some() && second.changes[0].before == first.changes[0].after);
}

#[test]
fn a_patch_that_cannot_be_applied_names_the_cause() {
    let pair = Pair::new(BEFORE, "echo more >> binary");
    let create = |name: &str| format!("--- /dev/null\n+++ {name}\n@@ -0,0 +1 @@\n+x\n");
    let git = |script: &str| String::from_utf8(pair.sh("new", script)).unwrap();
    let cut_short =
        "diff --git a/x b/x\nnew file mode 100644\nGIT binary patch\nliteral 10\nDcmV+l\n\nliteral 0\nHcmV?d00001\n\n";
    for (patch, cause) in [
        ("Dear reviewer,\n".to_owned(), "no unified diff"),
        (create("b/../outside"), "outside the workspace"),
        (create("/outside"), "outside the workspace"),
        (create("b/link/inside"), "through the link link"),
        (create("b/.git/config"), "git's own state"),
        (create("b/numbers"), "already exists"),
        (create("b/folder-to-file"), "folder with files"),
        (create("b/x").replace("+1 @@", "+1,5 @@"), "malformed"),
        (create("b/x") + "\n@@ -5 +5 @@\n-a\n+b\n", "line 6"),
        (create("b/x") + "+y\n", "line 5 is beyond its hunk"),
        ("--- a/numbers\n+++ b/numbers\n@@ -1 +1 @@\n-1\n+one\n 2\n-3\n".into(), "line 7 is beyond its hunk"),
        ("--- a/numbers\n+++ b/numbers\n".into(), "before its first hunk"),
        ("--- a/numbers\n+++ b/numbers\n@@ -1 +1 @@\n-one\n+two\n".into(), "lacks the lines"),
        ("--- a/missing\n+++ b/missing\n@@ -1 +1 @@\n-one\n+two\n".into(), "does not exist"),
        (git("git diff"), "--binary"),
        (git("git diff --color"), "colour"),
        (git("git diff --binary; git diff --binary"), "not the version"),
        (cut_short.into(), "cut short"),
    ] {
        let message = pair.read(patch.as_bytes()).unwrap_err().to_string();
        assert!(message.contains(cause), "{patch}: {message}");
    }
}

#[test]
fn a_damaged_patch_is_refused_or_stays_in_the_tree_and_reads_back() {
    let pair = Pair::new(BEFORE, EDIT);
    let mut samples: Vec<Vec<u8>> = pair.changes().chunks(2).map(|changes| pair.written(changes)).collect();
    let by_git = "git add -A; git commit -qm new; git format-patch -1 --stdout -- numbers moved new binary";
    samples.extend([pair.sh("new", by_git), pair.sh(".", "diff -u old/numbers new/numbers || true")]);
    cofferdam_fuzz::bytes(1_000, &samples, |patch| {
        let Ok(changes) = pair.read(patch) else { return };
        for change in &changes {
            let is_plain = |name: &[u8]| !matches!(name, b"" | b"." | b"..") && !name.contains(&0);
            assert!(change.path.as_bytes().split_str("/").all(is_plain), "{}", change.path);
        }
        assert_eq!(pair.read(&pair.written(&changes)).unwrap(), changes);
    });
}
