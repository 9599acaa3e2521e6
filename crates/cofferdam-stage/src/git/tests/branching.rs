use super::Host;
use super::staging::{conflicts, subjects};
use crate::git::GitPlan;
use crate::{Result, Staged};

const CHECKOUT: &str = "git status --porcelain; git rev-parse HEAD; git branch --show-current; git ls-files -s";

fn plan(host: &Host, branch: &str, staged: &[Staged]) -> Result<GitPlan> {
    host.repository().commit_to_branch(branch, "rest", staged, &host.tree())
}

fn land_on_night(host: &Host, staged: &[Staged]) -> GitPlan {
    let (before, plan) = (host.run(CHECKOUT), plan(host, "night", staged).unwrap());
    assert_eq!(plan.conflicts, []);
    host.apply(&plan.edits);
    assert_eq!(host.run(CHECKOUT), before);
    plan
}

#[test]
fn the_users_uncommitted_edits_stay_out() {
    let host = Host::new();
    host.run("sed -i 1s/1/mine/ src/long.txt; git config core.autocrlf input");
    let plan =
        land_on_night(&host, &host.stage("echo agent >> src/long.txt; rm notes.txt; mkdir a; printf 'b\\r\\n' > a/b"));
    assert_eq!(subjects(&plan), ["rest"]);
    assert_eq!(
        host.run("git diff --numstat main night; git show night:a/b"),
        "1\t0\ta/b\n0\t1\tnotes.txt\n1\t0\tsrc/long.txt\nb\n"
    );
    assert_eq!(host.run("git log -1 --format='%an %ae' night"), "Ada ada@example.test\n");
}

#[test]
fn the_stages_commits_come_along_although_the_host_has_committed() {
    let host = Host::new();
    let staged = host.stage("touch a gone; git add -A; git commit -qm agent; git tag v1; echo more >> a; rm gone");
    host.run("git commit -qm host --allow-empty");
    assert_eq!(subjects(&land_on_night(&host, &staged)), ["agent", "rest"]);
    assert_eq!(
        host.run("git log --format=%s night; git diff --name-only main night; git tag"),
        "rest\nagent\nstart\na\nv1\n"
    );
}

#[test]
fn an_existing_branch_is_built_upon() {
    let host = Host::new();
    land_on_night(&host, &host.stage("sed -i 1s/1/first/ src/long.txt"));
    host.run("git gc -q");
    land_on_night(&host, &host.stage("echo last >> src/long.txt; git commit -qam own; touch b"));
    assert_eq!(
        host.run("git log --format=%s night; git show night:src/long.txt | grep st"),
        "rest\nown\nrest\nstart\nfirst\nlast\n"
    );
    assert_eq!(
        conflicts(&plan(&host, "night", &host.stage("sed -i 1s/1/other/ src/long.txt")).unwrap()),
        ["src/long.txt"]
    );
}

#[test]
fn what_cannot_go_on_the_branch_is_refused() {
    let host = Host::new();
    host.run(
        "git worktree add -q ../side; git config filter.crypt.clean rev; echo 'key filter=crypt' > .gitattributes",
    );
    let staged = host.stage("touch key");
    for (branch, cause) in [("main", "checked out"), ("side", "checked out"), ("a..b", "not a valid name")] {
        assert!(plan(&host, branch, &staged).unwrap_err().to_string().contains(cause), "{branch}");
    }
    assert_eq!(conflicts(&plan(&host, "night", &staged).unwrap()), ["key"]);
    let left_behind = host.stage("git commit -qm left --allow-empty; git switch -qc other HEAD~");
    assert_eq!(conflicts(&plan(&host, "night", &left_behind).unwrap()), [".git/refs/heads/main"]);
}
