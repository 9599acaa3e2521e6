use cofferdam_core::EdgeKind;
use oxc_allocator::Allocator;
use oxc_ast::ast::{
    ArrowFunctionExpression, BindingIdentifier, CallExpression, ExportAllDeclaration, ExportFromDeclaration,
    Expression, Function, ImportDeclaration, ImportDeclarationSpecifier, ImportExpression, Program, StringLiteral,
    TSImportEqualsDeclaration, TSImportType, TSModuleReference,
};
use oxc_ast_visit::{Visit, walk};
use oxc_parser::{ParseOptions, Parser};
use oxc_semantic::{ScopeFlags, Scoping, SemanticBuilder};
use oxc_span::{GetSpan, SourceType};

use super::nesting;
use super::syntax::source_type;
use crate::graph::outline::{Found, Import};
use crate::{Language, Problem};

pub(super) fn read(text: &str, path: &str) -> Result<Found, Problem> {
    let Some(language) = Language::of(path) else { return read(&scripts_of(text), "component.ts") };
    nesting::bound(text, language)?;
    let own = source_type(language);
    // A script is not always a valid module. Flow's annotations mostly read as TypeScript's.
    let imports = parse(text, own.with_module(true)).or_else(|problem| {
        parse(text, own.with_commonjs(true)).or_else(|_| parse(text, SourceType::tsx())).map_err(|_| problem)
    })?;
    Ok(Found { imports, ..Found::default() })
}

/// A component with all but its scripts blanked, so that offsets hold.
fn scripts_of(text: &str) -> String {
    let (mut scripts, mut rest) = (String::new(), text);
    while let Some(start) = rest.find("<script").and_then(|tag| Some(tag + rest[tag..].find('>')? + 1)) {
        let end = rest[start..].find("</script").map_or(rest.len(), |length| start + length);
        scripts.extend(rest[..start].bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }));
        scripts.push_str(&rest[start..end]);
        rest = &rest[end..];
    }
    scripts
}

fn parse(text: &str, source_type: SourceType) -> Result<Vec<Import>, Problem> {
    let allocator = Allocator::default();
    let options = ParseOptions { allow_return_outside_function: true, ..ParseOptions::default() };
    let parsed = Parser::new(&allocator, text, source_type).with_options(options).parse();
    if parsed.panicked {
        let offset = parsed.diagnostics.errors().find_map(|error| Some(error.labels.first()?.offset() as usize));
        return Err(Problem::at_offset(text, offset.unwrap_or_default(), "the parser gave up"));
    }
    let program = &parsed.program;
    let scoping = source_type.is_typescript().then(|| SemanticBuilder::new().build(program).semantic.into_scoping());
    let kind = if source_type.is_typescript_definition() { EdgeKind::TypeOnly } else { EdgeKind::Runtime };
    let mut reader = Reader { scoping, kind, imports: references(program).collect() };
    reader.visit_program(program);
    Ok(reader.imports)
}

/// `/// <reference path="…" />`
fn references(program: &Program<'_>) -> impl Iterator<Item = Import> {
    program.comments.iter().filter_map(|comment| {
        let directive = comment.span.source_text(program.source_text).strip_prefix("///")?.trim_start();
        let path = directive.strip_prefix("<reference path=")?.split(['"', '\'']).nth(1)?;
        let specifier = if path.starts_with('.') { path.to_owned() } else { format!("./{path}") };
        Some(Import::new(specifier, EdgeKind::TypeOnly, comment.span.start as usize))
    })
}

struct Reader {
    /// Only TypeScript has names that are used as types.
    scoping: Option<Scoping>,
    kind: EdgeKind,
    imports: Vec<Import>,
}

impl Reader {
    fn add(&mut self, source: &StringLiteral<'_>, is_type: bool) {
        let kind = if is_type { EdgeKind::TypeOnly } else { self.kind };
        self.imports.push(Import::new(source.value.as_str(), kind, source.span.start as usize));
    }

    fn add_if_literal(&mut self, source: &Expression<'_>, kind: EdgeKind) {
        let specifier = match source.get_inner_expression() {
            Expression::StringLiteral(literal) => Some(literal.value),
            Expression::TemplateLiteral(template) => template.single_quasi(),
            _ => None,
        };
        let offset = source.span().start as usize;
        self.imports.extend(specifier.map(|it| Import::new(it.as_str(), self.kind.max(kind), offset)));
    }

    fn deferred(&mut self, read: impl FnOnce(&mut Self)) {
        let outer = self.kind;
        self.kind = outer.max(EdgeKind::Deferred);
        read(self);
        self.kind = outer;
    }

    /// For each use of a name, whether it is as a type.
    fn uses(&self, name: &BindingIdentifier<'_>) -> Vec<bool> {
        let Some((scoping, symbol)) = self.scoping.as_ref().zip(name.symbol_id.get()) else { return Vec::new() };
        scoping.get_resolved_references(symbol).map(|it| !it.is_value() || it.flags().is_value_as_type()).collect()
    }
}

/// The compiler erases an import whose names are only used as types. It erases an unused one too, but that is about to
/// be used, and nobody knows how.
fn is_erased(uses: impl IntoIterator<Item = bool>) -> bool {
    uses.into_iter().reduce(|all, is_type| all && is_type).unwrap_or(false)
}

impl<'a> Visit<'a> for Reader {
    fn visit_import_declaration(&mut self, it: &ImportDeclaration<'a>) {
        let uses = it.specifiers.iter().flatten().flat_map(|specifier| match specifier {
            ImportDeclarationSpecifier::ImportSpecifier(named) if named.import_kind.is_type() => vec![true],
            _ => self.uses(specifier.local()),
        });
        self.add(&it.source, it.import_kind.is_type() || is_erased(uses));
    }

    fn visit_export_from_declaration(&mut self, it: &ExportFromDeclaration<'a>) {
        let uses = it.specifiers.iter().map(|specifier| specifier.export_kind.is_type());
        self.add(&it.source, it.export_kind.is_type() || is_erased(uses));
    }

    fn visit_export_all_declaration(&mut self, it: &ExportAllDeclaration<'a>) {
        self.add(&it.source, it.export_kind.is_type());
    }

    fn visit_ts_import_equals_declaration(&mut self, it: &TSImportEqualsDeclaration<'a>) {
        if let TSModuleReference::ExternalModuleReference(module) = &it.module_reference {
            self.add(&module.expression, it.import_kind.is_type() || is_erased(self.uses(&it.id)));
        }
    }

    fn visit_ts_import_type(&mut self, it: &TSImportType<'a>) {
        self.add(&it.source, true);
        walk::walk_ts_import_type(self, it);
    }

    fn visit_import_expression(&mut self, it: &ImportExpression<'a>) {
        self.add_if_literal(&it.source, EdgeKind::Deferred);
        walk::walk_import_expression(self, it);
    }

    fn visit_call_expression(&mut self, it: &CallExpression<'a>) {
        let is_require =
            it.callee.is_specific_id("require") || it.callee.is_specific_member_access("module", "require");
        if is_require && let Some(source) = it.arguments.first().and_then(|argument| argument.as_expression()) {
            self.add_if_literal(source, EdgeKind::Runtime);
        }
        walk::walk_call_expression(self, it);
    }

    fn visit_function(&mut self, it: &Function<'a>, flags: ScopeFlags) {
        self.deferred(|reader| walk::walk_function(reader, it, flags));
    }

    fn visit_arrow_function_expression(&mut self, it: &ArrowFunctionExpression<'a>) {
        self.deferred(|reader| walk::walk_arrow_function_expression(reader, it));
    }
}
