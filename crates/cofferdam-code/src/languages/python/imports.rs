use cofferdam_core::EdgeKind;
use memchr::memmem;
use ruff_python_ast::visitor::{Visitor, walk_expr, walk_stmt};
use ruff_python_ast::{Expr, ExprCall, PySourceType, Stmt, StmtIf, UnaryOp};
use ruff_python_parser::parse_unchecked_source;

use super::syntax::bound_nesting;
use crate::Problem;
use crate::graph::outline::{Found, Import};
use crate::limits::on_large_stack;

/// No import statement has a line that starts so.
const DEFINITIONS: [&str; 4] = ["def ", "async def ", "class ", "@"];

/// The parser recovers from errors, so a broken file still has its imports.
pub(super) fn read(text: &str, path: &str) -> Result<Found, Problem> {
    let kind = if path.ends_with(".pyi") { EdgeKind::TypeOnly } else { EdgeKind::Runtime };
    let head = up_to_last_import(text);
    if head.is_empty() {
        return Ok(Found::default());
    }
    on_large_stack(head, move |text| {
        bound_nesting(text)?;
        let mut reader = Reader { kind, imports: Vec::new() };
        reader.visit_body(parse_unchecked_source(text, PySourceType::Python).suite());
        Ok(Found { imports: reader.imports, ..Found::default() })
    })
}

/// Most of a file comes after its last import, and need not be parsed.
fn up_to_last_import(text: &str) -> &str {
    let Some(last) = memmem::rfind(text.as_bytes(), b"import") else { return "" };
    let mut line_starts = text[last..].match_indices('\n').map(|(newline, _)| last + newline + 1);
    let end = line_starts.find(|&start| DEFINITIONS.iter().any(|word| text[start..].starts_with(word)));
    &text[..end.unwrap_or(text.len())]
}

struct Reader {
    kind: EdgeKind,
    imports: Vec<Import>,
}

impl Reader {
    /// Code in a function under `TYPE_CHECKING` never runs either.
    fn within(&mut self, kind: EdgeKind, read: impl FnOnce(&mut Self)) {
        let outer = self.kind;
        self.kind = outer.max(kind);
        read(self);
        self.kind = outer;
    }

    fn branches(&mut self, statement: &StmtIf) {
        let others = statement.elif_else_clauses.iter().map(|clause| (clause.test.as_ref(), &clause.body[..]));
        let mut rest = EdgeKind::Runtime;
        for (test, body) in std::iter::once((Some(&*statement.test), &statement.body[..])).chain(others) {
            let kind = if test.is_some_and(is_type_checking) { EdgeKind::TypeOnly } else { rest };
            test.into_iter().for_each(|test| self.visit_expr(test));
            self.within(kind, |reader| reader.visit_body(body));
            if matches!(test, Some(Expr::UnaryOp(it)) if it.op == UnaryOp::Not && is_type_checking(&it.operand)) {
                rest = EdgeKind::TypeOnly;
            }
        }
    }

    fn kind_of(&self, is_lazy: bool) -> EdgeKind {
        if is_lazy { self.kind.max(EdgeKind::Deferred) } else { self.kind }
    }
}

impl<'a> Visitor<'a> for Reader {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::Import(import) => {
                let kind = self.kind_of(import.is_lazy);
                let modules = import.names.iter().filter(|alias| !alias.name.is_empty());
                self.imports.extend(modules.map(|it| Import::new(it.name.as_str(), kind, it.range.start().into())));
            }
            Stmt::ImportFrom(import) if import.level > 0 || import.module.is_some() => {
                let module = ".".repeat(import.level as usize) + import.module.as_ref().map_or("", |it| it.as_str());
                let members = import.names.iter().map(|alias| alias.name.as_str()).collect::<Vec<_>>().join(" ");
                let (kind, offset) = (self.kind_of(import.is_lazy), import.range.start().into());
                self.imports.push(Import { members, ..Import::new(module, kind, offset) });
            }
            Stmt::If(statement) => self.branches(statement),
            Stmt::FunctionDef(_) => self.within(EdgeKind::Deferred, |reader| walk_stmt(reader, statement)),
            _ => walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        if let Expr::Call(call) = expression
            && let Some(module) = imported_by(call)
        {
            self.imports.push(Import::new(module, self.kind, call.range_start.into()));
        }
        let kind = if expression.is_lambda_expr() { EdgeKind::Deferred } else { EdgeKind::Runtime };
        self.within(kind, |reader| walk_expr(reader, expression));
    }
}

fn last_name(expression: &Expr) -> Option<&str> {
    match expression {
        Expr::Name(name) => Some(name.id.as_str()),
        Expr::Attribute(attribute) => Some(attribute.attr.as_str()),
        _ => None,
    }
}

fn is_type_checking(test: &Expr) -> bool {
    last_name(test) == Some("TYPE_CHECKING")
}

/// The module that `import_module` or `__import__` is given as a literal.
fn imported_by(call: &ExprCall) -> Option<&str> {
    last_name(&call.func).filter(|name| matches!(*name, "import_module" | "__import__"))?;
    let module = call.arguments.find_argument_value("name", 0)?.as_string_literal_expr()?.value.to_str();
    let is_own_package = || call.arguments.find_argument_value("package", 1).and_then(last_name) == Some("__package__");
    Some(module).filter(|module| !module.is_empty() && (!module.starts_with('.') || is_own_package()))
}
