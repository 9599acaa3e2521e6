use std::fs::File;

use cofferdam_core::RepoPath;

use super::Host;
use crate::git::{Ignores, Repository, StartIndex, Tracked, companions, is_internal, is_object};
use crate::{Layout, Tree};

#[test]
fn objects_are_told_from_refs_and_submodules_of_that_name() {
    for path in [".git/objects/ab/cd", ".git/modules/a/b/objects/pack/p.pack", "../bare/objects/ab/cd"] {
        assert!(is_object(&path.into()), "{path}");
    }
    for path in
        [".git/refs/heads/objects/ab", ".git/modules/objects/HEAD", "objects/ab/.git/HEAD", ".git/lfs/objects/ab"]
    {
        assert!(!is_object(&path.into()), "{path}");
    }
    assert_eq!(companions(&"a/.git/refs/heads/refs".into()), ["a/.git/packed-refs".into(), "a/.git/HEAD".into()]);
    assert_eq!(companions(&".git/worktrees/w/index".into()), [".git/worktrees/w/HEAD".into()]);
}

#[test]
fn the_shared_folder_of_a_linked_worktree_is_internal_whatever_its_name() {
    let host = Host::new();
    host.run("git clone -q --bare . ../bare; git -C ../bare worktree add -q ../side");
    let layout = Layout::discover(&host.home.path().join("side")).unwrap();
    assert!(is_internal(&"../bare/config".into(), &layout) && is_internal(&".git".into(), &layout));
    assert!(!is_internal(&"bare/config".into(), &layout) && !is_internal(&".gitignore".into(), &layout));
}

#[test]
fn ignore_patterns_agree_with_git() {
    let host = Host::new();
    host.run(
        "printf '*.log\\n/build/\\n!build/keep\\ndocs/**/draft\\n' > .gitignore; echo '!keep.log' > src/.gitignore
         echo local >> .git/info/exclude; echo '*.swp' > ../ignore; git config core.excludesFile ~/ignore
         git init -q nested",
    );
    let tree = Tree::open(&host.layout).unwrap();
    let mut ignores = Ignores::new(&host.layout, Box::new(|path| tree.read(path)));
    for path in
        ["a.log", "src/keep.log", "src/a.log", "build/keep", "src/build/a", "docs/a/b/draft", "src/local", "a.swp"]
    {
        let by_git = !host.run(&format!("git check-ignore {path} || true")).is_empty();
        assert_eq!(ignores.is_ignored(&path.into(), false).unwrap(), by_git, "{path}");
    }
    assert!(!ignores.is_ignored(&"nested/a.log".into(), false).unwrap());
    assert!(!ignores.is_ignored(&"../trees/a.log".into(), false).unwrap());
}

#[test]
fn tracked_paths_are_found_in_every_kind_of_index() {
    for (options, script) in [
        ("", "git update-index --index-version 4"),
        ("", "git update-index --split-index"),
        ("--object-format=sha256", "true"),
    ] {
        let host = Host::initialised_with(options);
        host.run(&format!("{script}; git clone -q . nested; touch src.txt; git add src.txt"));
        let mut tracked = Tracked::new(&host.layout);
        let held =
            ["src", "src/long.txt", "nested/notes.txt", "sr", "src/other"].map(|p| tracked.holds(&p.into()).unwrap());
        assert_eq!(held, [true, true, true, false, false], "{options}{script}");
    }
}

#[test]
fn the_start_index_outlives_its_replacement_and_converts_line_endings() {
    let host = Host::new();
    host.run("echo 'notes.txt eol=crlf' > .gitattributes");
    let mut index = StartIndex::new(File::open(host.layout.root.join(".git/index")).unwrap());
    host.run("echo two > notes.txt; git add -A");
    let mut entry = |path: &str| index.entry(&path.into(), &host.layout, &host.store).unwrap();
    assert_eq!(host.text(entry("notes.txt").as_ref()), "one\r\n");
    assert_eq!(entry(".gitattributes"), None);
}

#[test]
fn the_hooks_folder_follows_config_and_links() {
    let host = Host::new();
    let folder = || Repository::new(&host.layout, &host.store).hooks_folder().unwrap();
    assert_eq!(folder(), None);
    host.run("rm -rf .git/hooks; ln -s ../src .git/hooks");
    assert_eq!(folder(), Some("src".into()));
    host.run("git config core.hooksPath ./.husky/_/");
    assert_eq!(folder(), Some(".husky/_".into()));
}

#[test]
fn changes_since_the_merge_base_leave_out_what_the_base_branch_did_later() {
    let host = Host::new();
    host.run(
        "echo 'version = 1' > cofferdam.toml; echo '*.log' > .gitignore; git add -A; git commit -qm policy
         git branch work; echo later > later.txt; git add -A; git commit -qm later; git switch -q work
         git rm -q cofferdam.toml; echo hidden.txt >> .gitignore; git commit -qam work
         git config core.autocrlf true; rm notes.txt; git checkout -q notes.txt; touch notes.txt
         printf 'new\\r\\n' > hidden.txt; touch a.log; mkdir env; echo '*' > env/.gitignore",
    );
    let since = Repository::new(&host.layout, &host.store).changes_since("main").unwrap();
    let paths: Vec<_> = since.changes.iter().map(|change| change.path.clone()).collect();
    assert_eq!(paths, [".gitignore", "cofferdam.toml", "hidden.txt"].map(RepoPath::from));
    assert_eq!(host.text(since.changes[2].after.as_ref()), "new\n");
    assert_eq!(since.commits.iter().map(|commit| &*commit.subject).collect::<Vec<_>>(), ["work"]);
    assert_eq!(since.policy.unwrap(), b"version = 1\n");
}

#[test]
fn against_a_base_the_branchs_own_commits_are_not_old_history() {
    let host = Host::new();
    host.run("git switch -qc work; echo new > new.txt; git add -A; git rm -q notes.txt; git commit -qm work");
    let repository = host.repository();
    let changes = repository.changes_since("main").unwrap().changes;
    assert_eq!(changes.len(), 2);
    for change in changes {
        assert!(!repository.known_versions(&change.path, change.after.as_ref()).unwrap().contains(&change.after));
    }
}

#[test]
fn a_shallow_clone_works_or_says_what_to_fetch() {
    let host = Host::new();
    host.run(
        "git commit -qm second --allow-empty; git branch old; git commit -qm third --allow-empty
         git commit -qm fourth --allow-empty; git clone -q --depth 2 --no-single-branch file://$PWD ../two
         git clone -q --depth 1 --no-single-branch file://$PWD ../one",
    );
    let since = |clone: &str, revision| {
        let layout = Layout::discover(&host.home.path().join(clone)).unwrap();
        Repository::new(&layout, &host.store).changes_since(revision)
    };
    assert_eq!(since("two", "HEAD~1").unwrap().commits.len(), 1);
    assert!(since("one", "origin/old").unwrap_err().to_string().contains("--unshallow"));
    assert!(since("one", "origin/none").unwrap_err().to_string().contains("fetch it first"));
}
