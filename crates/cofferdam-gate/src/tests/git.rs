use cofferdam_core::{ConfigChange, RebaseCommand, RefMove};

use super::*;

fn moving(mut world: World, name: &str, commit: &str) -> World {
    world.set.git.refs.push(RefMove {
        git_dir: ".git".into(),
        name: name.into(),
        before: None,
        after: Some(commit.into()),
    });
    world
}

#[test]
fn a_later_commit_repairs_syntax_but_not_a_secret() {
    let repaired = |text: &str| World::default().commit(&[("a.py", "", text)]).commit(&[("a.py", text, "x = 1\n")]);
    assert_eq!(repaired("(").verdict(), "");
    assert_eq!(moving(repaired("("), "refs/heads/side", "c1").verdict(), "block syntax");
    let finding = repaired(&token()).findings().remove(0);
    assert_eq!((&finding.rule[..], finding.commit.as_deref()), ("secrets", Some("c1")));

    let still_broken = World::default().commit(&[("a.py", "", "(")]).commit(&[("a.py", "(", "((")]);
    assert_eq!(still_broken.verdict(), "block syntax");
}

#[test]
fn a_finding_in_the_tree_and_in_a_commit_is_given_once() {
    let edits = [("a", NONE, &token()[..])];
    let findings = World::with(&edits).commit(&edits).findings();
    assert!(matches!(&findings[..], [only] if only.instead.contains("--amend")), "{findings:?}");
}

#[test]
fn unfinished_work_can_be_stashed() {
    let world = World::with(&[("a.py", "(", "")]).commit(&[("a.py", "", "(")]);
    assert_eq!(moving(world, "refs/stash", "c1").verdict(), "");
}

#[test]
fn history_excuses_only_what_it_holds() {
    let old = format!("print '{}'\n", token());
    for (path, after, known, verdict) in [
        ("a.py", &old[..], &old[..], ""),
        ("a.py", &format!("x = 1\n{old}"), &old, ""),
        ("a.py", "x = (\n", &old, "block syntax"),
        (".envrc", "a\r\n", "a\n", ""),
        (".envrc", "a\nb\n", "a\n", "escalate protected-paths"),
        (".git/hooks/a", "a\n", "a\n", "escalate protected-paths"),
    ] {
        assert_eq!(World::with(&[(path, "", after)]).knowing(path, &[known, NONE]).verdict(), verdict, "{after}");
    }
}

#[test]
fn an_unmerged_path_may_have_markers_until_handover() {
    let mut world = World::with(&[("a.py", "", "<<<<<<< a\n=======\n>>>>>>> b\n")]);
    world.set.git.unmerged.push("a.py".into());
    assert_eq!((world.findings().len(), world.findings_at(Occasion::Handover).len()), (0, 2));
}

#[test]
fn config_is_judged_by_key() {
    let is_held = |file: &str, before: &[&str], setting: &str| {
        let (key, value) = setting.split_once('=').unwrap();
        let before = before.iter().map(ToString::to_string).collect();
        let mut world = World::default();
        world.set.git.config.push(ConfigChange {
            file: file.into(),
            key: key.into(),
            before,
            after: vec![value.into()],
        });
        !world.findings().is_empty()
    };
    let held = "core.fsmonitor=x core.sshcommand=x core.hookspath=true core.worktree=/ diff.external=x filter.a.clean=x \
        include.path=x alias.a=!x credential.helper=x url.a.insteadof=b http.sslverify=false remote.a.url=ext::x \
        submodule.a.update=!x mergetool.a.cmd=x gpg.ssh.program=x pager.log=x protocol.ext.allow=always";
    for setting in held.split(' ') {
        assert!(is_held(".git/config", &[], setting), "{setting}");
    }
    let everyday = "pull.rebase=true user.email=a core.bare=false core.fsmonitor=false alias.st=status \
        remote.a.url=git@a.test:b remote.a.fetch=+refs/*:refs/* branch.a.remote=origin submodule.a.active=true";
    for setting in everyday.split(' ') {
        assert!(!is_held(".git/config", &[], setting), "{setting}");
    }
    assert!(is_held(".git/config", &["old"], "remote.origin.url=new"));
    assert!(!is_held(".git/modules/lib/config", &[], "core.worktree=../../../lib"));
    assert!(is_held(".git/modules/lib/config", &[], "core.worktree=../../../../lib"));
}

#[test]
fn rebase_commands_and_unknown_paths_are_held() {
    let mut world = World::default();
    world.set.git.unknown.push(".git/odd".into());
    world.set.git.rebase_commands.push(RebaseCommand { file: ".git/todo".into(), command: "make".into() });
    assert_eq!(world.verdict(), "escalate protected-paths, escalate protected-paths");
}
