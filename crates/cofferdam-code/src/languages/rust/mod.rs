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
use crate::test_cases::{TestSyntax, is_marked, name_of};

pub(super) const RUST: Profile = Profile {
    grammar: Some(Grammar::new("rust", || tree_sitter_rust::LANGUAGE.into(), &TESTS)),
    names: &["rust"],
    symbols: Some(outline::read),
    family: Some(Family::Rust),
    ..Profile::new("Rust", |file| file.ending == "rs", |text, _| isolated(text, syntax::check))
};

const TESTS: TestSyntax = TestSyntax {
    name: test_name,
    marks,
    skips_the_file: |_| false,
    calls: &[("call_expression", "function"), ("macro_invocation", "macro")],
    skipping_calls: &[],
    assertions: &[],
    failures: &["try_expression"],
    functions: &["function_item"],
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
    name_of(node, "function_item").filter(|_| is_marked(&marks(node), "test"))
}

fn marks<'t>(node: &Node<'t>) -> Vec<Node<'t>> {
    if !matches!(&*node.kind(), "function_item" | "mod_item") {
        return Vec::new();
    }
    let above = node.prev_all().take_while(|it| it.kind() == "attribute_item" || it.kind().ends_with("comment"));
    above.filter(|it| it.kind() == "attribute_item").collect()
}
