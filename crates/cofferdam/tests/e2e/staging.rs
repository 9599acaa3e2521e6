//! Staging, previewing, applying and undoing.

use std::os::unix::fs::MetadataExt;

use crate::support::{BLOCKED, BREAK_CART, CART, HELD, OWN_ERROR, Shop, fake_token, tree_of};

const EVERY_KIND_OF_CHANGE: &str = r#"
    echo '# more' >> src/cart.py; chmod +x src/cart.py
    mkdir -p new/deep empty && echo hi > new/deep/a.txt
    rm README.md
    rm -r docs/guide && mkdir docs/guide && echo '# Again' > docs/guide/start.md
    ln -s src/cart.py link
    mv notes.txt moved.txt && mkdir notes.txt && echo inside > notes.txt/a
    head -c 3000 /usr/bin/env > picture.bin; : > nothing; printf 'one\r\ntwo' > windows.txt
    echo a > 'with space é.txt'; echo b > $'line\nbreak'; echo c > ./-dash; echo d > $'\xff.txt'; echo e > '"quoted"'
"#;

#[test]
fn a_write_is_seen_inside_and_only_in_that_sandbox() {
    let shop = Shop::new();
    let before = shop.tree();
    shop.stage("echo staged > new.txt; rm README.md").ok();
    assert_eq!(shop.tree(), before);
    assert_eq!(shop.stage("cat new.txt; test ! -e README.md").ok(), "staged\n");
    shop.run(&["--sandbox", "other"], "test ! -e new.txt").ok();
    shop.transact("test ! -e new.txt").ok();
}

#[test]
fn every_kind_of_change_lands_as_a_plain_run_makes_it_and_can_be_undone() {
    let shop = Shop::new();
    let before = shop.tree();
    shop.host(&format!("cp -a . ../plain; cp -a . ../patched; cd ../plain; {EVERY_KIND_OF_CHANGE}"));
    let plain = tree_of(&shop.path("../plain"));
    shop.stage(EVERY_KIND_OF_CHANGE).ok();

    shop.host("cofferdam diff > ../change.patch; cd ../patched; git apply ../change.patch; mkdir empty");
    assert_eq!(tree_of(&shop.path("../patched")), plain);
    shop.cofferdam(&["apply"]).ok();
    assert_eq!(shop.tree(), plain);
    assert_eq!(shop.cofferdam(&["diff"]).ok(), "");
    shop.cofferdam(&["undo"]).ok();
    assert_eq!(shop.tree(), before);
}

#[test]
fn read_only_folders_land_and_go_again() {
    let shop = Shop::new();
    let before = shop.tree();
    shop.transact("mkdir -p vendor/lib; echo x > vendor/lib/a; chmod -R a-w vendor").ok();
    assert_eq!(shop.host("stat -c %a vendor vendor/lib vendor/lib/a"), "555\n555\n444\n");
    shop.transact("chmod -R u+w vendor; rm -r vendor").ok();
    assert_eq!(shop.tree(), before);
}

#[test]
fn a_broken_file_is_blocked_with_its_line_and_a_way_forward() {
    let shop = Shop::new();
    let before = shop.tree();
    let done = shop.transact(&format!("echo fine > also.txt; {BREAK_CART}")).ends_with(BLOCKED);
    assert_eq!(done.says("src/cart.py:1").says("syntax").says("instead").says("--amend").stdout, "");
    assert_eq!(shop.tree(), before);
}

#[test]
fn a_kept_change_answers_to_each_of_its_verdicts_until_it_is_repaired() {
    let shop = Shop::new();
    let first = shop.report(&["--apply"], "echo fine > also.txt; echo 'x = ((' > new.py; exit 3", BLOCKED);
    assert_eq!((&first["decision"], &first["status"]), (&"block".into(), &3.into()));
    let second = shop.report(&["--amend", first["id"].as_str().unwrap()], "echo ')' >> new.py", BLOCKED);
    shop.cofferdam(&["diff", "--id", first["id"].as_str().unwrap()]).says("+fine");
    shop.run(&["--amend", second["id"].as_str().unwrap()], "echo ')' >> new.py").ok();
    assert_eq!(shop.read("also.txt") + &shop.read("new.py"), "fine\nx = ((\n)\n)\n");
    shop.cofferdam(&["diff", "--id", first["id"].as_str().unwrap()]).ends_with(2).says("no change is kept");
}

#[test]
fn an_allowed_transaction_says_nothing_and_lands_whatever_its_status() {
    let shop = Shop::new();
    let done = shop.transact("echo out; echo err >&2; echo x > new.txt; exit 7").ends_with(7);
    assert_eq!((done.stdout.as_str(), done.stderr.as_str(), shop.exists("new.txt")), ("out\n", "err\n", true));
}

#[test]
fn touching_a_file_is_no_change_but_make_hears_of_it() {
    let shop = Shop::new();
    shop.host("touch -d '1 hour ago' src/cart.py; touch -d '1 minute ago' ../built");
    shop.stage("touch src/cart.py; cp README.md /tmp/r; cp /tmp/r README.md").ok();
    assert_eq!(shop.cofferdam(&["diff"]).ok(), "");
    shop.host("echo saved > README.md");
    assert_eq!(shop.stage("test src/cart.py -nt ~/built; cat README.md").ok(), "saved\n");
    shop.transact("touch src/cart.py").ok();
    shop.host("test src/cart.py -nt ~/built");
}

#[test]
fn a_scope_stays_with_the_stage_until_it_is_dropped() {
    let shop = Shop::new();
    shop.run(&["--scope", "src/**"], "true").ok();
    shop.stage("echo x >> README.md").ok();
    shop.cofferdam(&["apply"]).ends_with(1).says("scope");
    shop.cofferdam(&["discard"]).ok();
    shop.stage("echo x >> README.md").ok();
    shop.cofferdam(&["apply"]).ok();
}

#[test]
fn artefacts_are_moved_unjudged_and_stay_through_an_undo() {
    let shop = Shop::new();
    shop.host("mkdir -p dist/old node_modules/a; echo old > dist/old/a; echo kept > node_modules/a/index.js");
    shop.transact("echo x > new.txt").ok();
    let script =
        "rm -r dist; mkdir dist node_modules/b src/__pycache__; echo '(' > dist/app.js; echo x > src/__pycache__/a.pyc
        ln -s /usr/bin/env node_modules/b/env; mkfifo dist/pipe; chmod u+s dist/app.js; stat -c %i dist/app.js";
    let inode = shop.transact(script).ok();
    assert_eq!(
        shop.host("find dist node_modules ! -type d | sort"),
        "dist/app.js\nnode_modules/a/index.js\nnode_modules/b/env\n"
    );
    let landed = shop.path("dist/app.js").metadata().unwrap();
    assert_eq!((landed.ino().to_string(), landed.mode() & 0o7777), (inode.trim().to_owned(), 0o644));
    assert_eq!(rustix::fs::listxattr(shop.path("dist"), &mut [0u8; 0]), Ok(0));
    shop.cofferdam(&["undo"]).ok();
    assert!(shop.exists("src/__pycache__/a.pyc") && !shop.exists("new.txt"));
}

#[test]
fn a_deleted_folder_takes_its_artefacts_along() {
    let shop = Shop::new();
    shop.host("mkdir -p docs/node_modules/a; echo x > docs/node_modules/a/b");
    shop.transact("rm -r docs").ok();
    assert!(!shop.exists("docs"));
}

#[test]
fn a_tracked_file_in_a_build_folder_is_judged() {
    let shop = Shop::new();
    shop.host("mkdir dist; echo 'x = 1' > dist/kept.txt; git add -f dist; git commit -qm dist");
    shop.transact(&format!("echo 'token = {}' >> dist/kept.txt", fake_token())).ends_with(BLOCKED).says("secrets");
}

#[test]
fn a_file_that_becomes_trackable_is_judged_as_new() {
    let shop = Shop::new();
    shop.transact(&format!("echo 'token = {}' > debug.log", fake_token())).ok();
    shop.transact("sed -i /log/d .gitignore").ends_with(BLOCKED).says("debug.log");
    shop.transact("echo '!debug.log' >> .gitignore").ends_with(BLOCKED).says("debug.log");
    shop.transact("echo '*.tmp' >> .gitignore").ok();
}

#[test]
fn a_change_cannot_hide_behind_its_own_ignore_file_or_policy() {
    let shop = Shop::new();
    shop.transact("echo '*.py' >> .gitignore; echo 'def f(:' > new.py").ends_with(BLOCKED);
    shop.transact(
        "printf '[[rule]]\\nid = \"syntax\"\\ndecision = \"observe\"\\n' > cofferdam.toml; echo 'def f(:' > new.py",
    )
    .ends_with(BLOCKED);
    shop.transact("mkdir -p .github/workflows; echo 'on: push' > .github/workflows/ci.yml").ends_with(HELD);
}

#[test]
fn a_projects_loosening_waits_for_trust() {
    let shop = Shop::new();
    shop.write("cofferdam.toml", "[[rule]]\nid = \"syntax\"\nexcept = [\"src/**\"]\n");
    shop.transact(BREAK_CART).ends_with(BLOCKED).says("cofferdam trust");
    shop.cofferdam(&["trust"]).ends_with(2);
    shop.cofferdam(&["trust", "--yes"]).ok();
    shop.transact(BREAK_CART).ok();
}

#[test]
fn a_folder_without_git_works() {
    let shop = Shop::new();
    shop.host("rm -rf .git .gitignore");
    shop.transact(BREAK_CART).ends_with(BLOCKED);
    shop.transact("echo x > new.txt; mkdir node_modules; ln -s /usr/bin/env node_modules/env").ok();
    assert_eq!(shop.read("new.txt") + &shop.read("src/cart.py"), format!("x\n{CART}"));
}

#[test]
fn the_home_folder_can_be_the_workspace() {
    let mut shop = Shop::new();
    shop.write("../.ssh/id", "PRIVATE");
    shop.repo = shop.home.clone();
    shop.transact("test ! -e .ssh; test ! -e .local/state/cofferdam; echo x > new.txt").ok();
    shop.transact("mkdir .ssh; echo x > .ssh/id").ends_with(OWN_ERROR).says(".ssh is hidden");
    assert_eq!(shop.read("new.txt") + &shop.read(".ssh/id"), "x\nPRIVATE");
}

#[test]
fn the_working_tree_and_a_patch_are_judged_without_a_sandbox() {
    let shop = Shop::new();
    shop.host(&format!("git switch -qc work; {BREAK_CART}; git diff > ../change.patch; git commit -qam broken"));
    assert_eq!(
        shop.cofferdam(&["check", "--base", "main", "--json"]).ends_with(1).json()["findings"][0]["rule"],
        "syntax"
    );
    shop.stage("cofferdam check --base main").ends_with(1).says("syntax");
    shop.host("git switch -q main");
    shop.cofferdam(&["check", "--patch", "../change.patch"]).ends_with(1).says("src/cart.py:1");
}

#[test]
fn undo_walks_back_landing_by_landing_and_can_be_redone() {
    let shop = Shop::new();
    shop.cofferdam(&["undo"]).ends_with(2).says("no landing");
    shop.transact("echo one >> README.md").ok();
    shop.transact("sed -i 's/^line 2$/agent/' notes.txt").ok();
    shop.transact("git reset -q").ok();
    shop.host("sed -i 's/^line 39$/user/' notes.txt");
    shop.cofferdam(&["undo"]).ok();
    assert_eq!(shop.host("grep -v line notes.txt; cat README.md"), "user\n# Shop\none\n");
    let undo = shop.cofferdam(&["undo", "--json"]).json();
    assert_eq!(shop.read("README.md"), "# Shop\n");
    shop.cofferdam(&["undo", undo["id"].as_str().unwrap()]).ok();
    assert_eq!(shop.read("README.md"), "# Shop\none\n");
    shop.host("echo other > README.md");
    shop.cofferdam(&["undo"]).ends_with(1).says("merge-conflict");
}

#[test]
fn json_describes_the_change() {
    let shop = Shop::new();
    shop.stage("echo more >> README.md; rm notes.txt; echo x > run.log; mkdir dist; touch dist/{a,b}").ok();
    let diff = shop.cofferdam(&["diff", "--json"]).json();
    let listed = diff["changes"].as_array().unwrap().iter();
    let listed: Vec<String> =
        listed.map(|it| format!("{} {} {} {}", it["path"], it["status"], it["removed"], it["ignored"])).collect();
    assert_eq!(
        listed,
        [r#""README.md" "modified" 0 false"#, r#""notes.txt" "deleted" 40 false"#, r#""run.log" "added" 0 true"#]
    );
    assert_eq!(
        (&diff["artefacts"], &shop.cofferdam(&["check", "--json"]).json()["decision"]),
        (&2.into(), &"allow".into())
    );
    assert_eq!(shop.cofferdam(&["discard", "--json"]).json()["discarded"], true);
}

#[test]
fn pythons_tools_may_ignore_their_own_folders_but_no_other_folder_may() {
    let shop = Shop::new();
    shop.host("sed -i /venv/d .gitignore; git commit -qam plain");
    shop.transact("echo real >> notes.txt").ok();
    let make = |folder| format!("mkdir {folder}; cd {folder}; echo '*' > .gitignore; ln -s /usr/bin/python3 python");
    shop.run(&["--apply", "--scope", "src/**"], &make(".venv")).ok();
    shop.transact(&make("tools")).ends_with(BLOCKED);
    shop.transact(&make(".tox").replace('*', "python")).ends_with(BLOCKED);
    shop.cofferdam(&["undo"]).ok();
    assert!(shop.exists(".venv/python") && !shop.read("notes.txt").contains("real"));
}

#[test]
fn a_servers_log_is_not_the_last_change() {
    let shop = Shop::new();
    shop.transact("(until [ -e go ]; do sleep 0.05; done; echo up > server.log) >/dev/null 2>&1 &").ok();
    shop.transact("touch go").ok();
    crate::support::wait_until("the log has landed", || shop.exists("server.log"));
    shop.cofferdam(&["undo"]).ok();
    assert!(shop.exists("server.log") && !shop.exists("go"));
}

#[test]
fn a_virtual_environment_that_git_would_track_is_told_how_to_land() {
    let (shop, make) = (Shop::new(), "mkdir -p env/bin; ln -s /usr/bin/python3 env/bin/python3");
    shop.transact(make).ends_with(BLOCKED).says("under `artefacts`");
    shop.user_policy("sandbox.artefacts = ['env']");
    shop.transact("echo env/ >> .gitignore").ok();
    shop.transact(make).ok();
}

#[test]
fn landed_files_are_fresh_and_keep_the_order_in_which_they_were_written() {
    let shop = Shop::new();
    shop.host("seq 9 > merged");
    shop.stage("sed -i 1d merged; touch -d 2001-01-01 merged; for name in 2:b 3:c 4:a; do touch -d 200${name%:*}-01-01 ${name#*:}; done").ok();
    shop.host("sed -i 9d merged; touch built");
    shop.cofferdam(&["apply"]).ok();
    assert_eq!(shop.host("ls -tr a b c built merged | xargs"), "built b c a merged\n");
}

#[test]
fn an_ignored_file_keeps_its_time_unless_the_host_may_have_built_from_its_old_version() {
    let shop = Shop::new();
    let oldest = || shop.host("ls -tr notes.txt out.txt | head -1");
    shop.host("echo out.txt >> .git/info/exclude");
    for (content, expected) in [("new", "out.txt\n"), ("replaced", "notes.txt\n")] {
        shop.stage(&format!("echo {content} > out.txt")).ok();
        shop.host("touch notes.txt");
        shop.cofferdam(&["apply"]).ok();
        assert_eq!(oldest(), expected);
    }
    let build = shop.begin(&["--apply"], "echo built > out.txt; touch -d '1 second ago' out.txt; echo ready; read");
    shop.host("touch notes.txt");
    build.finish().ok();
    assert_eq!(oldest(), "out.txt\n");
}
