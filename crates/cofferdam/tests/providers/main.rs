//! One conformance suite for every provider, and what only one of them does. `scripts/test` sets it up and runs it.
//!
//! Each test boots a machine, which is slow under emulation, so each covers a whole subject.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test fails by panicking")]

mod conformance;
mod docker;
mod faults;
mod machine;
mod remote;
mod sdks;
#[path = "../e2e/served.rs"]
mod served;
mod site;
#[path = "../e2e/support.rs"]
mod support;
#[path = "../e2e/task_support.rs"]
mod task_support;
mod tasks;

macro_rules! conforms {
    ($($provider:ident),*) => {$(
        mod $provider {
            conforms!(@ $provider: streams_and_endings, changes, confinement, lifecycle);
        }
    )*};
    (@ $provider:ident: $($subject:ident),*) => {$(
        #[test]
        fn $subject() {
            crate::conformance::$subject(crate::site::Site::new(stringify!($provider)));
        }
    )*};
}

conforms!(local, microvm, e2b);
