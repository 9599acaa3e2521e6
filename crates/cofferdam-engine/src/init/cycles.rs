//! Proposes `no-cycles` for Python and JavaScript. Go's compiler refuses cycles, and among Rust's modules they are usual.

use std::collections::BTreeSet;

use cofferdam_code::graph::Family;
use cofferdam_core::EdgeKind;
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use super::codebase::Codebase;
use super::draft::{Draft, Support};

/// One cycle takes in many files, so the bar is lower than for other rules.
const ENFORCED_FROM_PERCENT: usize = 90;

pub(super) fn learn(code: &Codebase) -> Vec<Draft> {
    let runtime = || code.edges().filter(|edge| edge.kind == EdgeKind::Runtime);
    let is_in = |families: &[Family], path| Family::of(path).is_some_and(|family| families.contains(&family));
    let between_files = runtime().filter(|edge| is_in(&[Family::JavaScript, Family::Python], edge.from));
    let files = acyclic(between_files.map(|edge| (edge.from, edge.to)), "files");
    let between_packages = runtime().filter(|edge| is_in(&[Family::JavaScript], edge.from));
    let between_packages = between_packages.filter_map(|edge| code.package_of(edge.from).zip(code.package_of(edge.to)));
    let packages = acyclic(between_packages.filter(|(from, to)| from != to), "packages");

    let others = |globs: &[(Family, &'static str)]| -> Vec<&str> {
        globs.iter().filter(|(family, _)| code.sources_in(*family).next().is_some()).map(|(_, glob)| *glob).collect()
    };
    let (rust, python) = ((Family::Rust, "**/*.rs"), (Family::Python, "**/*.py"));
    let of_files =
        Draft::new("no-cycles", "no-cycles", "No new cycle of imports at load time.").key("except", others(&[rust]));
    let of_packages = Draft::new("no-package-cycles", "no-cycles", "No two packages need each other.")
        .key("group", "package")
        .key("except", others(&[rust, python]));
    let drafts = [(of_files, files), (of_packages, packages)].into_iter().filter(|(_, support)| support.of > 0);
    drafts
        .map(|(draft, support)| draft.supported(support).guess_if(support.percent() < ENFORCED_FROM_PERCENT))
        .collect()
}

fn acyclic<'c>(edges: impl Iterator<Item = (&'c str, &'c str)>, what: &'static str) -> Support {
    let graph = DiGraphMap::<&str, ()>::from_edges(edges);
    let tangled: BTreeSet<&str> =
        kosaraju_scc(&graph).into_iter().filter(|tangle| tangle.len() > 1).flatten().collect();
    Support::among(graph.nodes(), what, |node| !tangled.contains(node))
}
