//! `no-cycles`: no new import may close a cycle, of files or of packages.
//!
//! Only what the new imports lead to is read. A file in `except` is no part of any cycle.

use std::cell::OnceCell;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use cofferdam_code::graph::{Edge, Family, Graph, Import};
use cofferdam_core::{Decision, EdgeKind, Finding};
use cofferdam_policy::{Kind, PolicyError, Rule, Table};
use petgraph::algo::{astar, kosaraju_scc};
use petgraph::graph::{DiGraph, NodeIndex};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Check, Compile, Importers, PolicyRule, edges};
use crate::diff::{Diff, get_or_try};
use crate::error::Result;
use crate::imports::Imports;

/// Each takes a search, and more of them tell nothing new.
const MAX_CYCLES: usize = 50;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct NoCycles {
    pub group: Group,
    pub edges: Vec<EdgeKind>,
}

/// What a cycle is made of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Group {
    #[default]
    File,
    Package,
}

impl Kind for NoCycles {
    const NAME: &'static str = "no-cycles";
    const ABOUT: &'static str = "No new import closes a cycle. Blocks.";

    fn read(table: &mut Table<'_>) -> Result<Self, PolicyError> {
        let group = table.get(("group", "What a cycle is made of; `file` by default."))?.unwrap_or_default();
        Ok(Self { group, edges: edges::read(table, &[EdgeKind::Runtime])? })
    }

    fn in_words(&self, _: &Rule) -> String {
        "No new import closes a cycle".into()
    }
}

impl Compile for NoCycles {
    fn compile(&self) -> Result<impl Check> {
        Ok(self)
    }
}

impl Check for &NoCycles {
    fn whole<'d>(&self, rule: &PolicyRule<'_>, diff: &'d Diff<'d>) -> Result<Vec<Finding>> {
        let Some(imports) = diff.imports()? else { return Ok(Vec::new()) };
        Search { keys: self, rule, imports, diff, members: OnceCell::new() }.findings()
    }

    fn importers<'a>(&'a self, rule: &'a PolicyRule<'_>) -> Option<Importers<'a>> {
        Some(Box::new(move |path| rule.covers(&path.into())))
    }
}

/// A file, or a package's folder.
type Node = Rc<str>;

/// An edge between two nodes that were not joined before.
struct Link<'i> {
    file: &'i str,
    import: Rc<Import>,
    from: Node,
    to: Node,
}

struct Search<'a, 'd> {
    keys: &'a NoCycles,
    rule: &'a PolicyRule<'a>,
    imports: &'d Imports,
    diff: &'d Diff<'d>,
    /// The files of each package, from either side of the change.
    members: OnceCell<BTreeMap<Node, BTreeSet<&'d str>>>,
}

impl<'d> Search<'_, 'd> {
    fn findings(&self) -> Result<Vec<Finding>> {
        let links = self.new_links()?;
        let (graph, indices) = self.reachable_from(links.iter().map(|link| &link.to))?;
        let mut tangles = vec![0; graph.node_count()];
        for (number, tangle) in kosaraju_scc(&graph).into_iter().enumerate() {
            tangle.into_iter().for_each(|node| tangles[node.index()] = number);
        }
        let (mut findings, mut shown) = (Vec::new(), BTreeSet::new());
        for link in &links {
            let Some((&from, &to)) = indices.get(&link.from).zip(indices.get(&link.to)) else { continue };
            if tangles[from.index()] != tangles[to.index()] || findings.len() == MAX_CYCLES {
                continue;
            }
            let Some((_, way_back)) = astar(&graph, to, |node| node == from, |_| 1, |_| 0) else { continue };
            let cycle: Vec<&str> = [from].iter().chain(&way_back).map(|&node| &*graph[node]).collect();
            let is_covered = cycle.iter().chain([&link.file]).any(|&node| self.rule.covers(&node.into()));
            if is_covered
                && !self.imports.is_from_history(link.file, &link.import, self.diff)?
                && shown.insert(BTreeSet::from_iter(way_back))
            {
                findings.push(self.imports.at(self.finding(link, &cycle), link.file, &link.import)?);
            }
        }
        Ok(findings)
    }

    fn new_links(&self) -> Result<Vec<Link<'d>>> {
        let Imports { before, after, .. } = self.imports;
        // A cycle of files through a new file also has an edge that leaves it, which is new in any case.
        let is_wanted = |_: &str| self.keys.group == Group::Package;
        let suspects = self.imports.suspects(self.diff, |path| self.includes(path), is_wanted)?;
        before.preload(suspects.iter().copied())?;
        let (mut links, mut joined_before) = (Vec::new(), HashMap::<Node, BTreeSet<Node>>::new());
        for file in suspects {
            let (from, old_from) = (self.node(after, file), self.old_node(file)?);
            let own = self.successors(before, [file])?;
            for edge in after.edges(file)?.iter() {
                let Some(target) = self.counted(edge) else { continue };
                let (to, old_to) = (self.node(after, target), self.old_node(target)?);
                if to == from || own.contains(&old_to) {
                    continue;
                }
                let joined = match joined_before.entry(old_from.clone()) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(slot) => slot.insert(self.successors(before, self.files_of(before, &old_from)?)?),
                };
                if !joined.contains(&old_to) {
                    links.push(Link { file, import: edge.import.clone(), from: from.clone(), to });
                }
            }
        }
        Ok(links)
    }

    /// The part of the graph after the change that `starts` lead to.
    fn reachable_from<'n>(
        &self,
        starts: impl Iterator<Item = &'n Node>,
    ) -> Result<(DiGraph<Node, ()>, HashMap<Node, NodeIndex>)> {
        let after = &self.imports.after;
        let (mut graph, mut indices) = (DiGraph::new(), HashMap::new());
        let mut index_of = |graph: &mut DiGraph<Node, ()>, node: Node| {
            *indices.entry(node.clone()).or_insert_with(|| graph.add_node(node))
        };
        for start in starts {
            index_of(&mut graph, start.clone());
        }
        let mut explored = 0;
        while explored < graph.node_count() {
            let level: Vec<(NodeIndex, Node)> =
                graph.node_indices().skip(explored).map(|it| (it, graph[it].clone())).collect();
            let files = level.iter().map(|(_, node)| self.files_of(after, node)).collect::<Result<Vec<_>>>()?;
            after.preload(files.iter().flatten().copied())?;
            explored = graph.node_count();
            for ((from, _), files) in level.iter().zip(files) {
                for successor in self.successors(after, files)? {
                    let to = index_of(&mut graph, successor);
                    graph.add_edge(*from, to, ());
                }
            }
        }
        Ok((graph, indices))
    }

    fn successors<'f>(&self, graph: &Graph, files: impl IntoIterator<Item = &'f str>) -> Result<BTreeSet<Node>> {
        let mut nodes = BTreeSet::new();
        for file in files {
            nodes
                .extend(graph.edges(file)?.iter().filter_map(|edge| self.counted(edge)).map(|it| self.node(graph, it)));
        }
        Ok(nodes)
    }

    fn counted<'e>(&self, edge: &'e Edge) -> Option<&'e str> {
        edge.target
            .file()
            .map(|file| &**file)
            .filter(|file| self.keys.edges.contains(&edge.import.kind) && self.includes(file))
    }

    fn includes(&self, path: &str) -> bool {
        self.rule.except.is_empty() || !self.rule.except.matches(&path.into())
    }

    fn node(&self, graph: &Graph, file: &str) -> Node {
        let folder = file.rsplit_once('/').map_or("", |(folder, _)| folder);
        Node::from(match self.keys.group {
            Group::File => file,
            Group::Package if Family::of(file) == Some(Family::JavaScript) => graph.package_of(file).unwrap_or(folder),
            Group::Package => folder,
        })
    }

    /// What a file's node was called before the change. A package keeps its name when a file moves into it.
    fn old_node(&self, file: &str) -> Result<Node> {
        let (origin, node) = (self.imports.origin(file, self.diff)?, self.node(&self.imports.after, file));
        let is_old = || {
            Ok::<_, crate::GateError>(
                self.files_of(&self.imports.before, &node)?.iter().any(|it| !self.imports.is_created(it)),
            )
        };
        if origin == file || self.keys.group == Group::Package && is_old()? {
            Ok(node)
        } else {
            Ok(self.node(&self.imports.before, origin))
        }
    }

    /// A file that one side lacks has no edges there.
    fn files_of<'n>(&'n self, graph: &Graph, node: &'n Node) -> Result<Vec<&'n str>> {
        if self.keys.group == Group::File {
            return Ok(vec![node]);
        }
        let members = get_or_try(&self.members, || {
            let mut members: BTreeMap<Node, BTreeSet<&str>> = BTreeMap::new();
            let files =
                self.imports.all_files(self.diff)?.iter().map(String::as_str).chain(self.imports.changed_files());
            for file in files.filter(|file| self.includes(file)) {
                for side in [&self.imports.before, &self.imports.after] {
                    members.entry(self.node(side, file)).or_default().insert(file);
                }
            }
            Ok(members)
        })?;
        Ok(members.get(node).into_iter().flatten().copied().filter(|file| self.node(graph, file) == *node).collect())
    }

    fn finding(&self, link: &Link<'_>, cycle: &[&str]) -> Finding {
        let names: Vec<&str> = cycle.iter().map(|&node| if node.is_empty() { "." } else { node }).collect();
        let may_defer = !self.keys.edges.contains(&EdgeKind::Deferred);
        let is_barrel =
            link.to.rsplit('/').next().is_some_and(|name| name.starts_with("index.") || name == "__init__.py");
        let instead = match Family::of(link.file) {
            _ if is_barrel => {
                "Import from the file that defines it, or move what both sides need to a module of its own"
            }
            Some(Family::Python) if may_defer => {
                "Move what both sides need to a module of its own, or move this import into the function that uses it"
            }
            _ => "Move what both sides need to a module of its own",
        };
        Finding::new(
            self.rule.id(),
            Decision::Block,
            format!("this import closes a cycle: {}", names.join(" → ")),
            instead,
        )
    }
}
