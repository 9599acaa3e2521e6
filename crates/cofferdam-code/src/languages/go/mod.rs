//! Go. A package is a folder, so an import leads to each of its files.

mod imports;
mod outline;
mod resolver;
mod syntax;

use self::resolver::Resolver;
use crate::grammar::Grammar;
use crate::graph::{Family, Graph, Import, Importing, Resolve, Target};
use crate::language::Profile;
use crate::limits::isolated;
use crate::test_cases::{TestSyntax, name_of};

pub(super) const GO: Profile = Profile {
    grammar: Some(Grammar {
        // Outside a function, it takes `fmt.Println(x)` for a type conversion, and `os.Args` for a type.
        around_expressions: Some(["func _() { ", "\n}"]),
        ..Grammar::new("go", || tree_sitter_go::LANGUAGE.into(), &TESTS)
    }),
    names: &["go"],
    symbols: Some(outline::read),
    family: Some(Family::Go),
    ..Profile::new("Go", |file| file.ending == "go", |text, _| isolated(text, syntax::check))
};

const TESTS: TestSyntax = TestSyntax {
    name: |node| name_of(node, "function_declaration").filter(|name| name.starts_with("Test") && name != "TestMain"),
    marks: |_| Vec::new(),
    skips_the_file: is_never_built,
    calls: &[("call_expression", "function")],
    skipping_calls: &["t.Skip", "t.Skipf", "t.SkipNow"],
    assertions: &[],
    failures: &[],
    functions: &["function_declaration", "method_declaration"],
};

pub(super) const IMPORTING: Importing = Importing {
    read: |text, _| isolated(text, imports::read),
    resolver: |_| Box::new(Resolver::default()),
    hosts: &[],
    manifests: &["go.mod"],
    is_configured_by: |name, _| name == "go.work",
    as_path: str::to_owned,
};

fn is_never_built(comment: &str) -> bool {
    matches!(comment.trim_end(), "//go:build ignore" | "// +build ignore")
}

impl Resolve for Resolver {
    fn targets(&self, graph: &Graph, path: &str, import: &Import) -> Vec<Target> {
        self.resolve(&graph.tree, path, import)
    }
}
