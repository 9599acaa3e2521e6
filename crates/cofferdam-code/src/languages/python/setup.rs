//! The packages that a `setup.py` asks for.

use std::collections::HashMap;

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, Keyword, Stmt};
use ruff_python_parser::parse_module;

use super::outline::{items, string};
use crate::Language;
use crate::limits::isolated;

pub(crate) const REQUIREMENT_KEYS: [&str; 4] =
    ["install_requires", "extras_require", "setup_requires", "tests_require"];

/// Those that it spells out, in its call or in a variable that the call names. `None` if it does not parse.
pub(crate) fn setup_requirements(text: &str) -> Option<Vec<String>> {
    Language::Python.check(text).ok()?;
    isolated(text, |text| Ok(read(text))).ok()?
}

fn read(text: &str) -> Option<Vec<String>> {
    let (module, mut script) = (parse_module(text).ok()?, Script::default());
    script.visit_body(&module.syntax().body);
    let mut requirements = Vec::new();
    while let Some(value) = script.asked_for.pop() {
        for item in items(value) {
            requirements.extend(string(item));
            script.asked_for.extend(name(item).and_then(|name| script.variables.remove(name)).into_iter().flatten());
        }
    }
    Some(requirements)
}

#[derive(Default)]
struct Script<'a> {
    asked_for: Vec<&'a Expr>,
    /// All that each is ever given.
    variables: HashMap<&'a str, Vec<&'a Expr>>,
}

impl<'a> Script<'a> {
    fn give(&mut self, target: &'a Expr, values: impl IntoIterator<Item = &'a Expr>) {
        if let Some(name) = name(target) {
            self.variables.entry(name).or_default().extend(values);
        }
    }
}

impl<'a> Visitor<'a> for Script<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::Assign(it) => it.targets.iter().for_each(|target| self.give(target, [&*it.value])),
            Stmt::AugAssign(it) => self.give(&it.target, [&*it.value]),
            Stmt::AnnAssign(it) => self.give(&it.target, it.value.as_deref()),
            Stmt::Expr(it) => {
                if let Some(call) = it.value.as_call_expr()
                    && let Some(method) = call.func.as_attribute_expr()
                    && matches!(method.attr.as_str(), "append" | "extend")
                {
                    self.give(&method.value, call.arguments.args.iter());
                }
            }
            _ => {}
        }
        visitor::walk_stmt(self, statement);
    }

    fn visit_keyword(&mut self, keyword: &'a Keyword) {
        if keyword.arg.as_ref().is_some_and(|name| REQUIREMENT_KEYS.contains(&name.as_str())) {
            self.asked_for.push(&keyword.value);
        }
        visitor::walk_keyword(self, keyword);
    }
}

/// Of a variable, or of the one that an item is taken from.
fn name(expression: &Expr) -> Option<&str> {
    let variable = expression.as_subscript_expr().map_or(expression, |item| &item.value);
    Some(variable.as_name_expr()?.id.as_str())
}
