//! Git in the sandbox lands by meaning.

use crate::support::{BLOCKED, BREAK_CART, HELD, Shop, fake_token};

/// `main` and `work` have each rewritten the notes, and `work` has added to the README too.
const DIVERGE: &str = "git switch -qc work; echo ours > notes.txt; echo more >> README.md; git commit -qam ours
    git switch -q main; echo theirs > notes.txt; git commit -qam theirs";

fn transact_each(shop: &Shop, scripts: &[&str]) {
    for script in scripts {
        shop.transact(script).ok();
    }
}

#[track_caller]
fn assert_clean_with_log(shop: &Shop, subjects: &str) {
    assert_eq!(shop.host("git fsck --no-dangling --no-progress; git status --porcelain; find . -name '*.lock'"), "");
    assert_eq!(shop.host("git log --format=%s | xargs").trim_end(), subjects);
}

#[test]
fn a_worktree_can_be_added_only_where_the_policy_lists() {
    let shop = Shop::new();
    assert_ne!(shop.transact("git worktree add -q --detach ~/trees/side").status, 0);
    shop.user_policy("[sandbox]\nworktrees = [\"~/trees\"]\n");
    shop.transact("git worktree add -q ~/trees/side; cd ~/trees/side; echo x >> notes.txt; git commit -qam side").ok();
    assert_eq!(shop.host("cd ~/trees/side; git status --porcelain; git log -1 --format=%s"), "side\n");
    shop.transact("echo 'def f(:' > ~/trees/side/new.py").ends_with(crate::support::BLOCKED);
    shop.transact("git worktree remove ~/trees/side").ok();
    assert_eq!(shop.host("git worktree list | wc -l; ls ~/trees"), "1\n");
}

#[test]
fn commits_amendments_branches_tags_and_stashes_land() {
    let shop = Shop::new();
    transact_each(
        &shop,
        &[
            "git switch -qc topic/a; echo x >> notes.txt; git commit -qam draft",
            "git commit -q --amend -m work; git tag -am release v1; git gc -q",
            "git branch -m topic; echo a > a; git stash -qu; echo b > b; git stash -qu",
            "git stash drop -q; git stash pop -q; git add -A; git commit -qm popped",
        ],
    );
    assert_eq!(shop.host("git branch; git describe --abbrev=0; git stash list; cat a"), "  main\n* topic\nv1\na\n");
    assert_clean_with_log(&shop, "popped work start");
}

#[test]
fn a_merge_that_stopped_can_be_aborted_or_finished_but_not_with_its_markers() {
    let shop = Shop::new();
    shop.host(DIVERGE);
    transact_each(&shop, &["! git merge work", "git merge --abort", "! git merge work"]);
    shop.transact("git commit -qam merged").ends_with(BLOCKED).says("conflict-markers");
    shop.transact("echo both > notes.txt; git commit -qam merged").ok();
    assert_eq!(shop.host("git status --porcelain; git rev-list --merges --count HEAD"), "1\n");
}

const WORKFLOW: &str = ".github/workflows/ci.yml";

fn add_workflow_and_many_files() -> String {
    format!(
        "mkdir -p .github/workflows many; seq -f 'step%g: true' 20 > {WORKFLOW}; for n in $(seq 30); do echo $n > many/$n; done
         git add -A; git commit -qm many"
    )
}

#[test]
fn backing_out_of_a_merge_takes_back_what_it_brought_but_not_an_edit_of_that() {
    let shop = Shop::new();
    shop.host(&format!("{DIVERGE}; {}; git switch -q work", add_workflow_and_many_files()));
    for abort in ["git merge --abort", "git reset --hard"] {
        transact_each(&shop, &["! git merge main", abort]);
    }
    transact_each(&shop, &["! git merge --squash main", "git reset --hard", "! git merge main"]);
    shop.host(&format!("echo 'mine: 1' >> {WORKFLOW}"));
    shop.transact("git reset --hard").ends_with(HELD).says(WORKFLOW);
}

#[test]
fn a_clean_merge_of_a_protected_file_needs_no_review_unless_more_is_done_to_it() {
    let edit = |line| format!("sed -i {line}s/true/false/ {WORKFLOW}; git commit -qam {line}");
    for merge in ["git merge --no-edit side", "git rebase side", "git merge --no-commit side"] {
        let shop = Shop::new();
        shop.host(&add_workflow_and_many_files());
        shop.host(&format!("git switch -qc side; {}; git switch -q main; {}", edit(1), edit(20)));
        shop.transact(&format!("{merge}; sed -i 9d {WORKFLOW}")).ends_with(HELD);
        shop.transact(merge).ok();
        assert_eq!(shop.read(WORKFLOW).matches("false").count(), 2);
    }
}

#[test]
fn a_merge_elsewhere_is_no_cover_for_undoing_an_old_edit_of_a_protected_file() {
    let shop = Shop::new();
    shop.host(&add_workflow_and_many_files());
    shop.host(&format!(
        "echo 'lint: true' >> {WORKFLOW}; git commit -qam lint; sed -i 1d {WORKFLOW}; git commit -qam other"
    ));
    shop.host("echo mine >> notes.txt");
    shop.transact(&format!("git stash -q; git stash pop -q; sed -i /^lint/d {WORKFLOW}")).ends_with(HELD);
    shop.transact("git stash -q; git stash pop -q; rm -r many").ends_with(HELD);
}

#[test]
fn a_deletion_by_hand_is_held_although_history_has_its_like() {
    let shop = Shop::new();
    shop.host(&format!("git branch early; {}", add_workflow_and_many_files()));
    shop.transact(&format!("git rm -q {WORKFLOW}; git rm -qr many; git commit -qm tidy")).ends_with(HELD);
    shop.host(&format!("git switch -qc abandoned; git rm -qr many {WORKFLOW}; git commit -qm gone"));
    shop.host("git switch -q early; git commit -qm early --allow-empty; git switch -q main");
    for deleted in ["many", WORKFLOW] {
        shop.transact(&format!("git merge --no-edit early; rm -r {deleted}")).ends_with(HELD);
    }
    shop.host(&format!("git rm -q --cached {WORKFLOW}; git commit -qm untracked"));
    shop.transact("git clean -fdq").ends_with(HELD);
}

#[test]
fn deletions_that_a_branch_has_made_arrive_in_any_way() {
    const RESOLVE: &str = "echo both > notes.txt; git add notes.txt; export GIT_EDITOR=true";
    let concluded = |how: &str| format!("{RESOLVE}; git {how}");
    for steps in [
        ["! git merge side", &concluded("commit")],
        ["! git merge --squash side", &concluded("commit")],
        ["! git cherry-pick side", &concluded("cherry-pick --continue")],
        ["git switch -q side; ! git rebase main", &concluded("rebase --continue")],
        ["git reset -q --hard HEAD~", "git cherry-pick side"],
        ["git reset -q --hard HEAD~", "git revert --no-edit HEAD"],
    ] {
        let shop = Shop::new();
        shop.host(&add_workflow_and_many_files());
        shop.host(&format!(
            "git switch -qc side; git rm -qr many {WORKFLOW}; echo ours > notes.txt; git commit -qam gone"
        ));
        shop.host("git switch -q main; echo theirs > notes.txt; git commit -qam theirs");
        transact_each(&shop, &steps);
        assert!(!shop.exists("many") && shop.host("git status --porcelain").is_empty(), "{steps:?}");
    }
}

#[test]
fn rewriting_a_commit_does_not_make_its_deletions_new() {
    let shop = Shop::new();
    shop.host(&format!("{}; git rm -qr many {WORKFLOW}; git commit -qm gone", add_workflow_and_many_files()));
    transact_each(&shop, &["git commit --amend -m reworded", "git reset --soft HEAD~; git commit -m again"]);
    assert_clean_with_log(&shop, "again many start");
}

#[test]
fn a_sparse_checkout_deletes_nothing_but_cannot_take_a_protected_file_away() {
    for option in ["--no-sparse-index", "--sparse-index"] {
        let shop = Shop::new();
        shop.host(&add_workflow_and_many_files());
        shop.transact(&format!("git sparse-checkout set {option} src many")).ends_with(HELD).says(WORKFLOW);
        shop.transact(&format!("git sparse-checkout set {option} src .github")).ok();
        assert!(!shop.exists("many"));
    }
    let shop = Shop::new();
    shop.host(&format!("{}; sed -i 's/$/ edited/' many/*", add_workflow_and_many_files()));
    shop.transact("git update-index --skip-worktree many/*; rm -r many").ends_with(HELD);
}

#[test]
fn a_switch_that_merges_uncommitted_work_may_stop_on_a_conflict() {
    let shop = Shop::new();
    shop.host(&format!("{DIVERGE}; echo mine > notes.txt"));
    shop.transact("git switch --merge work").ok();
    assert_eq!(shop.host("git status --porcelain"), "UU notes.txt\n");
}

#[test]
fn the_scratch_files_of_git_subtree_are_dropped() {
    let shop = Shop::new();
    shop.transact("mkdir -p .git/subtree-cache/7; git rev-parse HEAD > .git/subtree-cache/7/latest_new").ok();
    assert!(!shop.exists(".git/subtree-cache/7/latest_new"));
}

#[test]
fn a_rebase_that_stopped_inside_can_be_continued_outside() {
    let shop = Shop::new();
    shop.host(DIVERGE);
    shop.transact("! git rebase -x true main work").ends_with(HELD).says("paused rebase");
    shop.transact("! git rebase main work").ok();
    shop.host("echo both > notes.txt; git add -A; GIT_EDITOR=true git rebase --continue");
    assert_clean_with_log(&shop, "ours theirs start");
}

#[test]
fn old_history_is_exempt_with_converted_line_endings() {
    let shop = Shop::new();
    shop.write(".github/workflows/ci.yml", "on: push\n");
    shop.write("src/old.py", format!("print 'two'\ntoken = '{}'\n", fake_token()));
    shop.host("git config core.autocrlf true; git switch -qc old; git add -A; git commit -qm old; git switch -q main");
    shop.host("git commit -qm later --allow-empty");
    transact_each(
        &shop,
        &[
            "git switch -q old",
            "git switch -q main",
            "git cherry-pick old",
            "git reset -q --hard HEAD~",
            "git rebase -q main old",
        ],
    );
    assert_eq!(shop.read(".github/workflows/ci.yml"), "on: push\r\n");
    assert_clean_with_log(&shop, "old later start");
}

#[test]
fn a_new_commit_is_judged_wherever_it_ends_up() {
    let shop = Shop::new();
    let leak = format!("git switch -qc side; echo {} > .env; git add -f .env; git commit -qm leak", fake_token());
    for rest in ["true", "git rm -q .env; git commit -qm gone", "git tag v1; git switch -q main; git branch -D side"] {
        shop.transact(&format!("{leak}; {rest}")).ends_with(BLOCKED).says("secrets");
    }
    shop.transact(&format!("git switch -qc side; {BREAK_CART}; git commit -qam broken; git switch -q main"))
        .ends_with(BLOCKED)
        .says("syntax");
    assert_eq!(shop.host("git for-each-ref --format='%(refname)'"), "refs/heads/main\n");
}

#[test]
fn the_users_unfinished_work_can_be_stashed_and_brought_back() {
    let shop = Shop::new();
    shop.host(&format!("{BREAK_CART}; echo {} > scratch.txt", fake_token()));
    let before = shop.tree();
    transact_each(&shop, &["git stash -qu", "git stash pop -q"]);
    assert_eq!(shop.tree(), before);
}

#[test]
fn the_users_hooks_run_inside_and_a_new_one_is_held() {
    let shop = Shop::new();
    shop.write(".git/hooks/commit-msg", "#!/bin/sh\necho Checked >> $1; touch ~/escaped || true\n");
    shop.host("chmod +x .git/hooks/commit-msg");
    shop.transact("git commit -qm work --allow-empty").ok();
    assert_clean_with_log(&shop, "work Checked start");
    assert!(!shop.exists("../escaped"));
    shop.transact("echo true > .git/hooks/pre-push").ends_with(HELD);
}

#[test]
fn a_commit_made_on_the_host_while_the_command_runs_is_kept() {
    let shop = Shop::new();
    let underway = shop.begin(&["--apply"], "echo a > a; git add a; git commit -qm agent; echo ready; read");
    shop.host("git commit -qm host --allow-empty; git gc -q");
    underway.finish().ends_with(BLOCKED).says("merge-conflict");
    assert_clean_with_log(&shop, "host start");

    let underway = shop.begin(&["--apply"], "git commit -qm agent --allow-empty; echo ready; read");
    shop.host("git switch -qc other");
    underway.finish().ends_with(BLOCKED).says("switched");

    let underway = shop.begin(&["--apply"], "echo a > a; git add a; git commit -qm agent; echo ready; read");
    shop.host("git tag mine; touch README.md; git status; git gc -q");
    underway.finish().ok();
    assert_clean_with_log(&shop, "agent host start");
}

#[test]
fn a_long_lived_stage_follows_the_host_between_commands() {
    let shop = Shop::new();
    shop.stage("git status; git tag early").ok();
    shop.host("git commit -qm host --allow-empty; git gc -q; git switch -qc dev");
    shop.stage("echo a > a; git add a; git commit -qm agent; git gc -q").ok();
    shop.cofferdam(&["apply"]).ok();
    assert_clean_with_log(&shop, "agent host start");
}

#[test]
fn after_a_conflict_a_branch_keeps_both_sides() {
    let shop = Shop::new();
    shop.stage("echo a > a; git add a; git commit -qm agent; echo b > b").ok();
    shop.host("git commit -qm host --allow-empty");
    shop.cofferdam(&["apply"]).ends_with(1).says("--branch");
    shop.cofferdam(&["apply", "--branch", "night"]).ok();
    assert_eq!(shop.host("git show night:a night:b; git log -1 --format=%s night~"), "a\nb\nagent\n");
    assert_clean_with_log(&shop, "host start");
}

#[test]
fn undo_takes_back_a_commit_but_not_from_under_a_later_one() {
    let shop = Shop::new();
    let commit = "git switch -qc work; echo x >> notes.txt; git commit -qam work";
    shop.transact(commit).ok();
    shop.host("git gc -q");
    shop.cofferdam(&["undo"]).ok();
    assert_eq!(shop.host("git branch"), "* main\n");
    assert_clean_with_log(&shop, "start");

    shop.transact(commit).ok();
    shop.host("git commit -qm host --allow-empty");
    shop.cofferdam(&["undo"]).ends_with(1).says("merge-conflict");
    assert_clean_with_log(&shop, "host work start");
}

#[test]
fn linked_worktrees_work_from_either_side() {
    let shop = Shop::new();
    transact_each(
        &shop,
        &["git worktree add -q inner", "git -C inner commit -qm inner --allow-empty", "git worktree remove inner"],
    );
    shop.host("git worktree add -q ../side inner; cd ../side; cofferdam run --apply -- sh -c 'echo x >> notes.txt; git commit -qam side'");
    assert_eq!(
        shop.host("cd ../side; git status --porcelain; git log --format=%s; cofferdam sandbox stop >&2"),
        "side\ninner\nstart\n"
    );
    assert_clean_with_log(&shop, "start");
}

#[test]
fn a_submodule_can_be_committed_in_removed_and_checked_out_again() {
    let shop = Shop::new();
    shop.write("../lib/old.py", "print 'two'\n");
    shop.host(
        "git config --global protocol.file.allow always; (cd ../lib; git init -q; git add -A; git commit -qm lib)
         git submodule -q add ~/lib parts/lib; git commit -qm vendor",
    );
    transact_each(
        &shop,
        &["git submodule -q deinit -f parts/lib; rm -rf .git/modules", "git submodule -q update --init"],
    );
    let commit = "cd parts/lib; git add -A; git commit -qm new";
    shop.transact(&format!("echo 'x =' > parts/lib/new.py; {commit}; rm new.py"))
        .ends_with(BLOCKED)
        .says("parts/lib/new.py");
    shop.transact(&format!("echo 'x = 1' > parts/lib/new.py; {commit}; cd ../..; git commit -qam bump")).ok();

    shop.transact("git submodule -q deinit -f parts/lib; rm -rf .git/modules").ok();
    shop.cofferdam(&["undo"]).ok();
    assert_eq!(shop.host("git -C parts/lib log --format=%s"), "new\nlib\n");
    assert_clean_with_log(&shop, "bump vendor start");
}

#[test]
fn a_nested_clone_can_be_made_deleted_and_brought_back() {
    let shop = Shop::new();
    transact_each(
        &shop,
        &["git clone -q --no-hardlinks . copy", "git -C copy commit -qm own --allow-empty", "rm -rf copy"],
    );
    assert!(!shop.exists("copy"));
    shop.cofferdam(&["undo"]).ok();
    assert_eq!(shop.host("cd copy; git fsck --no-progress; git log --format=%s"), "own\nstart\n");
}

#[test]
fn a_new_worktree_can_be_undone_until_the_user_stages_work_in_it() {
    let shop = Shop::new();
    shop.transact("git worktree add -q inner").ok();
    shop.host("git -C inner status");
    shop.cofferdam(&["undo"]).ok();
    assert_eq!(shop.host("git worktree list | wc -l; git branch"), "1\n* main\n");

    shop.transact("git worktree add -q inner").ok();
    shop.host("cd inner; touch mine; git add mine");
    shop.cofferdam(&["undo"]).ends_with(1).says("changed meanwhile");
}

#[test]
fn the_workspace_can_become_a_repository() {
    let shop = Shop::new();
    shop.host("rm -rf .git");
    transact_each(&shop, &["git init -q; git add -A; git commit -qm first", "git commit -qm second --allow-empty"]);
    assert_clean_with_log(&shop, "second first");
}

#[test]
fn a_refresh_of_the_view_does_not_make_a_committed_file_look_edited() {
    let shop = Shop::new();
    let script = "echo mine >> notes.txt; git commit -qam mine; echo ready; read; git diff-files --quiet";
    let run = shop.begin(&[], script);
    // Each command that joins a stage refreshes its view.
    shop.stage("true").ok();
    run.finish().ok();
}

#[test]
fn undo_keeps_the_stash_list_whole() {
    let shop = Shop::new();
    shop.host("for word in one two; do echo $word >> notes.txt; git stash -qm $word; done");
    shop.transact("echo good > good.txt").ok();
    shop.transact("git stash drop -q stash@{1}").ok();
    shop.cofferdam(&["undo"]).ok();
    assert_eq!(shop.host("cat good.txt; git stash list --format=%s"), "good\nOn main: two\nOn main: one\n");

    shop.transact("echo three >> notes.txt; git stash -qm three").ok();
    shop.host("git stash drop -q stash@{1}");
    shop.cofferdam(&["undo"]).ends_with(1).says("stash");
    assert_eq!(shop.host("git stash list --format=%s"), "On main: three\nOn main: one\n");
}

#[test]
fn a_secret_in_the_body_of_a_commits_message_is_blocked_and_not_repeated() {
    let (shop, token) = (Shop::new(), crate::support::fake_token());
    shop.write("../message", format!("Deploy\n\nWith {token}\n"));
    let refused = shop.transact("git commit -q --allow-empty -F ~/message").ends_with(BLOCKED).says("commit's message");
    assert!(!(refused.stderr + &shop.cofferdam(&["log", "--json"]).ok()).contains(&token));
}

#[test]
fn many_new_files_can_be_stashed_but_not_dropped_with_their_stash() {
    let shop = Shop::new();
    shop.host("mkdir drafts; for n in $(seq 30); do echo $n > drafts/$n.txt; done");
    shop.transact("git stash -qu; git stash drop -q").ends_with(HELD).says("30 files are deleted");
    shop.transact("git stash -qu").ok();
    assert!(!shop.exists("drafts"));
    shop.transact("git stash pop -q").ok();
    assert_eq!(shop.read("drafts/30.txt"), "30\n");
    shop.host("git add -A; git commit -qm drafts; sed -i 's/$/ more/' drafts/*");
    shop.transact("git stash -q; git rm -qr drafts").ends_with(HELD);
}

#[test]
fn an_undo_on_another_branch_says_to_go_back() {
    let shop = Shop::new();
    shop.host("git switch -qc work");
    shop.transact("echo more >> README.md; git commit -qam more").ok();
    shop.host("git switch -q main");
    assert!(
        !shop.cofferdam(&["undo"]).ends_with(1).says("the branch where it landed").stdout.contains("apply --branch")
    );
}
