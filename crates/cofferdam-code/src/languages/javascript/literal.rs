//! Reads a config that is written in JavaScript, without running it.

use oxc_allocator::Allocator;
use oxc_ast::ast::{BinaryOperator, Expression, Program, Statement};
use oxc_parser::Parser;
use oxc_span::SourceType;
use serde_json::Value;

use super::nesting;
use crate::Language;
use crate::limits::isolated;

/// The object that a module exports. Whatever in it is computed reads as `null`, and a spread as the key `...`.
pub fn exported_literal(text: &str) -> Option<Value> {
    let read = isolated(text, |text| {
        nesting::bound(text, Language::JavaScript)?;
        let allocator = Allocator::default();
        let parsed = Parser::new(&allocator, text, SourceType::mjs()).parse();
        Ok(exported(&parsed.program).map(value_of))
    });
    read.ok()?.filter(Value::is_object)
}

fn exported<'p, 'a>(program: &'p Program<'a>) -> Option<&'p Expression<'a>> {
    let exported = program.body.iter().find_map(|statement| match statement {
        Statement::ExportDefaultDeclaration(export) => export.declaration.as_expression(),
        Statement::ExpressionStatement(statement) => {
            let Expression::AssignmentExpression(assignment) = &statement.expression else { return None };
            let is_exports = assignment.left.as_member_expression()?.is_specific_member_access("module", "exports");
            is_exports.then_some(&assignment.right)
        }
        _ => None,
    })?;
    let Expression::Identifier(name) = exported else { return Some(exported) };
    program.body.iter().find_map(|statement| {
        let Statement::VariableDeclaration(variables) = statement else { return None };
        variables.declarations.iter().find(|it| it.id.get_identifier_name() == Some(name.name))?.init.as_ref()
    })
}

fn value_of(expression: &Expression<'_>) -> Value {
    match expression.get_inner_expression() {
        Expression::BooleanLiteral(literal) => literal.value.into(),
        Expression::NumericLiteral(literal) => literal.value.into(),
        Expression::StringLiteral(literal) => literal.value.as_str().into(),
        Expression::TemplateLiteral(template) => template.single_quasi().map(|text| text.as_str()).into(),
        Expression::BinaryExpression(sum) if sum.operator == BinaryOperator::Addition => {
            match (value_of(&sum.left), value_of(&sum.right)) {
                (Value::String(left), Value::String(right)) => (left + &right).into(),
                _ => Value::Null,
            }
        }
        Expression::ArrayExpression(array) => {
            array.elements.iter().map(|element| element.as_expression().map_or(Value::Null, value_of)).collect()
        }
        Expression::ObjectExpression(object) => {
            let entries = object.properties.iter().map(|property| {
                let property = property.as_property()?;
                Some((property.key.static_name()?.into_owned(), value_of(&property.value)))
            });
            entries.map(|entry| entry.unwrap_or_else(|| ("...".to_owned(), Value::Null))).collect()
        }
        _ => Value::Null,
    }
}
