//! JavaScript and TypeScript: what a module exports, by `export` or by CommonJS.

use oxc_allocator::Allocator;
use oxc_ast::ast::*;
use oxc_parser::{ParseOptions, Parser};
use oxc_span::GetSpan;

use super::syntax::source_type;
use crate::Language;
use crate::outline::{Parameter, Role, Symbol};

pub(super) fn read(text: &str, language: Language) -> Option<Vec<Symbol>> {
    let allocator = Allocator::default();
    let options = ParseOptions { allow_return_outside_function: true, ..ParseOptions::default() };
    let parsed =
        Parser::new(&allocator, text, source_type(language).with_unambiguous(true)).with_options(options).parse();
    (!parsed.panicked).then(|| Reader(text).module(&parsed.program.body))
}

fn start(node: &impl GetSpan) -> usize {
    node.span().start as usize
}

/// The symbols of `local`, exported under another name.
fn exported_as(symbols: &[Symbol], local: &str, name: &str, offset: usize) -> Vec<Symbol> {
    let own = symbols.iter().filter(|it| it.name.split('.').next() == Some(local));
    let rename = |it: &Symbol| Symbol { name: it.name.replacen(local, name, 1), ..it.clone() };
    let found: Vec<_> = own.map(rename).collect();
    if found.is_empty() { vec![Symbol::new(name, Role::Reexport, true, offset)] } else { found }
}

#[derive(Clone, Copy)]
struct Reader<'t>(&'t str);

impl<'t> Reader<'t> {
    fn written(self, node: Option<&impl GetSpan>) -> &'t str {
        node.map_or("", |node| node.span().source_text(self.0))
    }

    fn annotation(self, annotation: Option<&TSTypeAnnotation<'_>>) -> &'t str {
        self.written(annotation.map(|it| &it.type_annotation))
    }

    fn module(self, body: &[Statement<'_>]) -> Vec<Symbol> {
        // Each is read as if it were exported, since a later statement may do that.
        let mut locals: Vec<_> =
            body.iter().filter_map(Statement::as_declaration).flat_map(|it| self.declaration(it)).collect();
        let mut symbols: Vec<_> = body.iter().flat_map(|statement| self.exports(statement, &locals)).collect();
        locals.retain(|local| !symbols.iter().any(|it| it.name == local.name));
        symbols.extend(locals.into_iter().map(|it| Symbol { is_public: false, ..it }));
        symbols
    }

    fn exports(self, statement: &Statement<'_>, locals: &[Symbol]) -> Vec<Symbol> {
        let passed_on = |name: &str| Symbol::new(name, Role::Reexport, true, start(statement));
        match statement {
            Statement::ExportDeclaration(it) => self.declaration(&it.declaration),
            Statement::ExportNamedDeclaration(it) => it
                .specifiers
                .iter()
                .flat_map(|it| exported_as(locals, &it.local.name(), &it.exported.name(), start(it)))
                .collect(),
            Statement::ExportFromDeclaration(it) => {
                it.specifiers.iter().map(|it| passed_on(&it.exported.name())).collect()
            }
            Statement::ExportAllDeclaration(it) => {
                vec![passed_on(
                    &it.exported
                        .as_ref()
                        .map_or_else(|| format!("* from {}", it.source.value), |name| name.name().to_string()),
                )]
            }
            Statement::ExportDefaultDeclaration(it) => match &it.declaration {
                ExportDefaultDeclarationKind::FunctionDeclaration(it) => vec![self.function(passed_on("default"), it)],
                ExportDefaultDeclarationKind::ClassDeclaration(it) => self.class(passed_on("default"), it),
                other => self.value(passed_on("default"), other.as_expression(), locals),
            },
            Statement::TSExportAssignment(it) => self.value(passed_on("default"), Some(&it.expression), locals),
            Statement::ExpressionStatement(it) => {
                let Expression::AssignmentExpression(it) = &it.expression else { return Vec::new() };
                let target = self.written(Some(&it.left));
                match (target.strip_prefix("module.").unwrap_or(target).split_once('.'), &it.right) {
                    (Some(("exports", name)), value) => self.value(passed_on(name), Some(value), locals),
                    _ if target != "module.exports" => Vec::new(),
                    (_, Expression::ObjectExpression(object)) => {
                        let entries = object.properties.iter().filter_map(ObjectPropertyKind::as_property);
                        entries
                            .flat_map(|it| self.value(passed_on(self.key(&it.key)), Some(&it.value), locals))
                            .collect()
                    }
                    (_, value) => self.value(passed_on("default"), Some(value), locals),
                }
            }
            _ => Vec::new(),
        }
    }

    fn declaration(self, declaration: &Declaration<'_>) -> Vec<Symbol> {
        let named = |id: &BindingIdentifier<'_>, role| Symbol::new(id.name.as_str(), role, true, start(id));
        match declaration {
            Declaration::FunctionDeclaration(it) => {
                it.id.iter().map(|id| self.function(named(id, Role::Function), it)).collect()
            }
            Declaration::ClassDeclaration(it) => {
                it.id.iter().flat_map(|id| self.class(named(id, Role::Type), it)).collect()
            }
            Declaration::VariableDeclaration(it) => {
                let bound = it
                    .declarations
                    .iter()
                    .flat_map(|it| it.id.get_binding_identifiers().into_iter().map(move |id| (id, it)));
                bound
                    .flat_map(|(id, it)| match self.annotation(it.type_annotation.as_deref()) {
                        "" => {
                            self.value(named(id, Role::Value), it.init.as_ref().filter(|init| init.is_function()), &[])
                        }
                        annotation => vec![named(id, Role::Value).shaped(annotation)],
                    })
                    .collect()
            }
            Declaration::TSInterfaceDeclaration(it) => {
                let parents: String = it.extends.iter().map(|parent| self.written(Some(parent))).collect();
                let shape = format!("{}{parents}", self.written(it.type_parameters.as_deref()));
                self.members(named(&it.id, Role::Type).shaped(&shape), &it.body.body)
            }
            Declaration::TSTypeAliasDeclaration(it) => {
                let (owner, generics) = (named(&it.id, Role::Type), self.written(it.type_parameters.as_deref()));
                match &it.type_annotation {
                    TSType::TSTypeLiteral(literal) => self.members(owner.shaped(generics), &literal.members),
                    other => vec![owner.shaped(&format!("{generics}={}", self.written(Some(other))))],
                }
            }
            Declaration::TSEnumDeclaration(it) => {
                let owner = named(&it.id, Role::Type);
                let member = |it: &TSEnumMember<'_>| {
                    owner
                        .member(self.written(Some(&it.id)), Role::Value, true, start(it))
                        .shaped(self.written(it.initializer.as_ref()))
                };
                it.body.members.iter().map(member).chain([owner.clone()]).collect()
            }
            Declaration::TSNamespaceDeclaration(it) => {
                let TSNamespaceDeclarationBody::TSModuleBlock(block) = &it.body else { return Vec::new() };
                self.module(&block.body)
                    .into_iter()
                    .map(|inner| Symbol { name: format!("{}.{}", it.id.name, inner.name), ..inner })
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    fn value(self, symbol: Symbol, value: Option<&Expression<'_>>, locals: &[Symbol]) -> Vec<Symbol> {
        match value {
            Some(Expression::FunctionExpression(it)) => vec![self.function(symbol, it)],
            Some(Expression::ArrowFunctionExpression(it)) => {
                vec![self.callable(
                    symbol,
                    it.r#async,
                    it.type_parameters.as_deref(),
                    &it.params,
                    it.return_type.as_deref(),
                )]
            }
            Some(Expression::ClassExpression(it)) => self.class(symbol, it),
            Some(Expression::Identifier(it)) => exported_as(locals, &it.name, &symbol.name, symbol.offset),
            _ => vec![symbol],
        }
    }

    fn function(self, symbol: Symbol, it: &Function<'_>) -> Symbol {
        self.callable(symbol, it.r#async, it.type_parameters.as_deref(), &it.params, it.return_type.as_deref())
    }

    fn callable(
        self,
        symbol: Symbol,
        is_async: bool,
        generics: Option<&TSTypeParameterDeclaration<'_>>,
        written: &FormalParameters<'_>,
        result: Option<&TSTypeAnnotation<'_>>,
    ) -> Symbol {
        let plain = written.items.iter().map(|it| Parameter {
            is_optional: it.optional || it.initializer.is_some(),
            ..Parameter::typed(self.annotation(it.type_annotation.as_deref()))
        });
        let rest = written.rest.iter().map(|it| Parameter {
            is_optional: true,
            is_rest: true,
            ..Parameter::typed(self.annotation(it.type_annotation.as_deref()))
        });
        let result = self.annotation(result);
        let shape = format!("{}{}->{result}", is_async || result.starts_with("Promise<"), self.written(generics));
        Symbol { role: Role::Function, parameters: plain.chain(rest).collect(), ..symbol }.shaped(&shape)
    }

    fn key(self, key: &PropertyKey<'_>) -> &'t str {
        self.written(Some(key)).trim_matches(['"', '\''])
    }

    fn class(self, symbol: Symbol, class: &Class<'_>) -> Vec<Symbol> {
        let owner = Symbol { role: Role::Type, ..symbol }.shaped(self.written(class.type_parameters.as_deref()));
        let member = |key: &PropertyKey<'_>, access| {
            let is_public = access != Some(TSAccessibility::Private) && !key.is_private_identifier();
            owner.member(self.key(key), Role::Value, is_public, start(key))
        };
        let members = class.body.body.iter().flat_map(|element| match element {
            ClassElement::MethodDefinition(it) if it.kind.is_accessor() => {
                vec![member(&it.key, it.accessibility).shaped(self.annotation(it.value.return_type.as_deref()))]
            }
            ClassElement::MethodDefinition(it) => {
                let method = self.function(member(&it.key, it.accessibility), &it.value);
                let demands = it.kind.is_constructor() && method.parameters.iter().any(|it| !it.is_optional);
                vec![Symbol { is_required: demands || it.r#type.is_abstract(), ..method }]
            }
            ClassElement::PropertyDefinition(it) => {
                let property = member(&it.key, it.accessibility).shaped(self.annotation(it.type_annotation.as_deref()));
                self.value(property, it.value.as_ref().filter(|value| value.is_function()), &[])
            }
            _ => Vec::new(),
        });
        members.chain([owner.clone()]).collect()
    }

    fn members(self, owner: Symbol, members: &[TSSignature<'_>]) -> Vec<Symbol> {
        let member = |key: &PropertyKey<'_>, is_optional: bool| Symbol {
            is_required: !is_optional,
            ..owner.member(self.key(key), Role::Value, true, start(key))
        };
        let each = members.iter().map(|signature| match signature {
            TSSignature::TSPropertySignature(it) => member(&it.key, it.optional).shaped(&format!(
                "{}:{}",
                it.optional,
                self.annotation(it.type_annotation.as_deref())
            )),
            TSSignature::TSMethodSignature(it) => self.callable(
                member(&it.key, it.optional),
                false,
                it.type_parameters.as_deref(),
                &it.params,
                it.return_type.as_deref(),
            ),
            other => owner.member("()", Role::Value, true, start(other)).shaped(self.written(Some(other))),
        });
        each.chain([owner.clone()]).collect()
    }
}
