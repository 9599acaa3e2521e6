//! Rust. Its imports are each `use`, and each path in code that goes through a module. `mod` is not one.

mod crates;
mod imports;
mod outline;
mod resolver;
mod syntax;

use self::resolver::Resolver;
use crate::grammar::{Grammar, Node};
use crate::graph::{Family, Graph, Import, Importing, Resolve, Target};
use crate::language::Profile;
use crate::limits::isolated;
use crate::test_cases::{is_marked, name_of};

pub(super) const RUST: Profile = Profile {
    grammar: Some(Grammar::new("rust", || tree_sitter_rust::LANGUAGE.into(), test_name)),
    names: &["rust"],
    symbols: Some(outline::read),
    family: Some(Family::Rust),
    ..Profile::new("Rust", |file| file.ending == "rs", |text, _| isolated(text, syntax::check))
};

pub(super) const IMPORTING: Importing = Importing {
    read: |text, _| isolated(text, imports::read),
    resolver: |_| Box::new(Resolver::default()),
    hosts: &[],
    manifests: &["Cargo.toml"],
    is_configured_by: |_, _| false,
    as_path: |name| name.replace("::", "/").replace('-', "_"),
};

impl Resolve for Resolver {
    fn targets(&self, graph: &Graph, path: &str, import: &Import) -> Vec<Target> {
        Vec::from_iter(self.resolve(graph, path, import))
    }
}

fn test_name(node: &Node<'_>) -> Option<String> {
    name_of(node, "function_item").filter(|_| is_marked(node, "test"))
}
