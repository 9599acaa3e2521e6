//! What only a microVM does, or can have go wrong.

use nix::sys::signal::{Signal, kill};

use crate::site::Site;
use crate::support::{OWN_ERROR, wait_until};

const BOOT_ID: &str = "cat /proc/sys/kernel/random/boot_id";

#[test]
fn one_kernel_serves_a_sandbox_until_it_dies_and_the_stage_survives_that() {
    let site = Site::new("microvm");
    let first = site.stage(&format!("echo earlier >earlier.txt; {BOOT_ID}")).says("software emulation").ok();
    assert_ne!(first, site.shop.host(BOOT_ID));
    assert_eq!(site.transact(BOOT_ID).ok(), first);

    let doomed = site.begin(&["--apply"], "echo half >half; echo ready; sleep 3600");
    let (qemu, _) = site.processes().into_iter().find(|(_, line)| line.contains("-accel")).unwrap();
    kill(qemu, Signal::SIGKILL).unwrap();
    doomed.finish().ends_with(OWN_ERROR).says("the provider failed: the microVM ended unexpectedly");
    assert!(!site.shop.exists("half"));
    site.shop.cofferdam(&["diff"]).says("+earlier");
    wait_until("its file servers are gone", || site.processes().iter().all(|(_, line)| !line.contains("--shared-dir")));

    // A repair needs no flag to stay off the host's kernel.
    let second = site.shop.run(&["--amend", &site.kept()], BOOT_ID).ok();
    assert!(second != first && second != site.shop.host(BOOT_ID));
    assert_eq!(site.shop.read("half"), "half\n");

    site.shop.cofferdam(&["sandbox", "fork", "copy"]).ok();
    assert_eq!(
        site.shop.host("cd ~/.local/state/cofferdam/workspaces/*/sandboxes; ls -d */vm"),
        "copy/vm\ndefault/vm\n"
    );

    site.stage("sleep 3600 </dev/null >/dev/null 2>&1 &").ok();
    site.transact("touch never").ends_with(OWN_ERROR).says("one stage at a time");
    assert!(!site.shop.exists("never"));
}

#[test]
fn what_is_missing_is_named_and_nothing_runs() {
    let mut site = Site::new("microvm");
    site.shop.cofferdam(&["doctor"]).says("ready: linux-image-");
    assert_eq!(site.shop.cofferdam(&["build-guest", "--json"]).json()["was_cached"], true);
    site.run(&["--mode", "off"], "touch never").ends_with(OWN_ERROR).says("--provider needs a sandbox");
    site.shop.run(&["--provider", "cloud"], "touch never").ends_with(OWN_ERROR).says("local, microvm");

    let planted = "mkdir -p .venv/bin; printf '#!/bin/sh\\ntouch ~/ran' > .venv/bin/virtiofsd; chmod +x .venv/bin/*";
    site.shop.host(&format!("{planted}; PATH=$PWD/.venv/bin:$PATH cofferdam doctor; test ! -e ~/ran"));

    site.shop.env.remove("COFFERDAM_GUEST");
    site.shop.cofferdam(&["doctor"]).ends_with(0).says("fix: cofferdam build-guest");
    site.transact("touch never").ends_with(OWN_ERROR).says("cofferdam build-guest");

    site.shop.host("mkdir ../damaged; cd ../damaged; touch kernel initramfs tools.img");
    let guest = std::env::var("COFFERDAM_MICROVM").unwrap() + "/guest";
    std::fs::copy(format!("{guest}/stamp"), site.shop.path("../damaged/stamp")).unwrap();
    site.shop.env.insert("COFFERDAM_GUEST".into(), site.shop.path("../damaged").into());
    site.transact("touch never").ends_with(OWN_ERROR).says("cannot boot its microVM").says("vm.log");
    assert!(!site.shop.exists("never"));
}
