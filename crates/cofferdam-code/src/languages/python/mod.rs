//! Python 3.

mod imports;
mod outline;
mod resolver;
mod roots;
mod setup;
mod syntax;

use self::resolver::Resolver;
pub(crate) use self::setup::{REQUIREMENT_KEYS, setup_requirements};
use crate::grammar::{Grammar, Node};
use crate::graph::{Family, Graph, Import, Importing, Resolve, Target};
use crate::language::Profile;
use crate::limits::on_large_stack;
use crate::test_cases::{TestSyntax, is_marked, name_of};

pub(super) const PYTHON: Profile = Profile {
    grammar: Some(Grammar::new("python", || tree_sitter_python::LANGUAGE.into(), &TESTS)),
    names: &["python", "py"],
    symbols: Some(outline::read),
    family: Some(Family::Python),
    ..Profile::new(
        "Python",
        |file| matches!(file.ending, "py" | "pyi" | "pyw"),
        |text, _| on_large_stack(text, syntax::check),
    )
};

const TESTS: TestSyntax = TestSyntax {
    name: test_name,
    marks,
    skips_the_file,
    calls: &[("call", "function")],
    skipping_calls: &["pytest.skip", "pytest.xfail", "self.skipTest", "SkipTest", "unittest.SkipTest"],
    assertions: &["assert_statement"],
    failures: &["raise_statement"],
    functions: &["function_definition"],
};

pub(super) const IMPORTING: Importing = Importing {
    read: imports::read,
    resolver: |_| Box::new(Resolver::default()),
    hosts: &[],
    manifests: &roots::MANIFESTS,
    is_configured_by: |_, _| false,
    as_path: |name| name.replace('.', "/").replace('-', "_"),
};

impl Resolve for Resolver {
    fn targets(&self, graph: &Graph, path: &str, import: &Import) -> Vec<Target> {
        self.resolve(&graph.tree, path, import)
    }
}

fn test_name(node: &Node<'_>) -> Option<String> {
    name_of(node, "function_definition").filter(|name| name.starts_with("test") && !is_marked(&marks(node), "fixture"))
}

fn marks<'t>(node: &Node<'t>) -> Vec<Node<'t>> {
    let is_definition = matches!(&*node.kind(), "function_definition" | "class_definition");
    if is_definition { node.prev_all().filter(|it| it.kind() == "decorator").collect() } else { Vec::new() }
}

fn skips_the_file(statement: &str) -> bool {
    statement.starts_with("pytestmark") && ["mark.skip", "mark.xfail"].iter().any(|mark| statement.contains(mark))
        || statement.starts_with("pytest.skip(")
}
