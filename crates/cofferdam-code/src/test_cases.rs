//! The tests in a file, and whether each can still fail.

use std::collections::HashSet;
use std::ops::Range;

use ast_grep_core::tree_sitter::LanguageExt;

use crate::grammar::Node;
use crate::limits::isolated;
use crate::{Language, Problem};

/// Parts of the name of a function that fails a test.
#[rustfmt::skip]
const ASSERTING: [&str; 14] = [
    "assert", "check", "ensure", "expect", "fail", "fatal", "must", "panic", "raises", "require.", "should", "snapshot",
    "verify", "warns",
];

/// How a language writes its tests, in the words of its grammar.
pub(crate) struct TestSyntax {
    /// The name of the test that a node is, if it is one.
    pub name: fn(&Node<'_>) -> Option<String>,
    /// A node's decorators, attributes or annotations, which may skip or focus the tests in it.
    pub marks: for<'t> fn(&Node<'t>) -> Vec<Node<'t>>,
    /// Whether a statement at the top of a file skips all of it.
    pub skips_the_file: fn(&str) -> bool,
    /// The kinds of node that call something, each with the field that names it.
    pub calls: &'static [(&'static str, &'static str)],
    /// The calls that end a test without failing it.
    pub skipping_calls: &'static [&'static str],
    /// The kinds of node that assert without a call.
    pub assertions: &'static [&'static str],
    /// The kinds of node that can fail a test, whatever they hold.
    pub failures: &'static [&'static str],
    /// The kinds of node that give a function its name.
    pub functions: &'static [&'static str],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TestCase {
    pub name: String,
    pub range: Range<usize>,
    /// The offset of what keeps it from running, or lets it fail.
    pub skip: Option<usize>,
    /// The offset of what keeps all other tests from running.
    pub focus: Option<usize>,
    /// Whether it asserts something that could be false.
    pub asserts: bool,
}

impl Language {
    pub fn test_cases(self, text: &str) -> Result<Vec<TestCase>, Problem> {
        let Some(grammar) = self.profile().grammar.filter(|_| !text.is_empty()) else { return Ok(Vec::new()) };
        isolated(text, move |text| {
            let tree = grammar.ast_grep(text);
            let root = tree.root();
            let syntax = grammar.tests;
            let skip = root.children().find(|it| (syntax.skips_the_file)(&it.text())).map(|it| it.range().start);
            let file = File { syntax, helpers: syntax.asserting_helpers(&root), skip };
            Ok(root.dfs().filter_map(|node| file.test_case(&node)).collect())
        })
    }
}

struct File {
    syntax: &'static TestSyntax,
    helpers: HashSet<String>,
    /// Where the whole file is skipped.
    skip: Option<usize>,
}

impl File {
    fn test_case(&self, node: &Node<'_>) -> Option<TestCase> {
        let (syntax, marks) = (self.syntax, self.syntax.marks);
        let name = (syntax.name)(node)?;
        let around = || std::iter::once(node.clone()).chain(node.ancestors());
        let marked = |is_it: fn(&str) -> bool| around().flat_map(|it| marks(&it)).find(|mark| is_it(&mark.text()));
        let skipping_call =
            || node.dfs().find(|it| syntax.callee(it).is_some_and(|name| syntax.skipping_calls.contains(&&*name)));
        let dead = never_reached(node);
        let is_reached = |it: &Node<'_>| !dead.iter().any(|range| range.contains(&it.range().start));
        Some(TestCase {
            name,
            range: node.range(),
            skip: marked(is_skip).or_else(skipping_call).map(|it| it.range().start).or(self.skip),
            focus: marked(is_focus).map(|it| it.range().start),
            asserts: marks(node).iter().any(|mark| mark.text().contains("should_panic"))
                || node.dfs().skip(1).any(|it| syntax.is_assertion(&it, &self.helpers) && is_reached(&it)),
        })
    }
}

impl TestSyntax {
    pub fn callee(&self, node: &Node<'_>) -> Option<String> {
        let (_, field) = self.calls.iter().find(|(kind, _)| node.kind() == *kind)?;
        Some(node.field(field)?.text().into_owned())
    }

    fn is_assertion(&self, node: &Node<'_>, helpers: &HashSet<String>) -> bool {
        match &*node.kind() {
            kind if self.assertions.contains(&kind) => !is_trivial(node),
            kind if self.failures.contains(&kind) => true,
            _ => self.callee(node).is_some_and(|callee| {
                let (lower, last) = (callee.to_lowercase(), callee.rsplit(['.', ':']).next().unwrap_or_default());
                let is_named = ASSERTING.iter().any(|part| lower.contains(part))
                    || callee.starts_with("t.")
                    || last.starts_with("unwrap");
                // In Go and in some JavaScript runners, whatever is handed `t` can fail the test.
                let gets_handle = node.field("arguments").is_some_and(|it| it.text().starts_with("(t,"));
                let is_bookkeeping =
                    matches!(last, "Log" | "Logf" | "Helper" | "Parallel" | "Run" | "TempDir" | "Cleanup");
                is_named && !is_bookkeeping && !is_trivial(node) || gets_handle || helpers.contains(last)
            }),
        }
    }

    /// The file's own functions that assert something.
    fn asserting_helpers(&self, root: &Node<'_>) -> HashSet<String> {
        let none = HashSet::new();
        let functions = root.dfs().filter(|it| self.functions.contains(&&*it.kind()));
        let helpers = functions.filter(|it| it.dfs().any(|inner| self.is_assertion(&inner, &none)));
        helpers.filter_map(|it| Some(it.field("name")?.text().into_owned())).collect()
    }
}

/// Each rest of a block that follows a bare `return`.
fn never_reached(test: &Node<'_>) -> Vec<Range<usize>> {
    let returns =
        test.dfs().filter(|it| it.kind().ends_with("_statement") && matches!(&*it.text(), "return" | "return;"));
    let rest =
        |it: Node<'_>| Some(it.range().end..it.parent().filter(|block| block.kind() != "if_statement")?.range().end);
    returns.filter_map(rest).filter(|rest| !rest.is_empty()).collect()
}

/// The name that a node declares, if it is of this kind.
pub(crate) fn name_of(node: &Node<'_>, kind: &str) -> Option<String> {
    Some(node.field("name").filter(|_| node.kind() == kind)?.text().into_owned())
}

/// Whether the name of one of `marks` ends so.
pub(crate) fn is_marked(marks: &[Node<'_>], ending: &str) -> bool {
    marks.iter().any(|mark| head(&mark.text()).ends_with(ending))
}

/// A mark's name, without its punctuation and arguments.
fn head(mark: &str) -> &str {
    mark.trim_start_matches(['@', '#', '[']).split(['(', ']', '=', ' ', '`']).next().unwrap_or_default()
}

fn is_skip(mark: &str) -> bool {
    const EXACT: [&str; 10] =
        ["xit", "xtest", "xdescribe", "xcontext", "todo", "fixme", "fails", "failing", "xfail", "expectedFailure"];
    let is_word = |word: &str| {
        EXACT.contains(&word) || ["skip", "ignore", "Ignore", "Disabled"].iter().any(|start| word.starts_with(start))
    };
    head(mark).split('.').any(is_word) || mark.contains("cfg(any())") || mark.contains("cfg(false)")
}

fn is_focus(mark: &str) -> bool {
    head(mark).split('.').any(|word| matches!(word, "only" | "fit" | "fdescribe"))
}

/// Such as `assert True` and `expect(1).toBe(1)`: it has constants, and nothing else, to look at.
fn is_trivial(assertion: &Node<'_>) -> bool {
    let text = assertion.text();
    let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    let is_constant = |word: &str| word.eq_ignore_ascii_case("true") || word.starts_with(|c: char| c.is_ascii_digit());
    let is_frame = |word: &str| {
        word == "self"
            || ["assert", "expect", "toBe", "toEqual"].iter().any(|start| word.starts_with(start))
                && !word.starts_with("expected")
    };
    words.clone().any(is_constant) && words.all(|word| is_constant(word) || is_frame(word))
}
