use super::Host;
use super::staging::{conflicts, shown, subjects};
use crate::git::is_object;
use crate::{Base, Staged};

const STATE: &str =
    "git for-each-ref --format='%(refname) %(subject) %(tree)'; git status --porcelain=v2 --ignore-submodules
    git branch --show-current; git stash list --format=%gs | cut -d: -f1; git ls-files -stv; git log --format=%s
    git config -l --local | grep -v url | sort; git worktree list | wc -l; ls -d .git/rebase-* .git/*_HEAD || true";

/// Each step, run plainly in one repository and landed in another, must leave the two alike.
fn assert_lands_as_it_runs(options: &str, steps: &[&str]) {
    let (plain, staged) = (Host::initialised_with(options), Host::initialised_with(options));
    for step in steps {
        plain.run(step);
        staged.transact(step);
        assert_eq!(staged.run(STATE), plain.run(STATE), "{step}");
    }
}

#[test]
fn a_day_of_git_lands_as_it_runs() {
    for options in ["", "--object-format=sha256"] {
        assert_lands_as_it_runs(
            options,
            &[
                "git switch -qc topic/a; echo two > notes.txt; git commit -qam two; git tag -am release v1",
                "git commit -q --amend -m amended; git gc -q",
                "git branch -m topic; git switch -q main; echo three > notes.txt; git commit -qam three",
                "echo a >> src/long.txt; git stash -qm a; echo b > b; git stash -qum b; echo c > c; git stash -qum c",
                "git stash drop -q 'stash@{1}'; ! git merge -q topic",
                "git merge --abort; git switch -q topic; ! git rebase main",
                "echo both > notes.txt; git add -A; git rebase --continue",
                "git stash pop -q; git add -N c; git update-index --skip-worktree src/long.txt",
                "git tag -d v1; git branch -m topic/b; git config --add a.B.c 'x \"y\" #z'; git config --add a.B.c ''",
                "git config --remove-section a.B; git stash clear; git update-index --no-skip-worktree src/long.txt; git notes add -m note; git reset -q --hard main",
                "git bisect start; git bisect bad; git bisect reset",
            ],
        );
    }
}

#[test]
fn split_and_sparse_indexes_land() {
    let commit = "echo more >> notes.txt; git commit -qam more";
    assert_lands_as_it_runs("", &["git config core.splitIndex true; touch a; git add a", commit, commit]);
    assert_lands_as_it_runs(
        "",
        &["git status; git sparse-checkout set --sparse-index docs", commit, "git sparse-checkout disable"],
    );
}

#[test]
fn worktrees_submodules_and_nested_repositories_raise_no_question() {
    let host = Host::new();
    host.transact("git worktree add -q side; cd side; echo side > notes.txt; git commit -qam side");
    assert_eq!(host.run("git -C side status --porcelain; git log -1 --format=%s side --"), "side\n");
    host.transact("git worktree remove side");
    assert_eq!(host.run("git worktree list | wc -l"), "1\n");

    assert!(host.transact("git clone -q . copy").meaning.commits.is_empty());
    host.transact("rm -rf copy");
    host.run("git init -q ../lib; cd ../lib; echo lib > lib.txt; git add -A; git commit -qm lib");
    let added = host.transact("git submodule -q add ~/lib vendor/lib; git commit -qm vendor");
    assert_eq!(subjects(&added), ["vendor", "lib"]);
    host.transact("git submodule -q deinit -f vendor/lib; rm -rf .git/modules");
    assert!(host.transact("git submodule -q update --init").meaning.commits.is_empty());
    let plan = host.transact("cd vendor/lib; echo more >> lib.txt; git commit -qam more");
    assert_eq!(plan.meaning.commits[0].changes[0].path, "vendor/lib/lib.txt".into());
    assert_eq!(host.run("git status --porcelain; git -C vendor/lib status --porcelain"), " M vendor/lib\n");
}

#[test]
fn landed_files_look_clean_to_commands_that_never_read_them() {
    let host = Host::new();
    host.transact("echo two > notes.txt; ln -s notes.txt link; echo a > a; git add -A; git commit -qm two; echo b > a");
    assert_eq!(host.run("git diff-files --name-only"), "a\n");
}

#[test]
fn looking_and_tidying_land_nothing() {
    let host = Host::new();
    assert_eq!(host.plan(&host.stage("touch notes.txt; git status; git gc -q")).edits, []);
}

#[test]
fn the_hosts_packing_staging_and_settings_meanwhile_are_kept() {
    let host = Host::new();
    let staged = host.stage("echo a > a; git add a; git commit -qm agent; git config pull.rebase true");
    host.run("git branch mine; git gc -q; echo b > b; git add b; git config pull.ff only");
    let plan = host.land(&staged);
    assert_eq!(
        shown(&plan.locks),
        [".git/HEAD.lock", ".git/config.lock", ".git/index.lock", ".git/packed-refs.lock", ".git/refs/heads/main.lock"]
    );
    let state = host.run("git log --format=%s main; git status --porcelain; git config --get-regexp pull; git branch");
    assert_eq!(state, "agent\nstart\nA  b\npull.ff only\npull.rebase true\n* main\n  mine\n");
}

#[test]
fn a_commit_or_a_switch_on_the_host_is_a_conflict() {
    let commit = "git commit -qm host --allow-empty";
    for (inside, outside, path) in [
        ("git commit -qm agent --allow-empty", commit, ".git/refs/heads/main"),
        (
            "git commit -qm agent --allow-empty; git gc -q",
            "git commit -qm host --allow-empty; git gc -q",
            ".git/refs/heads/main",
        ),
        ("git switch -qc work; git commit -qm agent --allow-empty", commit, ".git/HEAD"),
        ("git commit -qm agent --allow-empty", "git switch -qc other", ".git/HEAD"),
        ("git branch -D old", "git switch -q old", ".git/HEAD"),
        ("git branch a/b", "git branch a; git gc -q", ".git/refs/heads/a/b"),
        ("echo a > a; git add a", "echo b > a; git add a", "a"),
        ("git config a.b 1", "git config a.b 2", ".git/config"),
    ] {
        let host = Host::new();
        host.run("git branch old; git gc -q");
        let staged = host.stage(inside);
        host.run(outside);
        assert_eq!(conflicts(&host.plan(&staged)), [path], "{inside}");
    }
}

#[test]
fn a_switch_while_the_command_ran_is_a_conflict() {
    let host = Host::new();
    let mut staged = host.stage("git commit -qm agent --allow-empty");
    staged.retain(|it| it.path != ".git/HEAD".into());
    host.run("git switch -qc other");
    assert_eq!(conflicts(&host.plan(&staged)), [".git/HEAD"]);
}

#[test]
fn with_no_base_only_a_move_that_drops_no_commit_lands() {
    let host = Host::new();
    let mut staged = host.stage("git commit -qm agent --amend");
    staged.iter_mut().filter(|it| it.path.name() == b"main").for_each(|it| it.base = Base::Unknown);
    assert_eq!(host.plan(&staged).conflicts, []);
    host.run("git commit -qm host --allow-empty");
    assert_eq!(conflicts(&host.plan(&staged)), [".git/refs/heads/main"]);
}

#[test]
fn the_inverse_of_a_commit_takes_it_back_even_after_packing() {
    let host = Host::new();
    host.run("git gc -q");
    let landed = host.transact("echo two > notes.txt; git commit -qam two");
    host.run("git pack-refs --all");
    let inverse = landed.edits.into_iter().filter(|edit| !is_object(&edit.path));
    let inverse = inverse.map(|edit| Staged {
        path: edit.path,
        base: Base::Known(edit.after),
        after: edit.before,
        ignored: false,
    });
    host.land(&inverse.collect::<Vec<_>>());
    assert_eq!(host.run("git log --format=%s; git status --porcelain"), "start\n M notes.txt\n");
}

#[test]
fn an_edit_that_was_racy_still_shows_after_the_index_is_rewritten() {
    let host = Host::new();
    host.run("git config core.trustctime false; git config core.checkStat minimal; touch -d @1000000000 notes.txt");
    let staged = host.stage("touch a; git add a");
    host.run("git add notes.txt; echo two > notes.txt; touch -d @1000000000 notes.txt .git/index");
    host.land(&staged);
    assert_eq!(host.run("git status --porcelain"), "A  a\n M notes.txt\n");
}

#[test]
fn damaged_objects_and_refs_are_refused() {
    let host = Host::new();
    let loose = "echo a > a; git add a; f=.git/objects/$(git rev-parse :a | sed 's|..|&/|')";
    let packed = "git commit -qm new --allow-empty; git repack -qd; f=$(ls .git/objects/pack/*.pack); chmod u+w $f";
    for (script, reason) in [
        (
            format!("{loose}; echo b > b; cp -f .git/objects/$(git hash-object -w b | sed 's|..|&/|') $f"),
            "its name promises",
        ),
        (format!("{loose}; git commit -qm a; rm -f $f"), "is missing"),
        (format!("{packed}; printf XXXX | dd of=$f bs=1 seek=30 conv=notrunc"), "is damaged"),
        ("printf '%040d\\n' 7 > .git/refs/heads/lost".into(), "is missing"),
        ("echo 'ref: ORIG_HEAD' > .git/refs/heads/odd".into(), "not a valid git ref"),
        ("echo junk > .git/index".into(), "index"),
        ("echo '[junk' > .git/config".into(), "not valid git config"),
    ] {
        let plan = host.plan(&host.stage(&script));
        assert!(plan.conflicts.first().is_some_and(|it| it.reason.contains(reason)), "{script}: {:?}", plan.conflicts);
    }
}

#[test]
fn what_could_make_the_host_run_or_trust_something_is_reported() {
    let host = Host::new();
    for (script, path) in [
        ("echo /elsewhere > .git/objects/info/alternates", ".git/objects/info/alternates"),
        ("git rev-parse HEAD > .git/info/grafts", ".git/info/grafts"),
        ("git update-ref refs/replace/x HEAD", ".git/refs/replace/x"),
        ("git tag blob $(echo x | git hash-object -w --stdin)", ".git/refs/tags/blob"),
        ("echo ../src > .git/commondir", ".git/commondir"),
        ("echo 'gitdir: ../other' > src/.git", "src/.git"),
        ("ln -s ../other src/.git", "src/.git"),
        ("mkdir .git/rebase-merge; echo mine > .git/rebase-merge/strategy", ".git/rebase-merge/strategy"),
        ("rm -rf .git", ".git"),
    ] {
        assert_eq!(shown(&host.plan(&host.stage(script)).meaning.unknown), [path], "{script}");
    }
    let plan = host.plan(&host.stage(
        "git commit -qm two --allow-empty; GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi -x 'make test' HEAD~
         echo true > .git/hooks/pre-commit; printf '[Core]\\nFSmonitor = watch\\n' >> .git/config",
    ));
    assert_eq!(plan.meaning.rebase_commands[0].command, "make test");
    assert_eq!(plan.hooks[0].path, ".git/hooks/pre-commit".into());
    assert_eq!(
        (&*plan.meaning.config[0].key, &plan.meaning.config[0].after[..]),
        ("core.fsmonitor", &["watch".to_owned()][..])
    );
}

#[test]
fn a_reftable_is_refused_by_name() {
    let host = Host::new();
    let staged = host.stage("mkdir .git/reftable; touch .git/reftable/tables.list");
    assert!(host.repository().plan(&staged, &host.tree()).unwrap_err().to_string().contains("git refs migrate"));
}
