//! Finds the folders whose subfolders import each other in one direction.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use cofferdam_core::EdgeKind;
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use super::codebase::{Codebase, Edge, escaped};
use super::draft::{Draft, Support};
use crate::Result;

const MOST_RULES: usize = 3;
/// More subfolders than this are a collection, such as plug-ins, and not a stack.
const MOST_PARTS: usize = 30;
/// The share of imports, in percent, that may be written off as exceptions to find an order.
const EXCEPTIONS: usize = 3;

/// An import from one subfolder to another.
type Link<'c> = (&'c str, &'c str, EdgeKind);

struct Stack<'c> {
    /// Top first.
    tiers: Vec<Vec<&'c str>>,
    support: Support,
}

pub(super) fn learn(code: &Codebase) -> Result<Vec<Draft>> {
    let mut folders: BTreeMap<&str, Vec<Link<'_>>> = BTreeMap::new();
    for (folder, link) in code.edges().filter_map(parting) {
        folders.entry(folder).or_default().push(link);
    }
    let size = |folder: &str| code.sources.iter().filter(|path| path.starts_with(folder)).count();
    // Only a folder with much of the code in it says something about the whole.
    let mut folders: Vec<_> =
        folders.into_iter().filter(|(folder, _)| 5 * size(folder) >= code.sources.len()).collect();
    folders.sort_by_key(|(_, links)| Reverse(links.len()));
    let drafts = folders.iter().filter_map(|(folder, links)| draft(code, folder, links).transpose());
    drafts.take(MOST_RULES).collect()
}

/// The deepest folder that holds both ends, with its `/`, if each end is in a subfolder of it.
fn parting<'c>(edge: Edge<'c>) -> Option<(&'c str, Link<'c>)> {
    let shared = edge.from.split_inclusive('/').zip(edge.to.split_inclusive('/')).take_while(|(from, to)| from == to);
    let length: usize = shared.map(|(name, _)| name.len()).sum();
    let part = |path: &'c str| path[length..].split_once('/').map(|(name, _)| name);
    Some((&edge.from[..length], (part(edge.from)?, part(edge.to)?, edge.kind)))
}

fn draft(code: &Codebase, folder: &str, links: &[Link<'_>]) -> Result<Option<Draft>> {
    let runtime: Vec<Link<'_>> = links.iter().copied().filter(|link| link.2 == EdgeKind::Runtime).collect();
    let (of_all, at_runtime) = (Stack::of(links), Stack::of(&runtime));
    // Where imports are deferred in order to go upwards, that is the team's way out, and it stays open.
    let merit = |stack: &Stack<'_>| (stack.support.is_strong(), stack.support.percent(), stack.tiers.len());
    let is_runtime_only = merit(&at_runtime) > merit(&of_all);
    let Stack { tiers, support } = if is_runtime_only { at_runtime } else { of_all };
    if !support.is_worth_a_guess() || tiers.iter().flatten().count() > MOST_PARTS {
        return Ok(None);
    }
    let glob = |tier: &Vec<&str>| match &tier.iter().map(|part| escaped(part)).collect::<Vec<_>>()[..] {
        [only] => format!("{}{only}/**", escaped(folder)),
        several => format!("{}{{{}}}/**", escaped(folder), several.join(",")),
    };
    let is_layered = |path: &str| {
        let part = path.strip_prefix(folder).and_then(|rest| rest.split('/').next());
        tiers[1..].iter().flatten().any(|layered| part == Some(*layered))
    };
    let draft = Draft::new(&format!("{folder} layers"), "layers", "Imports only point down this list.")
        .key("layers", tiers.iter().map(glob).collect::<Vec<_>>())
        .key("except", code.aside(is_layered)?)
        .key("edges", Vec::from_iter(is_runtime_only.then_some("runtime")));
    Ok(Some(draft.supported(support)))
}

impl<'c> Stack<'c> {
    /// Each subfolder sits just above the highest that it imports. Those that depend on each other share a tier.
    fn of(links: &[Link<'c>]) -> Self {
        let mut graph = DiGraphMap::<&str, usize>::new();
        for &(from, to, _) in links {
            let weight = graph.edge_weight(from, to).map_or(1, |weight| weight + 1);
            graph.add_edge(from, to, weight);
        }
        write_off_exceptions(&mut graph, links.len() * EXCEPTIONS / 100);
        let mut heights: BTreeMap<&str, usize> = BTreeMap::new();
        // What is imported comes before what imports it.
        for tangle in kosaraju_scc(&graph) {
            let below = tangle.iter().flat_map(|&part| graph.neighbors(part)).filter_map(|part| heights.get(part));
            let height = below.max().map_or(0, |highest| highest + 1);
            heights.extend(tangle.into_iter().map(|part| (part, height)));
        }
        let mut tiers = vec![Vec::new(); heights.values().max().map_or(0, |highest| highest + 1)];
        heights.iter().for_each(|(&part, &height)| tiers[height].push(part));
        tiers.reverse();
        let steps = links.iter().map(|(from, to, _)| (heights[from], heights[to])).filter(|(from, to)| from != to);
        Self { tiers, support: Support::among(steps, "imports between layers", |(from, to)| from > to) }
    }
}

/// Removes the edges of cycles that most go against the flow, for as long as their weights fit in `budget`.
fn write_off_exceptions(graph: &mut DiGraphMap<&str, usize>, mut budget: usize) {
    loop {
        let tangles = kosaraju_scc(&*graph).into_iter().enumerate();
        let tangle_of: BTreeMap<&str, usize> =
            tangles.flat_map(|(it, parts)| parts.into_iter().map(move |part| (part, it))).collect();
        let against = graph.all_edges().filter_map(|(from, to, &weight)| {
            let opposite = *graph.edge_weight(to, from)?;
            let is_exception = tangle_of[from] == tangle_of[to] && weight <= budget && 4 * weight <= opposite;
            is_exception.then_some((opposite / weight, weight, from, to))
        });
        let Some((_, weight, from, to)) = against.max() else { return };
        graph.remove_edge(from, to);
        budget -= weight;
    }
}
