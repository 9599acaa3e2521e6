//! A task on a provider other than the local one.

use crate::site::Site;
use crate::task_support::{EVIDENCE, FIX, told};

#[test]
fn a_microvm_worker_runs_the_agent_and_the_evidence_on_a_kernel_of_their_own() {
    let site = Site::new("microvm");
    let shop = &site.shop;
    shop.write("cofferdam.toml", EVIDENCE);
    shop.write("check.sh", "grep -q filter src/cart.py && uname -r\n");
    shop.commit_all();
    let task = shop.fix(&format!("grep -q 'crashes on None' && {FIX} && uname -r"), &["--detach"]).json();
    shop.host("SANDBOX_PROVIDER=microvm cofferdam worker --until-idle");
    let task = shop.task("show", &task).json();
    assert_eq!(task["state"], "succeeded", "{task:#}");
    assert_eq!(shop.changed_by(&task), "M\tsrc/cart.py\n");
    assert_eq!(told(shop, &task, "ran"), ["sh check.sh, which exited with 0"]);
    for log in ["agent-1.log", "evidence-1.log"].map(|name| shop.artefact(&task, name)) {
        assert!(log.contains("-cloud-") && !log.contains(shop.host("uname -r").trim()), "{log}");
    }
    shop.assert_no_sandbox_is_left();
    assert_eq!(site.processes(), []);
}

#[test]
fn a_provider_that_is_not_set_up_fails_the_task_and_nothing_runs_in_its_place() {
    let mut shop = Site::new("microvm").shop;
    shop.env.remove("COFFERDAM_GUEST");
    let task = shop.fix(FIX, &["--provider", "microvm"]).ends_with(2).says("build-guest").json();
    assert!(task["failure"]["domain"] == "provider" && task["branch"].is_null(), "{task:#}");
    shop.assert_no_sandbox_is_left();
}

#[test]
fn the_agent_and_the_evidence_run_at_e2b_and_leave_no_sandbox_there() {
    let site = Site::new("e2b");
    let shop = &site.shop;
    shop.write("cofferdam.toml", EVIDENCE);
    shop.write("check.sh", "grep -q filter src/cart.py && echo at $HOME\n");
    shop.commit_all();
    let agent = format!("grep -q 'crashes on None' && {FIX} && echo at $HOME");
    let task = shop.fix(&agent, &["--provider", "e2b"]).ends_with(0).json();
    assert_eq!(shop.changed_by(&task), "M\tsrc/cart.py\n");
    assert_eq!(told(shop, &task, "ran"), ["sh check.sh, which exited with 0"]);
    for log in ["agent-1.log", "evidence-1.log"].map(|name| shop.artefact(&task, name)) {
        assert!(log.contains("at /") && !log.contains(&format!("at {}", shop.home.display())), "{log}");
    }
    shop.assert_no_sandbox_is_left();
    assert_eq!(site.remote_states(), [""; 0]);
}
