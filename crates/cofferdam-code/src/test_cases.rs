//! The tests in a file, and whether each can still fail.

use std::collections::HashSet;
use std::ops::Range;

use ast_grep_core::tree_sitter::LanguageExt;

use crate::grammar::{Grammar, Node};
use crate::limits::isolated;
use crate::{Language, Problem};

/// Parts of the name of a function that fails a test.
#[rustfmt::skip]
const ASSERTING: [&str; 14] = [
    "assert", "check", "ensure", "expect", "fail", "fatal", "must", "panic", "raises", "require.", "should", "snapshot",
    "verify", "warns",
];
#[rustfmt::skip]
const SKIPPING_CALLS: [&str; 10] = [
    "pytest.skip", "pytest.xfail", "self.skipTest", "SkipTest", "unittest.SkipTest", "this.skip", "t.skip", "t.Skip",
    "t.Skipf", "t.SkipNow",
];
pub(crate) const JS_TESTS: [&str; 6] = ["it", "test", "specify", "fit", "xit", "xtest"];
const JS_SUITES: [&str; 6] = ["describe", "suite", "context", "fdescribe", "xdescribe", "xcontext"];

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
            let file = File { grammar, helpers: asserting_helpers(&root), skip: root.children().find_map(module_skip) };
            Ok(root.dfs().filter_map(|node| file.test_case(&node)).collect())
        })
    }
}

struct File {
    grammar: Grammar,
    helpers: HashSet<String>,
    /// Where the whole file is skipped.
    skip: Option<usize>,
}

impl File {
    fn test_case(&self, node: &Node<'_>) -> Option<TestCase> {
        let name = (self.grammar.test_name)(node)?;
        let around = || std::iter::once(node.clone()).chain(node.ancestors());
        let marked = |is_it: fn(&str) -> bool| around().flat_map(|it| marks(&it)).find(|mark| is_it(&mark.text()));
        let skipping_call = || node.dfs().find(|it| callee(it).is_some_and(|name| SKIPPING_CALLS.contains(&&*name)));
        Some(TestCase {
            name,
            range: node.range(),
            skip: marked(is_skip).or_else(skipping_call).map(|it| it.range().start).or(self.skip),
            focus: marked(is_focus).map(|it| it.range().start),
            asserts: marks(node).iter().any(|mark| mark.text().contains("should_panic"))
                || node.dfs().skip(1).any(|it| is_assertion(&it, &self.helpers)),
        })
    }
}

/// The name that a node declares, if it is of this kind.
pub(crate) fn name_of(node: &Node<'_>, kind: &str) -> Option<String> {
    Some(node.field("name").filter(|_| node.kind() == kind)?.text().into_owned())
}

/// Whether it has a decorator, attribute or annotation whose name ends so.
pub(crate) fn is_marked(node: &Node<'_>, ending: &str) -> bool {
    marks(node).iter().any(|mark| head(&mark.text()).ends_with(ending))
}

/// Decorators, attributes and annotations; and the callee of a JavaScript test or suite.
fn marks<'t>(node: &Node<'t>) -> Vec<Node<'t>> {
    match &*node.kind() {
        "function_definition" | "class_definition" => node.prev_all().filter(|it| it.kind() == "decorator").collect(),
        "function_item" | "mod_item" => {
            let above =
                node.prev_all().take_while(|it| it.kind() == "attribute_item" || it.kind().ends_with("comment"));
            above.filter(|it| it.kind() == "attribute_item").collect()
        }
        "method_declaration" | "class_declaration" => node
            .children()
            .filter(|it| it.kind() == "modifiers")
            .flat_map(|it| it.children().collect::<Vec<_>>())
            .collect(),
        "call_expression" => {
            let is_known = |it: &Node<'_>| {
                it.text()
                    .split(['.', '('])
                    .next()
                    .is_some_and(|first| JS_TESTS.contains(&first) || JS_SUITES.contains(&first))
            };
            node.field("function").filter(is_known).into_iter().collect()
        }
        _ => Vec::new(),
    }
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

fn module_skip(statement: Node<'_>) -> Option<usize> {
    let text = statement.text();
    let is_marked =
        text.starts_with("pytestmark") && ["mark.skip", "mark.xfail"].iter().any(|mark| text.contains(mark));
    (is_marked || text.starts_with("pytest.skip(")).then(|| statement.range().start)
}

pub(crate) fn callee(node: &Node<'_>) -> Option<String> {
    let field = match &*node.kind() {
        "call" | "call_expression" => "function",
        "macro_invocation" => "macro",
        "method_invocation" => "name",
        _ => return None,
    };
    Some(node.field(field)?.text().into_owned())
}

fn is_assertion(node: &Node<'_>, helpers: &HashSet<String>) -> bool {
    match &*node.kind() {
        "assert_statement" => !is_trivial(node),
        "raise_statement" | "throw_statement" | "try_expression" => true,
        _ => callee(node).is_some_and(|callee| {
            let (lower, last) = (callee.to_lowercase(), callee.rsplit(['.', ':']).next().unwrap_or_default());
            let is_named = ASSERTING.iter().any(|part| lower.contains(part))
                || callee.starts_with("t.")
                || last.starts_with("unwrap");
            // In Go, whatever is handed `t` can fail the test.
            let gets_handle = node.field("arguments").is_some_and(|it| it.text().starts_with("(t,"));
            let is_bookkeeping = matches!(last, "Log" | "Logf" | "Helper" | "Parallel" | "Run" | "TempDir" | "Cleanup");
            is_named && !is_bookkeeping && !is_trivial(node) || gets_handle || helpers.contains(last)
        }),
    }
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

/// The file's own functions that assert something.
fn asserting_helpers(root: &Node<'_>) -> HashSet<String> {
    const NAMED: [&str; 5] =
        ["function_definition", "function_declaration", "function_item", "method_declaration", "variable_declarator"];
    let none = HashSet::new();
    let helpers =
        root.dfs().filter(|it| NAMED.contains(&&*it.kind()) && it.dfs().any(|inner| is_assertion(&inner, &none)));
    helpers.filter_map(|it| Some(it.field("name")?.text().into_owned())).collect()
}
