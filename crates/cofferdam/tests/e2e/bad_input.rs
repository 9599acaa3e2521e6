//! Each gets a message that names the cause; nothing lands, and the staged work is still there.

use crate::support::{OWN_ERROR, Shop, is_root};

#[test]
fn what_cannot_be_sealed_stops_the_landing_until_it_is_removed() {
    let deep = "python3 -c 'import os\nfor _ in range(3000): os.mkdir(\"odd\"); os.chdir(\"odd\")'";
    let mut cases = vec![("mkfifo odd", "odd is a FIFO"), (deep, "nested more than")];
    if !is_root() {
        cases.extend([
            ("mkdir odd; touch odd/a; chmod 0 odd", "odd: Permission denied"),
            ("touch odd; chmod 0 odd", "odd: Permission denied"),
        ]);
    }
    for (script, cause) in cases {
        let shop = Shop::new();
        shop.transact(&format!("echo fine > also.txt; {script}")).ends_with(OWN_ERROR).says(cause).says("--amend");
        shop.stage(&format!("echo fine > also.txt; {script}")).ends_with(0).says(cause);
        shop.cofferdam(&["apply"]).ends_with(2).says(cause);
        assert!(!shop.exists("also.txt"));
        shop.stage("chmod u+rwx odd; rm -r odd").ok();
        shop.cofferdam(&["apply"]).ok();
        assert!(shop.exists("also.txt"));
        shop.cofferdam(&["sandbox", "remove"]).ok();
    }
}

#[test]
fn a_socket_in_the_stage_is_left_out() {
    let shop = Shop::new();
    shop.transact("echo x > new.txt; python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind(\"app.sock\")'")
        .ok();
    assert!(shop.exists("new.txt") && !shop.exists("app.sock"));
}

#[test]
fn a_broken_policy_stops_commands_but_not_the_way_out() {
    let shop = Shop::new();
    shop.stage("echo x > new.txt").ok();
    shop.user_policy("[sandbox]\nhdie = []\n");
    shop.run(&["--mode", "off"], "touch ran").ends_with(OWN_ERROR).says("policy.toml:2").says("hide");
    shop.cofferdam(&["apply"]).ends_with(2);
    assert!(!shop.exists("ran") && !shop.exists("new.txt"));
    shop.cofferdam(&["sandbox", "stop"]).ok();
    shop.cofferdam(&["discard"]).ok();
}

#[test]
fn bad_arguments_are_refused_before_the_command_runs() {
    let shop = Shop::new();
    for flags in [
        ["--sandbox", "../x"],
        ["--scope", "[a"],
        ["--timeout", "soon"],
        ["--amend", "../stage"],
        ["--report", "no/such"],
    ] {
        assert_eq!(shop.run(&flags, "echo ran").ends_with(OWN_ERROR).stdout, "", "{flags:?}");
    }
}

#[test]
fn a_machine_without_user_namespaces_is_told_so_and_runs_nothing() {
    let shop = Shop::new();
    let forbid = "echo 0 > /proc/sys/user/max_user_namespaces";
    let done =
        shop.in_namespace(&format!("{forbid}; cofferdam run -- echo ran")).ends_with(OWN_ERROR).says("user namespaces");
    assert_eq!(done.stdout, "");
    shop.in_namespace(&format!("{forbid}; cofferdam doctor")).ends_with(2).says("user.max_user_namespaces=15000");
}

#[test]
fn a_state_folder_that_cannot_hold_an_overlay_is_named() {
    let mount = "mkdir -p ~/{a,b,c,state}; mount -t overlay x -o userxattr,lowerdir=$HOME/a,upperdir=$HOME/b,workdir=$HOME/c ~/state";
    Shop::new()
        .in_namespace(&format!("{mount}; export XDG_STATE_HOME=~/state; cofferdam doctor"))
        .ends_with(2)
        .says("is on overlayfs");
}

#[test]
fn a_mount_below_the_workspace_is_named() {
    let script = "mkdir 'my data'; mount -t tmpfs x 'my data'; cofferdam run --clone --sandbox c true; cofferdam sandbox stop --sandbox c; cofferdam run true";
    Shop::new().in_namespace(script).ends_with(OWN_ERROR).says("my data is a mount point");
}

#[test]
fn a_home_with_mounts_below_it_still_hides_its_stores() {
    let script = "mkdir -p ~/disk ~/.ssh ~/.config/gh; mount -t tmpfs x ~/disk; echo seen | tee ~/disk/a ~/.config/a > ~/.ssh/id
        cofferdam run -- sh -ec 'cat ~/disk/a ~/.config/a; test ! -e ~/.ssh; test ! -e ~/.config/gh; ! touch ~/disk/b; touch ~/.npm/a'
        echo later > ~/new; cofferdam run -- cat ~/new";
    assert_eq!(Shop::new().in_namespace(script).ok(), "seen\nseen\nlater\n");
}

#[test]
fn a_full_disk_lands_nothing_and_keeps_the_stage() {
    let script = "cp -a . ~/copy; mount -t tmpfs -o size=8m x .; cd $PWD; cp -a ~/copy/. .; fallocate -l 6m .git/filler
        cofferdam run -- sh -c 'echo more >> README.md; head -c 3000000 /dev/zero > big.bin; mkdir dist; echo x > dist/a'
        cofferdam apply 2>&1 | grep -o 'big.bin: No space left'; git status --porcelain --ignored; ls .git | grep cofferdam || true
        rm .git/filler; cofferdam apply >&2; git status --porcelain --ignored";
    assert_eq!(Shop::new().in_namespace(script).ok(), "big.bin: No space left\n M README.md\n?? big.bin\n!! dist/\n");
}

#[test]
fn a_file_too_deeply_nested_to_parse_is_held() {
    let shop = Shop::new();
    for name in ["a.py", "a.ts", "a.rs", "a.json"] {
        let done = shop.transact(&format!(
            "python3 -c 'print(\"x = \" * (\"{name}\" != \"a.json\") + \"[\" * 200000 + \"]\" * 200000)' > {name}"
        ));
        assert!([121, 122].contains(&done.status) && done.stderr.contains(name) && !shop.exists(name), "{done:?}");
    }
}

/// Root can map every id, and an ordinary user can try this only with a second group.
#[test]
fn files_of_another_group_can_be_edited_and_keep_their_group() {
    let shop = Shop::new();
    let groups = shop.host("id -G");
    let group = if is_root() { "4243" } else { groups.split_whitespace().last().unwrap() };
    shop.host(&format!("chgrp -R {group} docs notes.txt; chmod g+s docs/guide"));
    shop.transact("echo more >> notes.txt; echo more >> docs/guide/start.md; echo x > docs/guide/new.md").ok();
    assert_eq!(shop.host("stat -c %g notes.txt docs/guide/{start,new}.md"), format!("{group}\n").repeat(3));
    assert_eq!(shop.host("git status --porcelain | wc -l"), "3\n");

    shop.host(&format!("chgrp {group} README.md"));
    let late = shop.transact("echo more >> README.md");
    if late.status != 0 {
        late.says("README.md has another owner or group");
        shop.transact("echo more >> README.md").ok();
    }
}

#[test]
fn an_archive_with_other_owners_unpacks_inside_and_can_be_edited_when_unpacked_outside() {
    let shop = Shop::new();
    shop.host("tar cf ../docs.tar --owner=4244 --group=4244 docs; tar xf ../docs.tar");
    let owner = shop.host("stat -c %u docs/guide/start.md");
    shop.transact("echo more >> docs/guide/start.md; tar xf ~/docs.tar -C src").ok();
    assert_eq!(shop.host("stat -c %u docs/guide/start.md; ls src/docs"), owner + "guide\n");
}
