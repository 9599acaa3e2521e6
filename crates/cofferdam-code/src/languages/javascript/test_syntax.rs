//! Tests as Jest, Vitest, Mocha and their kin write them: calls with a title.

use crate::grammar::Node;
use crate::test_cases::TestSyntax;

const CASES: [&str; 6] = ["it", "test", "specify", "fit", "xit", "xtest"];
const SUITES: [&str; 6] = ["describe", "suite", "context", "fdescribe", "xdescribe", "xcontext"];

pub(super) const TESTS: TestSyntax = TestSyntax {
    name: test_name,
    marks,
    skips_the_file: |_| false,
    calls: &[("call_expression", "function")],
    skipping_calls: &["this.skip", "t.skip"],
    assertions: &[],
    failures: &["throw_statement"],
    functions: &["function_declaration", "variable_declarator"],
};

fn test_name(node: &Node<'_>) -> Option<String> {
    let callee = TESTS.callee(node)?;
    let title = node.field("arguments")?.children().find(|it| it.is_named())?;
    let is_test =
        CASES.contains(&callee.split(['.', '(']).next()?) && !callee.contains(".describe") && !callee.contains(".step");
    (is_test && title.kind().contains("string")).then(|| title.text().trim_matches(['"', '\'', '`']).to_owned())
}

/// The callee of a test or a suite, such as `it.skip`, and the options that it switches on, such as `{ skip: true }`.
fn marks<'t>(node: &Node<'t>) -> Vec<Node<'t>> {
    let is_known = |it: &Node<'_>| {
        it.text().split(['.', '(']).next().is_some_and(|first| CASES.contains(&first) || SUITES.contains(&first))
    };
    let Some(callee) = node.field("function").filter(is_known) else { return Vec::new() };
    let children = |node: Node<'t>| node.children().collect::<Vec<_>>();
    let options = node.field("arguments").into_iter().flat_map(children).skip(2).filter(|it| it.kind() == "object");
    let is_on = |option: &Node<'_>| option.field("value").is_some_and(|value| value.text() != "false");
    options.flat_map(children).filter(is_on).filter_map(|option| option.field("key")).chain([callee]).collect()
}
