use super::Host;
use super::staging::{shown, subjects};

/// `main` and `old` have each changed `notes.txt`, and only `old` has `old.txt`.
fn with_history() -> Host {
    let host = Host::new();
    host.run(
        "git switch -qc old; echo first > old.txt; git add -A; git commit -qm first
         echo second > old.txt; echo theirs > notes.txt; git commit -qam second
         git switch -q main; echo ours > notes.txt; git commit -qam ours",
    );
    host
}

fn is_known(host: &Host, script: &str, path: &str) -> bool {
    let (repository, staged) = (host.repository(), host.stage(script));
    host.plan_with(&repository, &staged);
    let after = &staged.iter().find(|it| it.path == path.into()).unwrap().after;
    repository.known_versions(&path.into(), after.as_ref()).unwrap().contains(after)
}

#[test]
fn every_newly_reachable_commit_is_reported_and_no_old_one() {
    let host = with_history();
    let new = "git switch -q --detach; git commit -qm a --allow-empty; git commit -qm b --allow-empty";
    for name in ["refs/heads/side", "refs/remotes/origin/side", "refs/tags/v1"] {
        let plan = host.plan(&host.stage(&format!("{new}; git update-ref {name} HEAD; git switch -q main")));
        assert_eq!(subjects(&plan), ["a", "b"]);
    }
    assert_eq!(subjects(&host.plan(&host.stage(new))), ["a", "b"]);
    assert!(host.plan(&host.stage("git reset -q --hard old~")).meaning.commits.is_empty());
    let merged = host.plan(&host.stage("! git merge -q old; echo both > notes.txt; git commit -qam merge"));
    assert_eq!(shown(merged.meaning.commits[0].changes.iter().map(|change| &change.path)), ["notes.txt"]);
}

#[test]
fn a_commit_that_only_reached_the_reflog_is_judged_when_it_comes_back() {
    let host = Host::new();
    assert!(host.transact("git commit -qm hidden --allow-empty; git reset -q HEAD~").meaning.commits.is_empty());
    assert_eq!(subjects(&host.transact("git reset -q 'HEAD@{1}'")), ["hidden"]);
    host.transact("git reset -q HEAD~");
    assert!(host.transact("git reset -q 'HEAD@{1}'").meaning.commits.is_empty());
}

#[test]
fn a_stash_is_judged_only_for_what_the_host_did_not_have() {
    let host = Host::new();
    host.run("echo mine > notes.txt");
    let plan = host.plan(&host.stage("echo new > new.txt; git stash -qu; echo more >> src/long.txt; git stash -q"));
    let mut paths = shown(plan.meaning.commits.iter().flat_map(|commit| &commit.changes).map(|change| &change.path));
    paths.sort();
    assert_eq!(paths, ["new.txt", "src/long.txt"]);
}

#[test]
fn content_from_old_history_is_known_however_it_arrives() {
    let host = with_history();
    for script in [
        "git switch -q old",
        "git show old~:old.txt > old.txt",
        "git cherry-pick old~",
        "git cherry-pick -n old~",
        "! git merge old",
        "git -c core.autocrlf=true checkout old -- old.txt",
    ] {
        assert!(is_known(&host, script, "old.txt"), "{script}");
    }
    host.run("echo draft > draft.txt; git stash -qu");
    assert!(is_known(&host, "git stash pop", "draft.txt"));
}

#[test]
fn an_added_or_dangling_blob_proves_nothing() {
    let host = with_history();
    host.run("echo dangling | git hash-object -w --stdin");
    assert!(!is_known(&host, "echo dangling > old.txt; git add old.txt", "old.txt"));
    assert!(!is_known(&host, "echo x > x; git add x; git commit -qm x; git reset -q HEAD~", "x"));
}

#[test]
fn a_new_commit_does_not_vouch_for_itself() {
    let host = with_history();
    assert!(!is_known(&host, "echo x > x; git add x; git commit -qm x", "x"));
    assert!(!is_known(&host, "git rm -q notes.txt; git commit -qm gone", "notes.txt"));
}

#[test]
fn what_a_cherry_pick_or_a_rebase_draws_on_is_known() {
    let host = Host::new();
    host.run(
        "git switch -qc old; echo picked >> src/long.txt; git commit -qam picked; git rm -q notes.txt; git commit -qm gone
         git switch -q main; sed -i 1s/1/ours/ src/long.txt; git commit -qam ours",
    );
    let versions = |script, path: &str| {
        let (repository, staged) = (host.repository(), host.stage(script));
        host.plan_with(&repository, &staged);
        let after = staged.iter().find(|it| it.path == path.into()).and_then(|it| it.after.as_ref());
        repository.known_versions(&path.into(), after).unwrap()
    };
    assert!(
        versions("git cherry-pick old~", "src/long.txt").iter().any(|it| host.text(it.as_ref()).contains("picked"))
    );
    host.run("git switch -q old");
    assert!(versions("git rebase -q main", "notes.txt").contains(&None));
}

#[test]
fn a_deletion_is_known_only_if_head_moves_past_it() {
    let host = with_history();
    host.run("git switch -q old");
    assert!(is_known(&host, "git switch -q main", "old.txt"));
    assert!(!is_known(&host, "git rm -q old.txt", "old.txt"));
    host.run("touch untracked");
    assert!(!is_known(&host, "git switch -q main; rm untracked", "untracked"));
}

#[test]
fn a_new_worktree_checks_out_known_content() {
    assert!(is_known(&with_history(), "git worktree add -q side old", "side/old.txt"));
}

#[test]
fn an_unmerged_path_is_reported_only_if_every_side_is_old() {
    let host = with_history();
    let unmerged = |script| shown(&host.plan(&host.stage(script)).meaning.unmerged);
    assert_eq!(unmerged("! git rebase old"), ["notes.txt"]);
    let made_up = "! git merge old; printf '100644 %s 3\\tnotes.txt\\n' $(echo x | git hash-object -w --stdin) | git update-index --index-info";
    assert!(unmerged(made_up).is_empty());
    host.run(
        "git switch -qc renamed; git mv src/long.txt moved.txt; sed -i 1s/1/a/ moved.txt; git commit -qam moved
         git switch -q main; sed -i 1s/1/b/ src/long.txt; git commit -qam edited",
    );
    assert_eq!(unmerged("! git merge renamed"), ["moved.txt"]);
}
