//! `scripts/bench [GROUP…]`: each figure is a ratio to a peer, measured in the same interleaved run.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a benchmark that can't run should stop")]

mod bench;
mod builds;
mod decide;
mod graph;
mod hook;
mod ledger;
mod microvm;
mod network;
mod scale;
mod serve;
mod startup;
mod tasks;

const GROUPS: &[(&str, fn())] = &[
    ("startup", startup::measure),
    ("builds", builds::measure),
    ("network", network::measure),
    ("decide", decide::measure),
    ("ledger", ledger::measure),
    ("hook", hook::measure),
    ("serve", serve::measure),
    ("tasks", tasks::measure),
    ("fleet", tasks::measure_fleet),
    ("scale", scale::measure),
    ("microvm", microvm::measure),
    ("graph", graph::measure),
];

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let is_built = |name: &str| name != "fleet" || cfg!(feature = "temporal");
    let known: Vec<&str> = GROUPS.iter().map(|(name, _)| *name).filter(|name| is_built(name)).collect();
    assert!(wanted.iter().all(|name| known.contains(&name.as_str())), "the groups are {known:?}");
    bench::install();
    println!("| Measure | cofferdam | Peer | Ratio | Target |\n|---|---|---|---|---|");
    for (name, measure) in GROUPS.iter().filter(|(name, _)| is_built(name)) {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            measure();
        }
    }
}
